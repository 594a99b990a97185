//! A problem is something that is wrong now, and that a bot's owner would want to hear of. The health summary lists
//! problems, and the history records each from its start to its end, as an event.

use std::time::Duration;

use serde::Serialize;

use super::json::millis;
use crate::journal::JournalItem;
use crate::spec::built_in;
use crate::values::UnixTime;
use crate::values::names::{named, printable, shell_word, stored_by_name};

/// What kind of thing is wrong. The worst kinds come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ProblemKind {
    /// An order reached the venue, although its bot saw a failure.
    Orphan,
    /// The venue has banned an address or an account.
    Banned,
    /// An exit had to wait for a second or more, or was refused.
    HeldExit,
    /// An order may have been placed without its bot knowing.
    OrderInDoubt,
    /// A bot's clock differs from the venue's by enough to make signed calls fail.
    WrongClock,
    /// A process cannot use its store.
    StoreFailing,
    /// The venue is failing, or cannot be reached.
    Outage,
    /// The venue answers many of a bot's calls with an error.
    CallsRejected,
    /// The venue has rejected a key, and locks out an address that goes on using it.
    RejectedKey,
    /// Tidegate refuses many of a bot's calls, unsent.
    CallsRefused,
    /// Some of a bot's calls do not pass through Tidegate.
    Unprotected,
    /// Bots at one address use different stores, and so do not share a budget.
    SeparateStores,
    /// A reply that may have come from a firewall suggests a block.
    PossibleBlock,
    /// The venue has refused a call for its rate, so a pool is paused.
    Paused,
    /// A quota that never resets is running out.
    LowQuota,
    /// Refusals have lowered a pool's limit.
    LoweredLimit,
    /// The venue states a lower limit than its file has.
    LearnedLimit,
    /// A route costs something else than the venue's file says.
    ChangedCost,
}

named!(pub ProblemKind, "kind of problem", {
    Orphan => "orphan",
    Banned => "banned",
    HeldExit => "held_exit",
    OrderInDoubt => "order_in_doubt",
    WrongClock => "wrong_clock",
    StoreFailing => "store_failing",
    Outage => "outage",
    CallsRejected => "calls_rejected",
    RejectedKey => "rejected_key",
    CallsRefused => "calls_refused",
    Unprotected => "unprotected",
    SeparateStores => "separate_stores",
    PossibleBlock => "possible_block",
    Paused => "paused",
    LowQuota => "low_quota",
    LoweredLimit => "lowered_limit",
    LearnedLimit => "learned_limit",
    ChangedCost => "changed_cost",
});

/// How soon a problem needs a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// A bot cannot trade, or money is at risk.
    Critical,
    /// A bot is slowed, or less safe than it seems.
    Warning,
    /// Tidegate has dealt with it.
    Info,
}

named!(pub Severity, "severity", { Critical => "critical", Warning => "warning", Info => "info" });
stored_by_name!(ProblemKind, Severity);

impl ProblemKind {
    /// How soon it needs a person.
    pub fn severity(self) -> Severity {
        match self {
            kind if kind <= ProblemKind::RejectedKey => Severity::Critical,
            kind if kind <= ProblemKind::LoweredLimit => Severity::Warning,
            _ => Severity::Info,
        }
    }

    /// A few words that can head a message about it.
    pub fn title(self) -> &'static str {
        match self {
            ProblemKind::Orphan => "Orphan order",
            ProblemKind::Banned => "Banned",
            ProblemKind::HeldExit => "Exit held",
            ProblemKind::OrderInDoubt => "Order in doubt",
            ProblemKind::WrongClock => "Wrong clock",
            ProblemKind::StoreFailing => "Cut off from the store",
            ProblemKind::Outage => "Outage",
            ProblemKind::CallsRejected => "Calls rejected",
            ProblemKind::RejectedKey => "Key rejected",
            ProblemKind::CallsRefused => "Calls refused",
            ProblemKind::Unprotected => "Unprotected",
            ProblemKind::SeparateStores => "Separate stores",
            ProblemKind::PossibleBlock => "Possible block",
            ProblemKind::Paused => "Paused",
            ProblemKind::LowQuota => "Quota low",
            ProblemKind::LoweredLimit => "Limit lowered",
            ProblemKind::LearnedLimit => "Limit learned",
            ProblemKind::ChangedCost => "Cost changed",
        }
    }
}

/// Something that is wrong now. Its texts quote names that users and venues have chosen, and need escaping wherever
/// they are shown.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// What kind of thing is wrong.
    pub kind: ProblemKind,
    /// The kind's [severity](ProblemKind::severity).
    pub severity: Severity,
    /// The kind's [title](ProblemKind::title).
    pub title: &'static str,
    /// The [name](crate::Snapshot::name) of the venue that it concerns, if it concerns one.
    pub venue: Option<String>,
    /// The bot that met it first, or most.
    pub bot: Option<String>,
    /// What is wrong, in sentences that name the venue.
    pub text: String,
    /// What to do about it.
    pub advice: Option<String>,
    /// The command that the advice ends with, ready for a shell.
    pub command: Option<String>,
    /// The time left, if its end is known.
    #[serde(rename = "ends_in_ms", serialize_with = "millis")]
    pub ends_in: Option<Duration>,
    /// How long ago it began, if that is known.
    #[serde(skip)]
    pub(crate) age: Option<Duration>,
    /// What tells it from other problems of its kind at its venue.
    #[serde(skip)]
    pub(crate) subject: String,
}

/// What tells one incident from another: its kind, its venue and its subject.
pub(crate) type Incident<'a> = (ProblemKind, &'a Option<String>, &'a str);

/// These are for Tidegate's own frontends, which know of problems that no ledger shows.
#[doc(hidden)]
impl Problem {
    pub const SET_THE_CLOCK: &str = "Set that clock by NTP: `sudo timedatectl set-ntp true` on Linux, or \"Set time \
                                     automatically\" on Windows and macOS. A container uses its host's clock.";

    pub fn new(kind: ProblemKind, subject: impl Into<String>, text: impl Into<String>) -> Problem {
        Problem {
            kind,
            severity: kind.severity(),
            title: kind.title(),
            venue: None,
            bot: None,
            text: text.into(),
            advice: None,
            command: None,
            ends_in: None,
            age: None,
            subject: subject.into(),
        }
    }

    pub fn at(self, ledger: &str) -> Problem {
        Problem { venue: Some(ledger.to_owned()), ..self }
    }

    pub fn of_bot(self, bot: Option<&str>) -> Problem {
        Problem { bot: bot.map(str::to_owned), ..self }
    }

    pub fn advise(self, advice: impl Into<String>) -> Problem {
        Problem { advice: Some(advice.into()), ..self }
    }

    pub fn lasting(self, length: Duration) -> Problem {
        Problem { ends_in: Some(length), ..self }
    }

    /// Whether both describe one incident, whatever their words.
    pub fn is_same(&self, other: &Problem) -> bool {
        self.incident() == other.incident()
    }

    pub(crate) fn incident(&self) -> Incident<'_> {
        (self.kind, &self.venue, &self.subject)
    }

    /// Puts the worst first, and keeps one of each incident: the one that lasts longest, or else the first.
    pub fn rank(problems: &mut Vec<Problem>) {
        problems.sort_by(|a, b| (a.incident(), b.ends_in).cmp(&(b.incident(), a.ends_in)));
        problems.dedup_by(|a, b| a.is_same(b));
    }

    pub fn budgets_unreadable(cause: impl std::fmt::Display) -> Problem {
        Problem::new(ProblemKind::StoreFailing, "budgets", format!("Some figures are missing: {cause}."))
    }

    pub fn history_failing(cause: impl std::fmt::Display) -> Problem {
        Problem::new(
            ProblemKind::StoreFailing,
            "history",
            format!("Events and usage are not being kept: {cause}."),
        )
    }

    /// A process is cut off from the budgets.
    pub fn budgets_failing(notice: &str) -> Problem {
        Problem::new(ProblemKind::StoreFailing, "budgets", format!("A process is {notice}.")).advise(
            "Bots go on trading, but cannot see each other's calls or bans until the store works again.",
        )
    }

    pub fn journal_failing(cause: impl std::fmt::Display) -> Problem {
        let text = format!("Orders pass unwatched, so a copy of a lost order would not be held: {cause}.");
        Problem::new(ProblemKind::StoreFailing, "journal", text)
    }

    /// Some of a bot's calls do not pass through Tidegate. `text` says which, and so tells one incident from another.
    pub fn unprotected(bot: Option<&str>, text: &str, advice: &str) -> Problem {
        let text = format!("Bot `{}`: {text}", bot.unwrap_or("default"));
        Problem::new(ProblemKind::Unprotected, &text, &text).of_bot(bot).advise(advice)
    }

    /// The order watch has made an exit wait, since it may be the copy of one in doubt.
    pub fn exit_held_as_copy(ledger: &str, bot: &str) -> Problem {
        let text = format!(
            "An exit of bot `{bot}` on {} was held for up to 3 s, because an earlier one just like it got no clear reply.",
            built_in::title_of(ledger)
        );
        Problem::new(ProblemKind::HeldExit, "", text)
            .at(ledger)
            .of_bot(Some(bot))
            .advise(CHECK_POSITION)
            .lasting(Duration::from_secs(3))
    }

    /// An entry of the journal that is in doubt, or is an orphan.
    pub fn of_order(item: &JournalItem, now: UnixTime) -> Problem {
        let order = printable(item.order.as_deref().unwrap_or(&item.id));
        let of_bot = item.bot.as_ref().map(|bot| format!(" of bot `{bot}`")).unwrap_or_default();
        let venue = item.venue.as_deref().map_or_else(|| "the venue".to_owned(), built_in::title_of);
        let (id, reason) = (printable(&item.id), printable(&item.reason));
        let problem = if item.state == JournalItem::ORPHAN {
            let text = format!("Order {id}{of_bot} on {venue}, {order}, is an orphan: {reason}.");
            Problem::new(ProblemKind::Orphan, &item.key, text).advise(
                "The bot may have placed another. Check the account, and cancel the order or close its position if it \
                 is not wanted. To see how to settle it, run:",
            )
        } else {
            let text = format!("Order {id}{of_bot}, {order}, may or may not have reached {venue}: {reason}.");
            let age = item.since.map(|since| (now - since).duration());
            Problem { age, ..Problem::new(ProblemKind::OrderInDoubt, &item.key, text) }
                .advise("Look for it at the exchange. To see how to settle it, run:")
        };
        // The key names one order, where a client id can be another account's too, or look like a flag.
        let command = Some(format!("tidegate guard show {}", shell_word(&item.key)));
        Problem { venue: item.venue.clone(), bot: item.bot.clone(), command, ..problem }
    }
}

pub(super) const CHECK_POSITION: &str = "Check at the exchange that the position has been closed.";
