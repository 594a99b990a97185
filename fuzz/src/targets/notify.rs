//! Fuzzes a receiver's URL, the text of an alert, and the receiver's reply.

use http::{HeaderMap, StatusCode};
use tidegate_core::history::{Alert, AlertState, Event};
use tidegate_core::{Message, Problem, ProblemKind, UnixTime, receivers_in};

use super::{SECRET, Target, assert_discreet, lines, seeds_of, text};

pub(super) const TARGET: Target = Target { name: "notify", run, seeds: || seeds_of(&SEEDS) };

/// Each has URLs, a reply and a text. `$` stands for the secret.
const SEEDS: [&str; 3] = [
    "https://me:pw@a.example:8443/$?a=1\n{\"retry_after\":1.5}\n@everyone *b* <!channel> https://e.example",
    "https://hooks.slack.com/services/T1/B2/$,https://discord.com/api/webhooks/1/$ ntfy+http://[::1]/$\n\n&",
    "https://api.telegram.org/bot1:$/sendMessage?chat_id=1\n{\"parameters\":{\"retry_after\":7}}\n/start é.b",
];

fn run(input: &[u8]) -> bool {
    let [urls, reply, words] = lines(input);
    let parsed = receivers_in(&text(urls).replace('$', SECRET));
    if let Err(error) = &parsed {
        assert_discreet(&error.to_string(), input);
    }
    let Ok(receivers) = parsed else { return false };
    let now = UnixTime::default();
    let event = Event::new(&Problem::new(ProblemKind::Banned, "", text(words)).advise(text(words)), now);
    let message = Message::of(&Alert { event, state: AlertState::Started, others: Vec::new() }, &text(words));
    for receiver in receivers {
        assert!(receiver.request(&message).uri().path().starts_with('/'));
        let failure = receiver.read_reply(StatusCode::TOO_MANY_REQUESTS, &HeaderMap::new(), reply, now);
        assert!(!failure.unwrap_err().is_final);
    }
    true
}
