//! Judges this machine's clock against a venue's.

use serde_json::json;
use tidegate::{ClockSnapshot, Problem};

use super::finding::{Check, Finding};

/// The strictest venues refuse a signed call that is a second ahead of them.
const FAILS_FROM_MS: u64 = 1_000;
const CLOSE_FROM_MS: u64 = 500;

/// How far off the clock surely is.
fn least_offset(clock: ClockSnapshot) -> u64 {
    clock.ahead_ms.unsigned_abs().saturating_sub(clock.margin_ms)
}

pub(super) fn is_wrong(clock: ClockSnapshot) -> bool {
    least_offset(clock) > FAILS_FROM_MS
}

pub(super) fn judge(clock: ClockSnapshot, venue: &str) -> Finding {
    let seconds = |millis: u64| format!("{:.1} s", millis.div_ceil(100) as f64 / 10.0);
    let (offset, margin) = (clock.ahead_ms.unsigned_abs(), seconds(clock.margin_ms));
    let side = if clock.ahead_ms > 0 { "ahead of" } else { "behind" };
    let text = format!(
        "This machine's clock is {:.1} s {side} {venue}'s, give or take {margin}",
        offset as f64 / 1e3
    );
    let finding = match least_offset(clock) {
        _ if is_wrong(clock) => Finding::problem(
            Check::Clock,
            text + ", which can make signed calls fail.",
            Problem::SET_THE_CLOCK,
        ),
        CLOSE_FROM_MS.. => Finding::warning(
            Check::Clock,
            text + ". At 1 s, signed calls begin to fail.",
            Problem::SET_THE_CLOCK,
        ),
        0 => Finding::ok(
            Check::Clock,
            format!("This machine's clock is within {} of {venue}'s.", seconds(offset + clock.margin_ms)),
        ),
        _ => Finding::ok(Check::Clock, text + "."),
    };
    finding.with(json!(clock))
}
