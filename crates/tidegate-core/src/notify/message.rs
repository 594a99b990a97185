//! Words an alert, in the same way for every service.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::history::{Alert, AlertState, Event};
use crate::report::problem::Severity;
use crate::spec::built_in;
use crate::values::{Span, UnixTime};

/// How many venues a message names for the events that are folded into it.
const MOST_VENUES_NAMED: usize = 5;

/// What one alert says. Its texts quote names that bots and venues have chosen, so each format has to escape them.
#[derive(Clone, Debug)]
pub struct Message {
    /// A few of Tidegate's own words, in ASCII.
    pub(super) title: String,
    /// `None` for an event's end.
    pub(super) urgency: Option<Severity>,
    pub(super) text: String,
    pub(super) advice: Option<String>,
    pub(super) command: Option<String>,
    /// Which machine has sent it and, since an alert can be late, when its event began.
    pub(super) footer: String,
    /// The body for a plain webhook.
    pub(super) json: Value,
}

impl Message {
    /// `machine` is the host name of the sender.
    pub fn of(Alert { event, state, others }: &Alert, machine: &str) -> Message {
        let is_start = *state == AlertState::Started;
        let mut text = match event.length().filter(|_| !is_start) {
            Some(length) => format!("Ended after {length}. At its start: {}", event.text),
            None => event.text.clone(),
        };
        if !others.is_empty() {
            let verb = match (is_start, others.len()) {
                (true, _) => "",
                (false, 1) => " has ended",
                (false, _) => " have ended",
            };
            text += &format!(" And {} more like it{verb}{}.", others.len(), venues_of(others));
        }
        let mut json = event.json();
        json["state"] = json!(state);
        json["text"] = json!(text);
        json["machine"] = json!(machine);
        json["others"] = others.iter().map(Event::json).collect();
        let started = UnixTime(event.started.0 - event.started.0.rem_euclid(Span::secs(1).0));
        Message {
            title: format!("{}{}", if is_start { "" } else { "Ended: " }, event.kind.title()),
            urgency: is_start.then(|| event.kind.severity()),
            text,
            advice: event.advice.clone().filter(|_| is_start),
            command: event.command.clone().filter(|_| is_start),
            footer: format!("Began {started}. Sent by Tidegate on {machine}."),
            json,
        }
    }

    /// The alert by which a user checks a receiver. It has the fields of any other.
    pub fn test(machine: &str, now: UnixTime) -> Message {
        let (title, text) = ("Test", "This is a test alert from Tidegate. Nothing is wrong.");
        let json = json!({
            "id": format!("{:016x}", now.0), "kind": "test", "severity": Severity::Info, "title": title,
            "venue": null, "bot": null, "text": text, "advice": null, "command": null,
            "started": now, "ended": null, "duration_ms": null,
            "state": AlertState::Started, "machine": machine, "others": [],
        });
        Message {
            title: title.to_owned(),
            // A user who tests a phone expects it to make a sound.
            urgency: Some(Severity::Warning),
            text: text.to_owned(),
            advice: None,
            command: None,
            footer: format!("Sent by Tidegate on {machine}."),
            json,
        }
    }
}

/// As in `, on one, other`. It is empty if none of the events has a venue.
fn venues_of(events: &[Event]) -> String {
    let venues: BTreeSet<_> = events.iter().filter_map(|event| event.venue.as_deref()).collect();
    let named: Vec<_> =
        venues.iter().take(MOST_VENUES_NAMED).map(|venue| built_in::title_of(venue)).collect();
    let rest = if venues.len() > named.len() { " and elsewhere" } else { "" };
    if named.is_empty() { String::new() } else { format!(", on {}{rest}", named.join(", ")) }
}
