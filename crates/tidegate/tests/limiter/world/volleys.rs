//! A script that keeps many of one prepared call out at once, and sends them together.

use std::time::Duration;

use tidegate::{Permit, Reply, Verdict};

use super::wire::{Answer, Post};
use super::{Caller, Door, Letter, Mishap};
use crate::bench::secs;

#[derive(Clone)]
pub(crate) struct Volleys {
    pub(crate) letter: Letter,
    pub(crate) size: usize,
    /// Whether it reports a success by its verdict alone, without the reply and its usage headers.
    pub(crate) is_terse: bool,
    pub(crate) rest: Duration,
}

impl Volleys {
    pub(crate) async fn fire(self, caller: Caller) {
        let (prepared, mut permits) = (caller.limiter.prepare(&self.letter.call).unwrap(), Vec::new());
        loop {
            if permits.is_empty() {
                caller.rest(self.rest).await;
                match caller.admit(Door::Prepared, prepared.acquire()).await {
                    Ok(permit) => permits.push(permit),
                    Err(error) => {
                        caller.rest(error.retry_after().unwrap_or(secs(1))).await;
                        continue;
                    }
                }
            }
            let had = permits.len();
            permits.extend((had..self.size).map_while(|_| prepared.at_once()));
            caller.count_admitted(permits.len() - had);

            let (count, mut out) = (permits.len(), std::mem::take(&mut permits));
            let mishap = caller.draw_mishap(&self.letter, count);
            match mishap {
                Some(Mishap::NotSent) => out.drain(..).for_each(Permit::not_sent),
                Some(Mishap::GivenUp) => out.clear(),
                _ => {}
            }
            let Answer::Replies(replies) =
                caller.post(Post::Calls { envelope: self.letter.envelope.clone(), count, mishap }).await
            else {
                out.into_iter().for_each(Permit::lost);
                continue;
            };
            let mut has_room = self.rest.is_zero();
            for (permit, reply) in out.into_iter().zip(&replies) {
                if self.is_terse && reply.status().is_success() {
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
