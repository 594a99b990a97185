//! Shows the progress of one run of the demo on stderr: a bar on a terminal, and plain lines anywhere else.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use tidegate_sim::Stats;

use super::scenario::Scenario;
use crate::output::eprint_line;

const TEMPLATE: &str = "{spinner} {prefix:16} {bar:12} {wide_msg}";
const TITLE_WIDTH: usize = 16;
const SPIN_EVERY: Duration = Duration::from_millis(120);
const LINE_EVERY: Duration = Duration::from_secs(2);

/// Dropping it clears the bar.
pub(super) struct Progress {
    title: &'static str,
    scenario: Scenario,
    bar: ProgressBar,
    next_line_at: Duration,
}

impl Progress {
    pub(super) fn new(title: &'static str, scenario: Scenario) -> Progress {
        let style = ProgressStyle::with_template(TEMPLATE).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(scenario.length().as_millis() as u64).with_style(style).with_prefix(title);
        let progress = Progress { title, scenario, bar, next_line_at: LINE_EVERY };
        let preparing = "placing orders, then waiting for a new window";
        if progress.bar.is_hidden() {
            progress.write_line(preparing);
        } else {
            progress.bar.set_message(preparing);
            progress.bar.enable_steady_tick(SPIN_EVERY);
        }
        progress
    }

    pub(super) fn show(&mut self, elapsed: Duration, venue: &Stats) {
        if !self.bar.is_hidden() {
            self.bar.set_position(elapsed.as_millis() as u64);
            self.bar.set_message(self.describe(venue));
        } else if elapsed >= self.next_line_at {
            self.next_line_at = elapsed + LINE_EVERY;
            self.write_line(&self.describe(venue));
        }
    }

    pub(super) fn finish(self, venue: &Stats) {
        self.bar.finish_and_clear();
        self.write_line(&format!("done: {} calls reached the exchange", venue.calls));
    }

    fn describe(&self, venue: &Stats) -> String {
        format!(
            "window {}/{}, weight {}/{}, 429s: {}{}",
            venue.windows.len(),
            self.scenario.windows,
            venue.windows.last().map_or(0, |window| window.used),
            self.scenario.limit(),
            venue.refused,
            if venue.bans > 0 { ", BANNED" } else { "" },
        )
    }

    fn write_line(&self, text: &str) {
        eprint_line(format!("  {:TITLE_WIDTH$} {text}", self.title));
    }
}
