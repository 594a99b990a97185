//! The text that the demo prints: its conditions at the start, and a table that compares its two runs at the end.

use std::time::Duration;

use tidegate_sim::Product;

use super::bot::BACKOFF_SECONDS;
use super::scenario::{BOTS, CLOCK_AHEAD_MS, LONGEST_DELAY, SHORTEST_DELAY, Scenario};
use super::trial::Measurements;
use crate::output::table;

const NEXT_STEPS: &str = "\
These figures are from a simulator built from Binance's documentation, not from
Binance. Binance does not publish what brings a ban, so that rule is a guess.

Next:
  tidegate run -- python bot.py    protect your own bot, whatever its command
  tidegate status                  see who uses the budget, and why calls wait
  tidegate demo --stay             keep these bots and the dashboard running";

type Figure = fn(&Measurements) -> String;

const FIGURES: [(&str, Figure); 9] = [
    ("Budget used", budget_used),
    ("429s from the exchange", |measured| measured.venue.refused.to_string()),
    ("Bans", |measured| measured.venue.bans.to_string()),
    ("Calls sent into a ban", |measured| measured.venue.sent_into_ban.to_string()),
    ("Calls turned away unsent", |measured| measured.refused_unsent.to_string()),
    ("Least-served bot's share of the budget", least_share),
    ("Cancels passed", |measured| format!("{} of {}", cancel_times(measured).len(), measured.cancels.len())),
    ("A passed cancel took, median", |measured| {
        let times = cancel_times(measured);
        milliseconds(times.get(times.len() / 2))
    }),
    ("A passed cancel took, at worst", |measured| milliseconds(cancel_times(measured).last())),
];

pub(super) fn introduction(scenario: Scenario, gateway: &str) -> String {
    format!(
        "\
{bots} bots share one IP address on a simulated Binance, for {length} s without Tidegate
and {length} s through its gateway. Nothing leaves this machine.

  Budget   {limit} weight per {window} s window, shortened from {per_minute} per minute
  Network  {shortest} to {longest} ms each way; the exchange's clock is {CLOCK_AHEAD_MS} ms ahead
  Bots     Read all that they can, and cancel an order now and then. Without
           Tidegate each paces itself as ccxt does, as if the budget were its
           own. Refused reads back off for {backoff} s, as in freqtrade.
  Watch    {gateway}/ shows the second half as it happens
",
        bots = BOTS.len(),
        length = scenario.length().as_secs(),
        limit = scenario.limit(),
        window = scenario.window_seconds,
        per_minute = Product::Spot.weight_per_minute(),
        shortest = SHORTEST_DELAY.as_millis(),
        longest = LONGEST_DELAY.as_millis(),
        backoff = BACKOFF_SECONDS.map(|seconds| seconds.to_string()).join(", "),
    )
}

pub(super) fn comparison(direct: &Measurements, through_gateway: &Measurements) -> String {
    let rows = FIGURES.map(|(name, figure)| [name.to_owned(), figure(direct), figure(through_gateway)]);
    format!("\n{}\n\n{NEXT_STEPS}", table(&["", "Without Tidegate", "With Tidegate"], rows))
}

fn budget_used(measured: &Measurements) -> String {
    share_of_budget(measured.venue.windows.iter().map(|window| window.used).sum(), measured)
}

fn least_share(measured: &Measurements) -> String {
    let served = |bot: &str| measured.venue.windows.iter().filter_map(|window| window.by_bot.get(bot)).sum();
    share_of_budget(BOTS.map(served).into_iter().min().unwrap_or(0), measured)
}

fn share_of_budget(weight: u64, measured: &Measurements) -> String {
    let budget: u64 = measured.venue.windows.iter().map(|window| window.limit).sum();
    format!("{:.1}%", 100.0 * weight as f64 / budget.max(1) as f64)
}

/// How long each successful cancel took, shortest first.
fn cancel_times(measured: &Measurements) -> Vec<Duration> {
    let mut times: Vec<Duration> = measured.cancels.iter().flatten().copied().collect();
    times.sort();
    times
}

fn milliseconds(time: Option<&Duration>) -> String {
    time.map_or_else(|| "-".to_owned(), |time| format!("{} ms", time.as_millis()))
}
