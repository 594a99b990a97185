//! Durations and instants in whole microseconds. The store's monotonic clock and the calendar have different types, so
//! they cannot be mixed up. All arithmetic saturates, so no input can overflow it.

use std::fmt;
use std::ops::{Add, Mul, Sub};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// A length of time, or a difference between two clocks. It can be negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span(pub i64);

/// An instant on the store's monotonic clock, which does not jump when the wall clock is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub i64);

/// An instant since 1970, as a venue or the local wall clock states it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnixTime(pub i64);

/// One reading of both local clocks.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// The clock that budgets are counted on.
    pub time: Time,
    /// The wall clock. It is used in place of the venue's clock until a reply has shown that.
    pub wall: UnixTime,
}

impl Span {
    pub(crate) const ZERO: Span = Span(0);
    pub(crate) const MAX: Span = Span(i64::MAX);
    const MICROSECOND: Span = Span(1);

    pub(crate) const fn millis(count: i64) -> Span {
        Span(count.saturating_mul(1_000))
    }

    pub(crate) const fn secs(count: i64) -> Span {
        Span(count.saturating_mul(1_000_000))
    }

    /// This length divided by `parts`, but at least one microsecond.
    pub(crate) fn part(self, parts: i64) -> Span {
        Span((self.0 / parts).max(1))
    }

    /// This length doubled `times` times, up to `longest`.
    pub(crate) fn doubled(self, times: u32, longest: Span) -> Span {
        (self * (1 << times.min(62))).min(longest)
    }

    /// A pseudo-random length below this one, chosen by a hash.
    pub(crate) fn random_part(self, hash: u64) -> Span {
        Span((hash % self.0.max(1).unsigned_abs()) as i64)
    }

    /// Converts to a `Duration`. A negative length becomes zero.
    pub fn duration(self) -> Duration {
        Duration::from_micros(self.0.max(0).unsigned_abs())
    }

    /// Whole milliseconds, rounded up.
    pub(crate) fn as_millis(self) -> u64 {
        self.0.max(0).unsigned_abs().div_ceil(1_000)
    }

    /// Reads `500ms`, `60s`, `1.5 h`, `1m30s`, `2 minutes` or `1d`.
    pub fn parse(text: &str) -> Option<Span> {
        let mut rest = text.trim();
        let mut total = None;
        while !rest.is_empty() {
            let (number, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
            let tail = tail.trim_start();
            let (unit, tail) = tail.split_at(tail.find(|c: char| !c.is_alphabetic()).unwrap_or(tail.len()));
            let millis = match unit.to_ascii_lowercase().as_str() {
                "ms" | "millisecond" | "milliseconds" => 1,
                "s" | "sec" | "secs" | "second" | "seconds" => 1_000,
                "m" | "min" | "mins" | "minute" | "minutes" => 60_000,
                "h" | "hr" | "hrs" | "hour" | "hours" => 3_600_000,
                "d" | "day" | "days" => 86_400_000,
                "w" | "week" | "weeks" => 604_800_000,
                _ => return None,
            };
            // Thousandths of the number, times milliseconds, gives microseconds.
            let thousandths = i64::try_from(crate::values::units::Units::parse(number)?.0).ok()?;
            total = Some(total.unwrap_or(Span::ZERO) + Span(thousandths) * millis);
            rest = tail.trim_start();
        }
        total
    }

    /// The length as a count of its largest whole unit: `1m`, `10s`, `1d`.
    pub(crate) fn compact(self) -> String {
        let units = [(86_400_000_000, "d"), (3_600_000_000, "h"), (60_000_000, "m"), (1_000_000, "s")];
        match units.iter().find(|(size, _)| self.0 % size == 0) {
            Some((size, unit)) => format!("{}{unit}", self.0 / size),
            None => format!("{}ms", self.as_millis()),
        }
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Span {
        let is_whole = duration.subsec_nanos().is_multiple_of(1_000);
        Span(i64::try_from(duration.as_micros()).unwrap_or(i64::MAX)) + Span((!is_whole).into())
    }
}

/// For people: `350ms`, `12.4s`, `2m 5s`, `3h 20m`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let millis = self.as_millis();
        let secs = millis.div_ceil(1_000);
        let ((large, large_unit), (small, small_unit)) = match millis {
            0..1_000 => return write!(f, "{millis}ms"),
            1_000..60_000 => return write!(f, "{}s", millis.div_ceil(100) as f64 / 10.0),
            60_000..3_600_000 => ((secs / 60, "m"), (secs % 60, "s")),
            3_600_000..86_400_000 => ((secs / 3_600, "h"), (secs % 3_600 / 60, "m")),
            _ => ((secs / 86_400, "d"), (secs % 86_400 / 3_600, "h")),
        };
        write!(f, "{large}{large_unit}")?;
        if small > 0 { write!(f, " {small}{small_unit}") } else { Ok(()) }
    }
}

impl Time {
    /// Later than every other moment.
    pub const NEVER: Time = Time(i64::MAX);

    /// Rounds up to a multiple of `step`. Rounded times coincide, so records stay small and change less often.
    pub(crate) fn round_up(self, step: Span) -> Time {
        self + Span(self.0.saturating_neg().rem_euclid(step.0))
    }

    pub(crate) fn round_down(self, step: Span) -> Time {
        self - Span(self.0.rem_euclid(step.0))
    }
}

impl UnixTime {
    /// Clamps to the years 1970 to 9000, which every format that we write can represent.
    pub fn storable(self) -> UnixTime {
        UnixTime(self.0.clamp(0, 221_845_392_000_000_000))
    }

    /// Parses RFC 3339, or a Unix time in seconds, milliseconds, microseconds or nanoseconds, told apart by its size.
    /// Also returns the precision: how much later the real time may be than the digits say.
    pub(crate) fn parse(text: &str) -> Option<(UnixTime, Span)> {
        if text.contains('T') {
            let precision = if text.contains('.') { Span::millis(1) } else { Span::secs(1) };
            return Some((text.trim().parse().ok()?, precision));
        }
        let whole = text.trim().split('.').next()?;
        let number = i64::try_from(whole.parse::<u64>().ok()?).ok()?;
        Some(match number {
            ..100_000_000_000 => (UnixTime(Span::secs(number).0), Span::secs(1)),
            100_000_000_000..100_000_000_000_000 => (UnixTime(Span::millis(number).0), Span::millis(1)),
            100_000_000_000_000..100_000_000_000_000_000 => (UnixTime(number), Span::MICROSECOND),
            _ => (UnixTime(number / 1_000), Span::MICROSECOND),
        })
    }
}

impl From<SystemTime> for UnixTime {
    fn from(time: SystemTime) -> UnixTime {
        UnixTime(Span::from(time.duration_since(UNIX_EPOCH).unwrap_or_default()).0).storable()
    }
}

impl From<UnixTime> for SystemTime {
    fn from(time: UnixTime) -> SystemTime {
        UNIX_EPOCH + Span(time.storable().0).duration()
    }
}

/// RFC 3339, in UTC.
impl fmt::Display for UnixTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        jiff::Timestamp::from_microsecond(self.storable().0).map_err(|_| fmt::Error)?.fmt(f)
    }
}

impl std::str::FromStr for UnixTime {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<UnixTime, jiff::Error> {
        Ok(UnixTime(text.parse::<jiff::Timestamp>()?.as_microsecond()))
    }
}

crate::values::names::stored_by_name!(UnixTime);

macro_rules! saturating {
    ($($trait:ident $method:ident $operation:ident: $left:ident, $right:ident => $result:ident;)*) => {$(
        impl $trait<$right> for $left {
            type Output = $result;
            fn $method(self, other: $right) -> $result {
                $result(self.0.$operation(other.0))
            }
        }
    )*};
}

saturating! {
    Add add saturating_add: Span, Span => Span;
    Sub sub saturating_sub: Span, Span => Span;
    Add add saturating_add: Time, Span => Time;
    Sub sub saturating_sub: Time, Span => Time;
    Sub sub saturating_sub: Time, Time => Span;
    Add add saturating_add: UnixTime, Span => UnixTime;
    Sub sub saturating_sub: UnixTime, Span => UnixTime;
    Sub sub saturating_sub: UnixTime, UnixTime => Span;
    Sub sub saturating_sub: UnixTime, Time => Span;
}

impl Mul<i64> for Span {
    type Output = Span;
    fn mul(self, times: i64) -> Span {
        Span(self.0.saturating_mul(times))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_people_write_them() {
        for text in ["60s", "1m", "1M", " 1 min ", "60000ms", "0.5m30s", "60 Seconds"] {
            assert_eq!(Span::parse(text), Some(Span::secs(60)), "{text}");
        }
        for text in ["", "60", "s", "-1s", "1 fortnight", "1..2s", "1m30", "1é"] {
            assert_eq!(Span::parse(text), None, "{text}");
        }
    }

    #[test]
    fn durations_print_rounded_up() {
        let printed = [1, 350_000, 12_310_000, 60_000_000, 125_000_000].map(|n| Span(n).to_string());
        assert_eq!(printed, ["1ms", "350ms", "12.4s", "1m", "2m 5s"]);
    }

    #[test]
    fn unix_times_are_read_in_any_unit() {
        for text in [
            "1800000000",
            "1800000000000",
            "1800000000000000",
            "1800000000000000000",
            "2027-01-15T08:00:00.000Z",
        ] {
            assert_eq!(UnixTime::parse(text).map(|(time, _)| time), Some(UnixTime(1_800_000_000_000_000)));
        }
        assert_eq!(UnixTime::parse("-1"), None);
    }
}
