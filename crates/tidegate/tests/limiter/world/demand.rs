//! The simplest script: one call, again and again.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use tidegate::{Call, Priority, Verdict};

use super::{Caller, Frontend, SimCall};
use crate::bench::secs;

/// One bot's demand for one kind of call.
#[derive(Clone)]
pub(crate) struct Demand {
    pub(crate) bot: String,
    pub(crate) process: usize,
    /// The request line, as for a [`SimCall`].
    pub(crate) line: String,
    pub(crate) key: Option<&'static str>,
    pub(crate) priority: Option<Priority>,
    pub(crate) at_once: usize,
    /// How many calls each of the `at_once` callers makes.
    pub(crate) count: usize,
    pub(crate) rest: Duration,
    pub(crate) wait_style: WaitStyle,
}

/// How a bot asks for a permit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WaitStyle {
    Queue,
    /// It states a short `max_wait`, and comes back after the refusal's `retry_after`.
    ShortWait(Duration),
    /// It drops a wait that lasts up to this long.
    Abandon(Duration),
}

impl Demand {
    pub(crate) fn endless(bot: impl ToString, line: impl ToString, at_once: usize) -> Demand {
        let (bot, line) = (bot.to_string(), line.to_string());
        let (process, key, priority, rest) = Default::default();
        Demand {
            bot,
            process,
            line,
            key,
            priority,
            at_once,
            count: usize::MAX,
            rest,
            wait_style: WaitStyle::Queue,
        }
    }

    pub(crate) fn burst(bot: impl ToString, line: impl ToString, size: usize) -> Demand {
        Demand { count: 1, ..Demand::endless(bot, line, size) }
    }

    /// `left` counts the calls still to make, and outlasts a crash.
    pub(super) async fn ask(self, caller: Caller, left: Rc<Cell<usize>>) {
        let sim_call = SimCall::new(&self.bot, &self.line, self.key);
        let mut call = self.priority.into_iter().fold(sim_call.call.clone(), Call::priority);
        if let WaitStyle::ShortWait(wait) = self.wait_style {
            call = call.max_wait(wait);
        }
        while left.get() > 0 {
            let admission = caller.admit(Frontend::Limiter, caller.limiter.acquire(call.clone()));
            let decision = match self.wait_style {
                WaitStyle::Abandon(longest_wait) => {
                    caller.or_abandon(caller.up_to(longest_wait), admission).await
                }
                WaitStyle::Queue | WaitStyle::ShortWait(_) => Some(admission.await),
            };
            let rest = match decision {
                Some(Ok(permit)) => {
                    left.set(left.get() - 1);
                    if matches!(caller.send(permit, &sim_call).await, Ok((Verdict::Ok, _))) {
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
