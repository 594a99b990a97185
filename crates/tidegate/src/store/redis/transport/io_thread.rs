//! The thread that sends one limiter's requests to Redis, and waits for the replies.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use tidegate_core::{Error, Key};

use crate::runtime::fork::Work;
use crate::runtime::oneshot::Oneshot;
use crate::runtime::spawn;
use crate::store::redis::budgets::{CasWrite, ReadResult, read, swap};
use crate::store::redis::connection::PrimaryConnection;
use crate::store::redis::table::{AlsoRead, Table};

/// A ledger up to this size, with its writers' marks, is read whole whenever it is read at all.
const SMALL_LEDGER: u32 = 128;

#[derive(Debug)]
pub(super) enum StoreRequest {
    Read(Vec<Key>),
    Write(Arc<CasWrite>),
}

/// The records as the store has them, or `None` if it has accepted a write.
pub(super) type StoreReply = Result<Option<ReadResult>, Error>;

/// The thread ends when this is dropped.
#[derive(Debug)]
pub(super) struct IoThread(Sender<(StoreRequest, Arc<Oneshot<StoreReply>>)>);

impl IoThread {
    pub(super) fn start(mut primary: PrimaryConnection, mut table: Table) -> Result<IoThread, Error> {
        let (sender, requests) = channel();
        let thread = IoThread(sender);
        spawn("tidegate-store", move || {
            for (request, slot) in requests {
                let reply = match request {
                    StoreRequest::Read(keys) => {
                        read(&mut table, &mut primary, &keys, AlsoRead::UpTo(SMALL_LEDGER)).map(Some)
                    }
                    StoreRequest::Write(write) => swap(&mut table, &mut primary, &write),
                };
                let has_failed = reply.is_err();
                // Filling the slot wakes the driver, which then runs on this thread.
                let work = Work::begin();
                slot.fill(reply);
                drop(work);
                if has_failed {
                    // Connecting holds back a fork, and during an outage some limiter is always connecting.
                    drop(Work::begin_after_forks());
                }
            }
        })?;
        Ok(thread)
    }

    pub(super) fn send(&self, request: StoreRequest) -> Arc<Oneshot<StoreReply>> {
        let slot = Oneshot::new();
        let _ = self.0.send((request, Arc::clone(&slot)));
        slot
    }
}
