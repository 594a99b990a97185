//! Reads a venue's problems from its ledger, and words them. The health summary and the events both come from here.

use std::collections::{BTreeMap, BTreeSet};

use super::failures::{
    Failures, UNAVAILABLE_FOR_LEGAL_REASONS, has_rejected_timestamp, is_rejected_timestamp, name_bots,
};
use super::problem::{CHECK_POSITION, Problem, ProblemKind};
use super::snapshot::{PoolSnapshot, Snapshot};
use crate::ledger::{Activity, Ban, Fault, VenueState};
use crate::values::names::shell_word;
use crate::values::{ErrorKind, Priority, Span, Time, Verdict};

/// Nobody is blamed for a ban who has spent less than this share of a pool's limit.
const LEAST_BLAMED_SHARE: f64 = 0.1;

struct Findings<'a> {
    snapshot: &'a Snapshot,
    /// The venue's name for people.
    venue: &'a str,
    state: &'a VenueState,
    activity: &'a Activity,
    now: Time,
}

/// The venue's problems, worst first.
pub(super) fn problems(
    snapshot: &Snapshot,
    state: &VenueState,
    activity: &Activity,
    now: Time,
) -> Vec<Problem> {
    let findings = Findings { snapshot, venue: &snapshot.title, state, activity, now };
    let single = [
        findings.held_exit(),
        findings.wrong_clock(),
        findings.outage(),
        findings.rejections(),
        findings.refusals(),
        findings.possible_block(),
        findings.pause(),
    ];
    let bans = state.bans.0.iter().filter_map(|ban| findings.ban(ban));
    let all = bans.chain(single.into_iter().flatten()).chain(findings.corrections());
    let mut problems: Vec<_> = all.map(|problem| problem.at(&snapshot.name)).collect();
    // Many counters of one pool can have one problem, which is listed once.
    Problem::rank(&mut problems);
    problems
}

impl Findings<'_> {
    fn ban(&self, ban: &Ban) -> Option<Problem> {
        let (end, Ban { scope, strikes, .. }) = (ban.gate.paused_until(self.now)?, ban);
        let mut text = format!("{} has banned {scope} for {}", self.venue, end - ban.since);
        text.extend(ban.bot.iter().map(|bot| format!(", after a call by bot `{bot}`")));
        text.extend((*strikes > 1).then(|| format!(". It is ban number {strikes} in a row")));
        text.extend(self.heaviest_user(ban.bot.as_deref()));
        let problem = Problem::new(ProblemKind::Banned, format!("{scope} {strikes}"), text + ".");
        let problem = problem.of_bot(ban.bot.as_deref()).lasting((end - self.now).duration()).advise(
            "Calls go on by themselves when it ends. Until then, manage open positions on the exchange's site, and look \
             for programs that call it without Tidegate. Only if the venue has lifted the ban early, run:",
        );
        Some(Problem {
            age: Some((self.now - ban.since).duration()),
            command: Some(format!("tidegate resume {}", shell_word(&self.snapshot.name))),
            ..problem
        })
    }

    /// The call that meets a ban is often not the one to blame, so this says who had used the fullest pool.
    fn heaviest_user(&self, banned_bot: Option<&str>) -> Option<String> {
        let pool = self.snapshot.pools.iter().max_by(|a, b| a.fullness().total_cmp(&b.fullness()))?;
        let least = pool.limit * LEAST_BLAMED_SHARE;
        if pool.outside * 2.0 > pool.used.max(least) {
            return Some(format!(". Most of the use of pool `{}` came from outside Tidegate", pool.name));
        }
        let mut spent = BTreeMap::<&str, f64>::new();
        for usage in &self.snapshot.usage {
            *spent.entry(&usage.bot).or_default() += usage.recent_spent.get(&pool.name).unwrap_or(&0.0);
        }
        let own = banned_bot.and_then(|bot| spent.get(bot)).copied().unwrap_or_default();
        let (bot, most) = spent.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        (most > least.max(own * 2.0))
            .then(|| format!(". Bot `{bot}` had spent the most of pool `{}`", pool.name))
    }

    fn held_exit(&self) -> Option<Problem> {
        let waiting = self.snapshot.queues.iter().find(|queue| queue.priority == Priority::Exit);
        let waiting = waiting.filter(|queue| queue.waited.as_secs() >= 1);
        let (bot, what) = match waiting {
            Some(queue) => (&queue.bot, format!("is waiting, because {}", queue.reason)),
            None => self.activity.rows.values().find_map(|row| {
                row.outcomes.faults().find_map(|(fault, _)| match fault {
                    Fault::HeldExit(Some(wait)) => Some((&row.bot, format!("had to wait for {wait}"))),
                    Fault::HeldExit(None) => Some((&row.bot, "was refused, and not sent".to_owned())),
                    _ => None,
                })
            })?,
        };
        let text = format!("An exit of bot `{bot}` on {} {what}.", self.venue);
        Some(Problem::new(ProblemKind::HeldExit, "", text).of_bot(Some(bot)).advise(CHECK_POSITION))
    }

    fn wrong_clock(&self) -> Option<Problem> {
        let failures = Failures::find(self.activity, |fault| matches!(fault, Fault::WrongClock(_)))?;
        let &Fault::WrongClock(ahead) = failures.fault else { return None };
        let (offset, side) =
            if ahead > Span::ZERO { (ahead, "ahead of") } else { (Span::ZERO - ahead, "behind") };
        // Most venues state the time in whole seconds, so more digits would claim too much.
        let step = if offset < Span::secs(1) { Span::millis(100) } else { Span::secs(1) };
        let offset = step * ((offset + step.part(2)).0 / step.0);
        let makes =
            if self.activity.rows.values().any(has_rejected_timestamp) { "makes" } else { "can make" };
        let text = format!(
            "The clock of the machine that runs {} is about {offset} {side} {}'s, which {makes} signed calls fail.",
            failures.bots(),
            self.venue
        );
        Some(
            Problem::new(ProblemKind::WrongClock, "", text)
                .of_bot(Some(failures.bot))
                .advise(Problem::SET_THE_CLOCK),
        )
    }

    fn outage(&self) -> Option<Problem> {
        let breakers = &self.snapshot.breakers;
        let (bot, detail) = match breakers.first() {
            Some(first) => {
                let part = if first.route.is_empty() {
                    format!("its {} API", first.group)
                } else {
                    first.route.clone()
                };
                let others = if breakers.iter().any(|other| other.route != first.route) {
                    " and other routes"
                } else {
                    ""
                };
                let bots: BTreeSet<&str> = breakers.iter().map(|breaker| &*breaker.bot).collect();
                // A breaker from format 1 names no bot.
                let by =
                    if first.bot.is_empty() { String::new() } else { format!(" by {}", name_bots(&bots)) };
                let detail = format!(
                    "calls{by} to {part}{others} keep failing. Only probes, cancels, exits and the reads that they \
                     need are sent there"
                );
                (&*first.bot, detail)
            }
            None => {
                let failures = Failures::find(self.activity, |fault| *fault == Fault::Outage)?;
                (failures.bot, format!("{} got no reply, or a server error", failures.calls()))
            }
        };
        let problem =
            Problem::new(ProblemKind::Outage, "", format!("{} seems to be down: {detail}.", self.venue));
        Some(problem.of_bot(Some(bot).filter(|bot| !bot.is_empty())).advise(
            "Calls go on by themselves once it answers. Check the exchange's status page, and the bot's network or proxy.",
        ))
    }

    fn rejections(&self) -> Option<Problem> {
        // A wrong clock is a problem in its own right.
        let is_clock_wrong = self.wrong_clock().is_some();
        let is_unexplained = |fault: &Fault| {
            matches!(fault, Fault::Rejected { .. }) && !(is_clock_wrong && is_rejected_timestamp(fault))
        };
        let failures = Failures::find(self.activity, is_unexplained)?;
        let Fault::Rejected { verdict, status, code } = failures.fault else { return None };
        let status_text = status.filter(|status| *status >= 300).map(|status| format!("HTTP {status}"));
        let signs: Vec<_> =
            status_text.into_iter().chain(code.iter().map(|code| format!("code {code}"))).collect();
        let how = if signs.is_empty() {
            format!("as `{verdict}`")
        } else {
            format!("with {}", signs.join(" and "))
        };
        let advice = match (verdict, *status) {
            (_, Some(UNAVAILABLE_FOR_LEGAL_REASONS)) => {
                "That status means that the venue does not serve the country of the bot's address. Use the venue's site \
                 for that country, if it has one."
            }
            (Verdict::Auth, _) => {
                "Check the bot's key, its permissions, and the addresses that the key allows."
            }
            (Verdict::ClockSkew, _) => {
                "The calls' timestamps or nonces were not accepted. Check the clock of the machine that signs them, and \
                 that no other program uses the key."
            }
            _ => "The bot's own log has the venue's message.",
        };
        let text = format!("{} has rejected {}, {how}.", self.venue, failures.calls());
        Some(Problem::new(ProblemKind::CallsRejected, "", text).of_bot(Some(failures.bot)).advise(advice))
    }

    fn refusals(&self) -> Option<Problem> {
        let is_unexplained = |fault: &Fault| match fault {
            // Each of these causes is a problem in its own right.
            Fault::Refused { reason, .. } => !matches!(
                reason,
                ErrorKind::Banned | ErrorKind::Paused | ErrorKind::Outage | ErrorKind::InDoubt
            ),
            _ => false,
        };
        let failures = Failures::find(self.activity, is_unexplained)?;
        let Fault::Refused { reason, pool } = failures.fault else { return None };
        let pool = pool.as_ref().map_or_else(|| "a pool".to_owned(), |pool| format!("pool `{pool}`"));
        let (why, advice) = match reason {
            ErrorKind::Budget => (
                format!("{pool} had no budget left within their longest wait"),
                "The bots ask for more than the venue allows. Have them call less often, or let their calls wait longer.",
            ),
            ErrorKind::NeverFits => (
                format!("each costs more than {pool} can ever hold"),
                "Ask for less at a time, or raise `target`.",
            ),
            ErrorKind::Overloaded => {
                ("too many calls were waiting".to_owned(), "Have the bots keep fewer calls out at once.")
            }
            ErrorKind::Slowed => {
                ("the venue keeps rejecting them".to_owned(), "The bot's own log has the venue's message.")
            }
            ErrorKind::Overtaken => {
                ("calls with later nonces went first".to_owned(), "Give each bot a key of its own.")
            }
            other => (format!("of `{other}` errors"), "The bot's own log has the details."),
        };
        let text = format!("Tidegate has refused {} on {}, because {why}.", failures.calls(), self.venue);
        Some(Problem::new(ProblemKind::CallsRefused, "", text).of_bot(Some(failures.bot)).advise(advice))
    }

    fn possible_block(&self) -> Option<Problem> {
        let (_, guess, _) = self.state.guesses.iter().next()?;
        let text = format!(
            "A reply from {} to bot `{}` may mean that {} is blocked. The bot is backed off until a call gets through, \
             but its cancels and exits still go.",
            self.venue, guess.bot, guess.scope
        );
        let advice = "If it lasts, a firewall may be blocking this address, its country or its proxy.";
        Some(Problem::new(ProblemKind::PossibleBlock, "", text).of_bot(Some(&guess.bot)).advise(advice))
    }

    /// One refusal can pause several pools, so all of a venue's pauses are one problem. It also lasts while they have
    /// lately had many calls refused.
    fn pause(&self) -> Option<Problem> {
        let paused = || self.snapshot.pools.iter().filter(|pool| pool.paused_for.is_some());
        let problem = match paused().max_by_key(|pool| pool.paused_for) {
            Some(PoolSnapshot { name, scope, paused_for, .. }) => {
                let (bot, left) = (self.state.paused_by.as_deref(), (*paused_for)?);
                let by = bot.map(|bot| format!(" by bot `{bot}`")).unwrap_or_default();
                let others = if paused().count() > 1 { ", as are others" } else { "" };
                let text = format!(
                    "{} refused a call{by} for its rate, so pool `{name}` of {scope} is paused{others}.",
                    self.venue
                );
                Problem::new(ProblemKind::Paused, "", text).of_bot(bot).lasting(left)
            }
            None => {
                let is_of_pause = |fault: &Fault| {
                    matches!(fault, Fault::Refused { reason: ErrorKind::Paused, pool: Some(_) })
                };
                let failures = Failures::find(self.activity, is_of_pause)?;
                let text =
                    format!("Tidegate has refused {} on {}, during a pause.", failures.calls(), self.venue);
                Problem::new(ProblemKind::Paused, "", text).of_bot(Some(failures.bot))
            }
        };
        Some(problem.advise(
            "If it comes back, look for programs that call the venue without Tidegate, or lower `target`.",
        ))
    }

    /// What Tidegate has learned that differs from the venue's file, and the notices that are problems too.
    fn corrections(&self) -> impl Iterator<Item = Problem> {
        let notices = &self.snapshot.notices;
        let noticed = notices.iter().filter_map(|notice| {
            let text = format!("On {}, {}.", self.venue, notice.text);
            let kind = notice.kind.parse().ok().filter(|kind| *kind != ProblemKind::PossibleBlock)?;
            Some(Problem::new(kind, &notice.subject, text))
        });
        let is_lowered = |pool: &str| {
            notices.iter().any(|notice| notice.kind == "lowered_limit" && notice.subject == pool)
        };
        let smaller = self
            .snapshot
            .pools
            .iter()
            .filter(move |pool| pool.limit < pool.configured_limit && !is_lowered(&pool.name));
        noticed.chain(smaller.map(|pool| {
            let (name, limit, configured) = (&pool.name, pool.limit, pool.configured_limit);
            let text = format!(
                "On {}, pool `{name}` has a limit of {limit}, where {configured} is configured.",
                self.venue
            );
            Problem::new(ProblemKind::LearnedLimit, name, text)
        }))
    }
}
