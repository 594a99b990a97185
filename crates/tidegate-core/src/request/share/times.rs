//! Reads the length of a request's candles, and works out which times select the same candles.

use crate::values::{Span, UnixTime};

pub(super) const MINUTE: Span = Span::secs(60);
const SECOND: Span = Span::secs(1);
/// Venues align long candles to different time zones, and every zone is a whole number of these from UTC.
const ZONE_STEP: Span = Span::secs(900);
const NUMBER_WORDS: [(&str, i64); 7] =
    [("one", 1), ("two", 2), ("four", 4), ("five", 5), ("six", 6), ("fifteen", 15), ("thirty", 30)];

/// The times that a read asks for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Range {
    pub(crate) start: UnixTime,
    pub(crate) end: UnixTime,
    /// The unit that the request gives them in.
    pub(crate) unit: Span,
}

impl Range {
    pub(super) fn parse(start: &str, end: &str) -> Option<Range> {
        let (end, unit) = parse(end)?;
        // The end gives the unit for both, because a start of 0 does not show one.
        let start = UnixTime(start.parse::<i64>().ok()?.checked_mul(unit.0)?);
        (0..=end.0).contains(&start.0).then_some(Range { start, end, unit })
    }
}

/// A Unix time in whole seconds, milliseconds or microseconds, and that unit.
pub(super) fn parse(text: &str) -> Option<(UnixTime, Span)> {
    let (number, (time, unit)) = (text.parse::<i64>().ok()?, UnixTime::parse(text)?);
    (number.checked_mul(unit.0) == Some(time.0)).then_some((time, unit))
}

/// Where a time lies between two moments at which a candle may open. Venues differ at the edges: a bound may be
/// inclusive or not, may be cut to whole seconds, and may be compared with a candle's last instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Open,
    FirstSecond,
    Middle,
    LastInstant,
}

/// Times with the same position select the same candles, as the start of a range or as its end. Later times never have
/// a lower position.
pub(crate) fn position(time: UnixTime, unit: Span, length: Span) -> (i64, Phase) {
    let step = greatest_common_divisor(length.0, ZONE_STEP.0);
    let phase = match time.0.rem_euclid(step) {
        0 => Phase::Open,
        offset if offset + unit.0 >= step => Phase::LastInstant,
        offset if offset < SECOND.0 => Phase::FirstSecond,
        _ => Phase::Middle,
    };
    (time.0.div_euclid(step), phase)
}

fn greatest_common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// Reads `1s`, `5m`, `5min`, `Min5`, `FIVE_MINUTE`, `4H`, `1Dutc`, `D`, `1week`, `1M`, or a number of minutes.
pub(super) fn candle_length(text: &str) -> Option<Span> {
    let (count, unit) = if let Some((word, unit)) = text.split_once('_') {
        (NUMBER_WORDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(word))?.1, unit)
    } else {
        let unit = text.trim_matches(|c: char| c.is_ascii_digit());
        let digits = text.strip_suffix(unit).or_else(|| text.strip_prefix(unit))?;
        (
            if digits.is_empty() { 1 } else { digits.parse::<u16>().ok().filter(|count| *count > 0)?.into() },
            unit,
        )
    };
    let unit = if unit == "M" { "month".to_owned() } else { unit.to_ascii_lowercase() };
    let unit = match unit.trim_end_matches("utc") {
        "s" => SECOND,
        "" | "m" | "min" | "minute" => MINUTE,
        "h" | "hour" => MINUTE * 60,
        "d" | "day" => MINUTE * 1_440,
        "w" | "week" => MINUTE * 1_440 * 7,
        // The shortest month is used, because a length that is too short only ends the sharing early.
        "mon" | "month" => MINUTE * 1_440 * 28,
        _ => return None,
    };
    Some(unit * count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_venues_intervals_are_understood() {
        let minutes = |text| candle_length(text).map(|length| length.0 / MINUTE.0);
        let known = ["5m", "5", "5min", "4H", "1Dutc", "D", "1week", "1M"];
        assert_eq!(known.map(minutes), [5, 5, 5, 240, 1_440, 1_440, 10_080, 40_320].map(Some));
        let known = ["60min", "4hour", "Min5", "Hour4", "Month1", "1mon", "THIRTY_MINUTE", "ONE_DAY"];
        assert_eq!(known.map(minutes), [60, 240, 5, 240, 40_320, 40_320, 30, 1_440].map(Some));
        let unknown = ["0m", "1y", "-1", "99999999999999999999m", "1m1", "MANY_DAY"];
        assert_eq!(unknown.map(minutes), [None; 6]);
    }

    #[test]
    fn times_are_alike_only_inside_one_candle_and_away_from_its_edges() {
        let of = |after_ms: i64, interval| {
            let (time, unit) = parse(&(1_800_000_000_000 + after_ms).to_string()).unwrap();
            position(time, unit, candle_length(interval).unwrap())
        };
        assert_eq!(of(1_000, "5m"), of(299_998, "5m"));
        let unlike = [-1, 0, 1, 1_000, 299_999, 300_000].map(|after_ms| of(after_ms, "5m"));
        assert!(unlike.is_sorted_by(|a, b| a < b), "{unlike:?}");
        // A daily candle may open at half past the hour.
        assert_ne!(of(1_790_000, "1d"), of(1_810_000, "1d"));
    }
}
