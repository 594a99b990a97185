//! RFC 3339 times.

const DAY_MS: u64 = 86_400_000;

fn month_lengths(year: u64) -> [u64; 12] {
    let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    [31, 28 + u64::from(is_leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
}

/// Days from 1970 to the first day of `year`, which is no earlier.
fn days_before(year: u64) -> u64 {
    let leap_days = |year: u64| year / 4 - year / 100 + year / 400;
    (year - 1970) * 365 + leap_days(year - 1) - leap_days(1969)
}

/// As in `2027-01-15T08:00:00.000Z`.
pub(crate) fn iso(time_ms: u64) -> String {
    let (days, ms) = (time_ms / DAY_MS, time_ms % DAY_MS);
    let mut year = 1970 + days / 366;
    while days_before(year + 1) <= days {
        year += 1;
    }
    let (mut month, mut day) = (1, days - days_before(year) + 1);
    for length in month_lengths(year) {
        if day <= length {
            break;
        }
        (month, day) = (month + 1, day - length);
    }
    let (hour, minute, second) = (ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60);
    format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{:03}Z", ms % 1000)
}

/// Milliseconds since the Unix epoch.
pub(crate) fn parse_iso(text: &str) -> Option<u64> {
    let (date, rest) = text.split_once('T')?;
    let (clock, zone) = rest.split_at(rest.find(['Z', '+', '-'])?);
    let (clock, fraction) = clock.split_once('.').unwrap_or((clock, "0"));
    let [year @ 1970..=9999, month @ 1..=12, day @ 1..=31] = numbers(date, '-')? else { return None };
    let [hour @ ..24, minute @ ..60, second @ ..=60] = numbers(clock, ':')? else { return None };
    let ms: u64 = format!("{fraction}00").get(..3)?.parse().ok()?;
    let days = days_before(year) + month_lengths(year).iter().take(month as usize - 1).sum::<u64>() + day - 1;
    let local_ms = days * DAY_MS + ((hour * 60 + minute) * 60 + second) * 1000 + ms;
    if zone == "Z" {
        return Some(local_ms);
    }
    let [hours, minutes] = numbers(zone.strip_prefix(['+', '-'])?, ':')?;
    let offset_ms = (hours * 60 + minutes) * 60_000;
    if zone.starts_with('+') { local_ms.checked_sub(offset_ms) } else { Some(local_ms + offset_ms) }
}

fn numbers<const N: usize>(text: &str, separator: char) -> Option<[u64; N]> {
    let parts = text.split(separator).map(|part| part.parse::<u16>().ok().map(u64::from));
    parts.collect::<Option<Vec<_>>>()?.try_into().ok()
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
