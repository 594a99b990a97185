//! A script that keeps many of one prepared call out at once, and sends them together.

use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tidegate::{Permit, Prepared, Reply, Verdict};

use super::wire::{Inbound, Outbound};
use super::{CallFault, Caller, Frontend, SimCall};
use crate::bench::secs;

#[derive(Clone)]
pub(crate) struct BatchSender {
    pub(crate) sim_call: SimCall,
    pub(crate) size: usize,
    /// Whether it reports a success by its verdict alone, without the reply and its usage headers.
    pub(crate) reports_verdict_only: bool,
    pub(crate) rest: Duration,
    /// Only the memory store has a fast path. On the others a batch goes through the queue, all in one moment.
    pub(crate) has_fast_path: bool,
}

impl BatchSender {
    pub(crate) async fn run(self, caller: Caller) {
        let (prepared, mut permits) = (caller.limiter.prepare(&self.sim_call.call).unwrap(), Vec::new());
        let mut last_count = 1;
        loop {
            if permits.is_empty() {
                caller.rest(self.rest).await;
                match caller.admit(Frontend::Prepared, prepared.acquire()).await {
                    Ok(permit) => permits.push(permit),
                    Err(error) => {
                        caller.rest(error.retry_after().unwrap_or(secs(1))).await;
                        continue;
                    }
                }
            }
            let had = permits.len();
            if self.has_fast_path {
                permits.extend((had..self.size).map_while(|_| prepared.at_once()));
            } else {
                // Asking for far more than fitted last time would only fill the run with withdrawals.
                permits
                    .extend(queue_together(&caller, &prepared, (last_count * 4).min(self.size) - had).await);
                last_count = permits.len();
            }
            caller.count_admitted(permits.len() - had);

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
            let mut has_room = self.rest.is_zero();
            for (permit, reply) in out.into_iter().zip(&replies) {
                if self.reports_verdict_only && reply.status().is_success() {
                    permit.finish(Reply::of(Verdict::Ok));
                } else {
                    caller.finish(permit, reply);
                }
                let next = has_room.then(|| prepared.at_once()).flatten();
                has_room = next.is_some();
                permits.extend(next);
            }
            caller.count_admitted(permits.len());
            caller.succeed();
        }
    }
}

/// Queues `count` calls, lets the limiter's background run once, and withdraws those that it has left waiting.
async fn queue_together(caller: &Caller, prepared: &Prepared, count: usize) -> Vec<Permit> {
    let (mut waits, mut permits) =
        ((0..count).map(|_| Box::pin(prepared.acquire())).collect::<Vec<_>>(), Vec::new());
    let mut take_decided = || {
        waits.retain_mut(|wait| {
            let Poll::Ready(decision) = wait.as_mut().poll(&mut Context::from_waker(Waker::noop())) else {
                return true;
            };
            permits.extend(decision);
            false
        })
    };
    take_decided();
    caller.rest(Duration::ZERO).await;
    take_decided();
    permits
}
