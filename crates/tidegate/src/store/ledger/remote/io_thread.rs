//! The thread that sends one limiter's requests to a remote store, and waits for the replies.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use tidegate_core::{Error, Key};

use crate::runtime::fork::Work;
use crate::runtime::oneshot::Oneshot;
use crate::runtime::spawn;
use crate::store::backend::{CasWrite, ReadResult, RemoteConnection};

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
    pub(super) fn start(mut connection: Box<dyn RemoteConnection>) -> Result<IoThread, Error> {
        let (sender, requests) = channel();
        let thread = IoThread(sender);
        spawn("tidegate-store", move || {
            for (request, slot) in requests {
                let reply = match request {
                    StoreRequest::Read(keys) => connection.read(&keys).map(Some),
                    StoreRequest::Write(write) => connection.compare_and_set(&write),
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
        let slot = Arc::new(Oneshot::new());
        let _ = self.0.send((request, Arc::clone(&slot)));
        slot
    }
}
