//! One limiter's transport to its ledger on Redis. A thread of its own does the I/O, so no caller waits for it.
//!
//! A step is decided on the cached records and sent as a compare-and-set, which the store accepts only if they have not
//! changed. A write that gets no reply may have been accepted all the same. The calls that it settled are then counted
//! twice, which errs on the safe side, and the holds that it made are replaced by those of the private copy.

mod cache;
mod io_thread;

use std::ops::DerefMut;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tidegate_core::{Error, Key, Ledger, Span, Time};

use self::cache::RecordCache;
use self::io_thread::{IoThread, StoreReply, StoreRequest};
use super::budgets::{CasWrite, ReadResult};
use super::connection::PrimaryConnection;
use super::server::Server;
use super::table::Table;
use crate::runtime::clock::AT_ONCE;
use crate::runtime::oneshot::Oneshot;
use crate::store::backend::{self, Rows, Wanted, sorted};
use crate::store::ledger::{Fallback, Location, PollContext, RETRY_EVERY, Status, Transaction, Transport};

/// How often an idle process reads its ledger, so that it knows the bans, the use and its peers should the store fail.
const READ_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct RedisTransport {
    io_thread: IoThread,
    server: Arc<Server>,
    /// Whether the store has ever answered. Until then the origin of its clock is only a guess.
    has_joined: bool,
    /// Why the store is out of reach. Until a read has succeeded, no write is sent.
    failure: Option<String>,
    cache: RecordCache,
    in_flight: Option<InFlight>,
    /// How long the last two requests took.
    round_trips: [Duration; 2],
    read_at: Time,
    /// The records of the last step, which every read includes.
    recent: Vec<Key>,
}

#[derive(Debug)]
struct InFlight {
    reply: Arc<Oneshot<StoreReply>>,
    since: Instant,
    timeout: Duration,
    /// `None` for a read, and for a write that has timed out.
    write: Option<Arc<CasWrite>>,
}

impl InFlight {
    fn time_left(&self) -> Duration {
        self.timeout.saturating_sub(self.since.elapsed())
    }
}

impl RedisTransport {
    pub(super) fn new(
        server: Arc<Server>,
        table: Table,
        loaded: Result<(Ledger, Rows), String>,
    ) -> Result<RedisTransport, Error> {
        let failure = loaded.as_ref().err().cloned();
        let (ledger, rows) = loaded.unwrap_or_default();
        Ok(RedisTransport {
            io_thread: IoThread::start(PrimaryConnection::new(&server), table)?,
            server,
            has_joined: failure.is_none(),
            failure,
            cache: RecordCache::new(rows, ledger),
            in_flight: None,
            round_trips: Default::default(),
            read_at: AT_ONCE,
            recent: Vec::new(),
        })
    }

    fn send(&mut self, request: StoreRequest) -> Status {
        debug_assert!(self.in_flight.is_none(), "only one request is in flight at a time");
        let write = if let StoreRequest::Write(write) = &request { Some(Arc::clone(write)) } else { None };
        // The connection has timeouts of its own, but none for looking up a name or for trying several hosts.
        let (since, timeout) = (Instant::now(), self.server.address.timeout * 2);
        self.in_flight = Some(InFlight { reply: self.io_thread.send(request), since, timeout, write });
        Status::Pending
    }

    fn on_read(&mut self, read: ReadResult, fallback: &mut Fallback, now: Time) -> Result<(), Error> {
        if read.has_lost && fallback.lost.is_none() {
            fallback.lost = Some(self.copy(Wanted::All)).filter(|known| known.has_live_state(now));
            if fallback.lost.is_some() {
                let store = &fallback.store_name;
                tracing::warn!("{store} has lost budgets; this process is putting back what it knew");
            }
        }
        if self.cache.on_read(read)? {
            fallback.on_damaged_record();
        }
        Ok(())
    }

    fn on_failure(&mut self, cause: String, now: Time) -> Status {
        (self.failure, self.read_at) = (Some(cause.clone()), now + RETRY_EVERY.into());
        Status::Failed(cause)
    }
}

impl Transport for RedisTransport {
    fn location(&self) -> Location {
        Location::Network
    }

    fn write(&mut self, transaction: &mut Transaction<'_>) -> Status {
        if let Some(cause) = &self.failure {
            return Status::Failed(cause.clone());
        }
        let keys = transaction.begin();
        let expected = self.cache.rows(&keys);
        let ledger = self.cache.draft(&keys);
        let now = transaction.apply(ledger);
        let records = backend::changed(ledger, &keys, &expected, now);
        self.send(StoreRequest::Write(Arc::new(CasWrite { keys, expected, records, now })))
    }

    fn last_seen(&mut self, keys: &[Key]) -> Box<dyn DerefMut<Target = Ledger> + '_> {
        Box::new(self.cache.draft(keys))
    }

    fn copy(&mut self, wanted: Wanted<'_>) -> Ledger {
        let write = self.in_flight.as_ref().and_then(|request| request.write.as_ref());
        self.cache.copy(wanted, write.map_or(&[], |write| &write.records))
    }

    /// Probes a store that is out of reach, and keeps the limiter's clock in step with one that is not.
    fn maintain(&mut self, fallback: &mut Fallback, context: &PollContext<'_>) -> Option<Span> {
        if self.failure.is_some() && self.in_flight.is_none() {
            self.read(&[], context);
        }
        self.poll(fallback, context);
        let gap = self.failure.is_none().then(|| context.clock.gap_to(self.server.clock.origin.get()))?;
        if std::mem::replace(&mut self.has_joined, true) {
            context.clock.shift(gap);
            return None;
        }
        self.read_at = self.read_at + gap;
        Some(gap)
    }

    fn read(&mut self, keys: &[Key], context: &PollContext<'_>) -> Status {
        if keys.is_empty() && context.clock.time() < self.read_at {
            return Status::Done;
        }
        self.send(StoreRequest::Read(sorted(keys.iter().chain(&self.recent).copied())))
    }

    fn poll(&mut self, fallback: &mut Fallback, context: &PollContext<'_>) -> Status {
        let Some(request) = &mut self.in_flight else { return Status::Done };
        if context.serves_exit {
            request.timeout = self.server.address.timeout / 2;
        }
        request.reply.wait_until_filled(context.clock.io_wait(request.time_left()));
        let now = context.clock.time();
        let Poll::Ready(reply) = request.reply.poll(&Context::from_waker(context.waker)) else {
            if !request.time_left().is_zero() {
                return Status::Pending;
            }
            // The request stays in flight, because the connection is busy until it ends.
            request.write = None;
            let cause = format!("{} gave no answer in {:?}", fallback.store_name, request.timeout);
            return self.on_failure(cause, now);
        };
        let (took, write) = (request.since.elapsed(), request.write.take());
        self.in_flight = None;
        let status = match (reply, write) {
            (Ok(Some(read)), write) => (self.on_read(read, fallback, now))
                .map(|()| if write.is_some() { Status::Conflict } else { Status::Done }),
            (Ok(None), Some(write)) => {
                self.cache.on_written(&write.records, now);
                self.recent.clone_from(&write.keys);
                Ok(Status::Done)
            }
            (reply, _) => reply.map(|_| Status::Done),
        };
        if status.is_ok() {
            (self.failure, self.read_at) = (None, now + READ_EVERY.into());
            self.round_trips = [self.round_trips[1], took];
            fallback.on_reachable();
        }
        status.unwrap_or_else(|error| self.on_failure(error.to_string(), now))
    }

    fn wake_at(&self, _: &Fallback, now: Time) -> Time {
        match &self.in_flight {
            Some(_) if self.failure.is_some() => Time::NEVER,
            Some(request) => now + request.time_left().into(),
            None => self.read_at,
        }
    }

    fn round_trip(&self) -> Duration {
        self.round_trips[0].min(self.round_trips[1])
    }
}
