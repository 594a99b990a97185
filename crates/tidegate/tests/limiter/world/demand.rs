//! The simplest script: one call, again and again.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use tidegate::{Call, Priority, Verdict};

use super::{Caller, Door, Letter};
use crate::bench::secs;

/// One bot's wish for one kind of call.
#[derive(Clone)]
pub(crate) struct Demand {
    pub(crate) bot: String,
    pub(crate) process: usize,
    /// As for a [`Letter`].
    pub(crate) line: String,
    pub(crate) key: Option<&'static str>,
    pub(crate) priority: Option<Priority>,
    pub(crate) at_once: usize,
    /// For each of the calls at once.
    pub(crate) count: usize,
    pub(crate) rest: Duration,
    pub(crate) manner: Manner,
}

/// How a bot asks for a permit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Manner {
    Queues,
    /// It states a short `max_wait`, and comes back when it is told to.
    Hurries(Duration),
    /// It drops a wait that lasts up to this long.
    Abandons(Duration),
}

impl Demand {
    pub(crate) fn endless(bot: impl ToString, line: impl ToString, at_once: usize) -> Demand {
        let (bot, line) = (bot.to_string(), line.to_string());
        let (process, key, priority, rest) = Default::default();
        Demand { bot, process, line, key, priority, at_once, count: usize::MAX, rest, manner: Manner::Queues }
    }

    pub(crate) fn burst(bot: impl ToString, line: impl ToString, size: usize) -> Demand {
        Demand { count: 1, ..Demand::endless(bot, line, size) }
    }

    /// What is `left` outlasts a crash.
    pub(super) async fn ask(self, caller: Caller, left: Rc<Cell<usize>>) {
        let letter = Letter::new(&self.bot, &self.line, self.key);
        let mut call = self.priority.into_iter().fold(letter.call.clone(), Call::priority);
        if let Manner::Hurries(wait) = self.manner {
            call = call.max_wait(wait);
        }
        while left.get() > 0 {
            let lookup = caller.admit(Door::Limiter, caller.limiter.acquire(call.clone()));
            let decision = match self.manner {
                Manner::Abandons(patience) => caller.or_abandon(caller.up_to(patience), lookup).await,
                Manner::Queues | Manner::Hurries(_) => Some(lookup.await),
            };
            let rest = match decision {
                Some(Ok(permit)) => {
                    left.set(left.get() - 1);
                    if matches!(caller.send(permit, &letter).await, Ok((Verdict::Ok, _))) {
                        caller.succeed();
                    }
                    self.rest
                }
                Some(Err(error)) => error.retry_after().unwrap_or(secs(1)),
                None => self.rest,
            };
            if !rest.is_zero() {
                caller.rest(rest).await;
            }
        }
    }
}
