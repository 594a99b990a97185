//! One trial of the demo: runs the bots against a fresh simulator, directly or through the gateway, and measures them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tidegate_sim::{Server, Stats};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::bot::{Bot, Throttle};
use super::progress::Progress;
use super::scenario::{BOTS, Scenario, VENUE};
use crate::Failure;

const READS_AT_ONCE: usize = 3;
const LONGEST_STAY: Duration = Duration::from_secs(86_400);
const REDRAW_EVERY: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(super) struct Measurements {
    /// The simulator's own statistics, with only the measured windows.
    pub(super) venue: Stats,
    /// The time that each cancel took, or `None` where it failed.
    pub(super) cancels: Vec<Option<Duration>>,
    /// How many calls the gateway refused without sending them.
    pub(super) refused_unsent: u64,
}

/// The trial without Tidegate: each bot calls the venue itself, and paces itself as if it had the whole budget.
pub(super) async fn direct(scenario: Scenario) -> Result<Measurements, Failure> {
    let simulator = scenario.simulator().await?;
    let bot = |coin| Bot::new(coin, simulator.url(), Some(Throttle::new(scenario.time_per_weight())));
    measure("Without Tidegate", scenario, &simulator, BOTS.map(bot)).await
}

/// The trial with Tidegate: each bot calls the gateway with its own limiter off, as `tidegate setup` advises.
pub(super) async fn through_gateway(
    scenario: Scenario,
    simulator: &Server,
    gateway: &str,
) -> Result<Measurements, Failure> {
    measure("With Tidegate", scenario, simulator, gateway_bots(gateway)).await
}

fn gateway_bots(gateway: &str) -> [Bot; BOTS.len()] {
    BOTS.map(|coin| Bot::new(coin, format!("{gateway}/{VENUE}@{coin}"), None))
}

/// Keeps the gateway busy until the future is dropped, for `--stay`. Nothing is measured.
pub(super) async fn keep_running(gateway: &str) {
    let bots = gateway_bots(gateway).map(Arc::new);
    let mut work = start_reads(&bots, Instant::now() + LONGEST_STAY);
    for bot in bots {
        work.spawn(async move { bot.follow_candles(Instant::now() + LONGEST_STAY).await });
    }
    work.join_all().await;
}

async fn measure(
    title: &'static str,
    scenario: Scenario,
    simulator: &Server,
    bots: [Bot; BOTS.len()],
) -> Result<Measurements, Failure> {
    let bots = bots.map(Arc::new);
    let mut progress = Progress::new(title, scenario);
    place_bids(&bots, scenario).await?;

    // Only whole windows are measured, so the bots start as a window opens.
    let venue_now = simulator.now();
    let opens = Duration::from_secs((venue_now.as_secs() + 1).next_multiple_of(scenario.window_seconds));
    let start = Instant::now() + (opens - venue_now);
    let end = start + scenario.length();
    let record = || {
        let mut stats = simulator.stats();
        let measured = opens..opens + scenario.length();
        stats.windows.retain(|window| measured.contains(&Duration::from_millis(window.start_ms)));
        stats
    };
    sleep_until(start).await;

    let reads = start_reads(&bots, end);
    let cancels = start_cancels(&bots, scenario, start);
    while Instant::now() < end {
        progress.show(start.elapsed(), &record());
        sleep(REDRAW_EVERY.min(end - Instant::now())).await;
    }
    drop(reads);
    let cancels = cancels.join_all().await;
    let venue = record();
    progress.finish(&venue);
    let refused_unsent = bots.iter().map(|bot| bot.refused_unsent.load(Ordering::Relaxed)).sum();
    Ok(Measurements { venue, cancels, refused_unsent })
}

async fn place_bids(bots: &[Arc<Bot>], scenario: Scenario) -> Result<(), Failure> {
    let mut placements = JoinSet::new();
    for bot in bots.iter().map(Arc::clone) {
        placements.spawn(async move { bot.place_bids(scenario.cancels_per_bot).await });
    }
    placements.join_all().await.into_iter().collect()
}

fn start_reads(bots: &[Arc<Bot>], end: Instant) -> JoinSet<()> {
    let mut reads = JoinSet::new();
    for (first_read, bot) in bots.iter().flat_map(|bot| [bot; READS_AT_ONCE]).cloned().enumerate() {
        reads.spawn(async move { bot.poll(first_read, end).await });
    }
    reads
}

/// Spreads the cancels evenly over the trial, the bots taking turns.
fn start_cancels(bots: &[Arc<Bot>], scenario: Scenario, start: Instant) -> JoinSet<Option<Duration>> {
    let gap = scenario.length() / (scenario.cancels_per_bot * bots.len() as u32);
    let bids = (0..scenario.cancels_per_bot).flat_map(|bid| bots.iter().cloned().map(move |bot| (bot, bid)));
    let mut cancels = JoinSet::new();
    for (turn, (bot, bid)) in (0..).zip(bids) {
        cancels.spawn(async move {
            sleep_until(start + gap * turn).await;
            bot.cancel_bid(bid).await
        });
    }
    cancels
}
