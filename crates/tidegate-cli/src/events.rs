//! `tidegate events`, which lists what has happened on a store, whether or not a gateway was running.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;
use tidegate::embed::Span;
use tidegate::embed::history::EVENTS_KEPT_FOR;

use crate::output::{escaped, print_line};
use crate::settings::Settings;
use crate::{Failure, demo};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// How far back to look, such as 30m, 12h or 7d. Events are kept for 30 days
    #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = parse_duration)]
    since: Span,

    /// Print each event as a line of JSON
    #[arg(long)]
    json: bool,
}

fn parse_duration(text: &str) -> Result<Span, &'static str> {
    Span::parse(text).ok_or("give a number and a unit, such as 30m, 12h or 7d")
}

pub(crate) fn list(args: &Args, settings: &Settings) -> Result<(), Failure> {
    let store = settings.store_in_use(&settings.config()?)?;
    let events = store.history().events(args.since.duration())?;
    for event in &events {
        print_line(if args.json { event.json().to_string() } else { describe(&event.json()) });
    }
    if events.is_empty() && !args.json {
        print_line(format!("No events on {store} in the last {}.", args.since.min(EVENTS_KEPT_FOR)));
    }
    if let Some(directions) = demo::directions().filter(|_| !args.json) {
        print_line(format!("\n{directions}"));
    }
    Ok(())
}

/// An event for people, from its JSON, which may come from a gateway. Advice is given only while it goes on.
pub(crate) fn describe(event: &Value) -> String {
    let text = |key: &str| escaped(event[key].as_str().unwrap_or_default());
    let started =
        text("started").parse().unwrap_or(Timestamp::UNIX_EPOCH).to_zoned_datetime(TimeZone::system());
    let (length, advice) = match event["duration_ms"].as_u64() {
        Some(millis) => (format!("for {}", Span::from(Duration::from_millis(millis))), String::new()),
        None => ("going on".to_owned(), advice(event)),
    };
    format!("{}  {}, {length}\n  {}{advice}", started.strftime("%a %F %T %Z"), text("title"), text("text"))
}

/// The indented lines that say what to do about an event or a problem, each after a line break.
pub(crate) fn advice(problem: &Value) -> String {
    let line = |(key, indent): (&str, &str)| Some(format!("\n{indent}{}", escaped(problem[key].as_str()?)));
    [("advice", "  "), ("command", "    ")].into_iter().filter_map(line).collect()
}
