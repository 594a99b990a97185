//! A script that keeps many of one call out at once, and sends them together.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tidegate::{Error, Permit, Reply, Verdict};

use super::wire::{Inbound, Outbound};
use super::{CallFault, Caller, Frontend, SimCall};
use crate::bench::secs;

#[derive(Clone)]
pub(crate) struct BatchSender {
    pub(crate) sim_call: SimCall,
    pub(crate) size: usize,
    /// Whether the call is priced once, or each time by `Limiter::acquire`.
    pub(crate) is_prepared: bool,
    /// Whether it reports a success by its verdict alone, without the reply and its usage headers.
    pub(crate) reports_verdict_only: bool,
    pub(crate) rest: Duration,
    /// Only the memory store has a fast path. On the others a batch goes through the queue, all in one moment.
    pub(crate) has_fast_path: bool,
}

impl BatchSender {
    pub(crate) async fn run(self, caller: Caller) {
        let (limiter, call) = (&caller.limiter, &self.sim_call.call);
        let prepared = self.is_prepared.then(|| limiter.prepare(call).unwrap());
        let frontend = if self.is_prepared { Frontend::Prepared } else { Frontend::Limiter };
        let acquire = async || match &prepared {
            Some(prepared) => prepared.acquire().await,
            None => limiter.acquire(call.clone()).await,
        };
        let at_once = || match &prepared {
            Some(prepared) => prepared.at_once(),
            None => decided(pin!(acquire()))?.ok(),
        };
        let (mut permits, mut last_count) = (Vec::new(), 1);
        loop {
            if permits.is_empty() {
                caller.rest(self.rest).await;
                match caller.admit(frontend, acquire()).await {
                    Ok(permit) => permits.push(permit),
                    Err(error) => {
                        caller.rest(error.retry_after().unwrap_or(secs(1))).await;
                        continue;
                    }
                }
            }
            let had = permits.len();
            if self.has_fast_path {
                permits.extend((had..self.size).map_while(|_| at_once()));
            } else {
                // Asking for far more than fitted last time would only fill the run with withdrawals.
                permits.extend(queue_together(&caller, acquire, (last_count * 4).min(self.size) - had).await);
                last_count = permits.len();
            }
            caller.count_admitted(frontend, permits.len() - had);

            let (count, mut out) = (permits.len(), std::mem::take(&mut permits));
            let fault = caller.draw_fault(&self.sim_call, count);
            match fault {
                Some(CallFault::NotSent) => out.drain(..).for_each(Permit::not_sent),
                Some(CallFault::GivenUp) => out.clear(),
                _ => {}
            }
            let Inbound::Replies(replies) =
                caller.round_trip(Outbound::Calls { wire: self.sim_call.wire.clone(), count, fault }).await
            else {
                out.into_iter().for_each(Permit::lost);
                continue;
            };
            let mut has_room = self.rest.is_zero() && self.has_fast_path;
            for (permit, reply) in out.into_iter().zip(&replies) {
                if self.reports_verdict_only && reply.status().is_success() {
                    permit.finish(Reply::of(Verdict::Ok));
                } else {
                    caller.finish(permit, reply);
                }
                let next = has_room.then(at_once).flatten();
                has_room = next.is_some();
                permits.extend(next);
            }
            caller.count_admitted(frontend, permits.len());
            caller.succeed();
        }
    }
}

fn decided<T>(wait: Pin<&mut impl Future<Output = T>>) -> Option<T> {
    match wait.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(decision) => Some(decision),
        Poll::Pending => None,
    }
}

/// Queues `count` calls, lets the limiter's background run once, and withdraws those that it has left waiting.
async fn queue_together(
    caller: &Caller,
    acquire: impl AsyncFn() -> Result<Permit, Error>,
    count: usize,
) -> Vec<Permit> {
    let (mut waits, mut permits) = ((0..count).map(|_| Box::pin(acquire())).collect::<Vec<_>>(), Vec::new());
    let mut take_decided = || {
        waits.retain_mut(|wait| {
            let Some(decision) = decided(wait.as_mut()) else { return true };
            permits.extend(decision);
            false
        })
    };
    take_decided();
    caller.rest(Duration::ZERO).await;
    take_decided();
    permits
}
