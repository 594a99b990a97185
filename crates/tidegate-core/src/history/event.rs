//! An event: one problem, from its start to its end.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::report::problem::{Incident, Problem, ProblemKind};
use crate::values::{Span, UnixTime};

/// A problem as the history records it. Its texts are those from when it was first seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "`Problem` describes these fields")]
pub struct Event {
    pub kind: ProblemKind,
    pub venue: Option<String>,
    pub(super) subject: String,
    pub bot: Option<String>,
    pub text: String,
    pub advice: Option<String>,
    pub command: Option<String>,
    pub started: UnixTime,
    /// `None` while it goes on.
    pub ended: Option<UnixTime>,
}

impl Event {
    /// The event of a problem that has just been seen for the first time.
    pub fn new(problem: &Problem, now: UnixTime) -> Event {
        let Problem { kind, venue, subject, bot, text, advice, command, age, .. } = problem.clone();
        let started = (now - Span::from(age.unwrap_or_default())).storable();
        Event { kind, venue, subject, bot, text, advice, command, started, ended: None }
    }

    /// A name that no other event has, by which a receiver can match an end to its start.
    pub fn id(&self) -> String {
        format!(
            "{:016x}",
            xxh3_64(format!("{} {:?} {} {}", self.kind, self.venue, self.subject, self.started).as_bytes())
        )
    }

    /// How long it lasted, once it has ended.
    pub fn length(&self) -> Option<Span> {
        self.ended.map(|ended| ended - self.started)
    }

    /// The form in which `tidegate events`, the gateway and a webhook give it.
    pub fn json(&self) -> Value {
        let Event { kind, venue, bot, text, advice, command, started, ended, .. } = self;
        json!({
            "id": self.id(), "kind": kind, "severity": kind.severity(), "title": kind.title(), "venue": venue, "bot": bot,
            "text": text, "advice": advice, "command": command,
            "started": started, "ended": ended, "duration_ms": self.length().map(Span::as_millis),
        })
    }

    pub(super) fn is_of(&self, problem: &Problem) -> bool {
        self.incident() == problem.incident()
    }

    pub(super) fn is_like(&self, other: &Event) -> bool {
        self.incident() == other.incident()
    }

    fn incident(&self) -> Incident<'_> {
        (self.kind, &self.venue, &self.subject)
    }

    pub(super) fn problem(&self) -> Problem {
        let Event { kind, venue, subject, bot, text, advice, command, .. } = self.clone();
        Problem { venue, bot, advice, command, ..Problem::new(kind, subject, text) }
    }

    /// From when a return of its problem is a new event. Until then it is this one, so that a problem which comes and
    /// goes raises one alert.
    pub(super) fn closes_at(&self) -> Option<UnixTime> {
        let quiet = match self.kind {
            ProblemKind::Orphan | ProblemKind::OrderInDoubt | ProblemKind::Banned => Span::ZERO,
            ProblemKind::Outage | ProblemKind::StoreFailing => Span::secs(10),
            // A budget that is too small runs out again in each window.
            ProblemKind::CallsRefused | ProblemKind::Paused => Span::secs(300),
            _ if self.is_standing() => Span::secs(86_400),
            _ => Span::secs(30),
        };
        Some(self.ended? + quiet)
    }

    /// Whether it comes from the set-up or the venue's file, and so returns whenever its bot runs.
    pub(super) fn is_standing(&self) -> bool {
        use ProblemKind::{ChangedCost, LearnedLimit, SeparateStores, Unprotected};
        matches!(self.kind, Unprotected | SeparateStores | LearnedLimit | ChangedCost)
    }
}
