//! Units of time, and conversions between milliseconds since the Unix epoch and RFC 3339 text.

use std::time::Duration;

use jiff::Timestamp;

pub(crate) const MINUTE_MS: u64 = 60_000;
pub(crate) const HOUR_MS: u64 = 60 * MINUTE_MS;
pub(crate) const DAY_MS: u64 = 24 * HOUR_MS;

/// The last second of the year 9999. An HTTP date cannot express a later time.
const MAX_TIME: Duration = Duration::from_secs(253_402_300_799);

/// Converts a time to whole milliseconds. The result is capped, so adding a few of them cannot overflow.
pub(crate) fn millis(time: Duration) -> u64 {
    time.min(MAX_TIME).as_millis() as u64
}

/// Formats a time as in `2027-01-15T08:00:00.000Z`.
pub(crate) fn iso(time_ms: u64) -> String {
    let time = i64::try_from(time_ms).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
    format!("{:.3}", time.unwrap_or(Timestamp::MAX))
}

/// Parses a time with `Z` or an offset into milliseconds since the Unix epoch.
pub(crate) fn parse_iso(text: &str) -> Option<u64> {
    text.parse::<Timestamp>().ok()?.as_millisecond().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_written_and_read_alike() {
        for (ms, text) in [
            (0, "1970-01-01T00:00:00.000Z"),
            (1_709_251_199_999, "2024-02-29T23:59:59.999Z"),
            (1_800_000_000_120, "2027-01-15T08:00:00.120Z"),
        ] {
            assert_eq!((iso(ms).as_str(), parse_iso(text)), (text, Some(ms)));
        }
        assert_eq!(parse_iso("2027-01-15T10:00:00+02:00"), Some(1_800_000_000_000));
        for text in ["", "1800000000000", "2027-13-15T08:00:00Z", "2027-01-15T08:00:00.ééZ", "1-1-1T0:0:0Z"]
        {
            assert_eq!(parse_iso(text), None);
        }
    }
}
