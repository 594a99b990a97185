//! A clock that a store's processes share, that survives reboots, and that a step of the wall clock does not move.

use super::time::{Span, Time, UnixTime};

/// No machine goes from one boot to the next in less time than this.
const QUICKEST_REBOOT: Span = Span::secs(10);
/// Two clocks drift apart by at most the elapsed time divided by this, which is the fastest that NTP slews one.
pub(crate) const DRIFT: i64 = 2_000;
/// Clocks that were both set from the wall clock differ by less than this, unless it was stepped in between.
const TOLERANCE: Span = Span::millis(5);

/// Whether two clocks that are so far apart can pass for one.
pub(crate) fn is_same_timeline(gap: Span) -> bool {
    gap.0.saturating_abs() <= TOLERANCE.0
}

/// The operating system's clocks, read at one moment.
#[derive(Clone, Debug)]
pub struct Readings {
    /// Names this boot, on systems that do.
    pub boot: Option<String>,
    /// The machine's time since boot, sleep included.
    pub uptime: Span,
    /// The wall clock.
    pub wall: UnixTime,
}

/// Ties the time since boot to a store's time. The store keeps it, so that every process uses the same.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Anchor {
    /// The boot that it holds for.
    pub boot: Option<String>,
    /// The store's time at that boot.
    pub origin: Time,
}

impl Anchor {
    /// The anchor to use now, given the stored one and the latest time at which the store was written.
    ///
    /// Within a boot the anchor stays. Across a reboot only the wall clock can tell how long the machine was down, and
    /// it is believed unless it would turn the store's time back.
    ///
    /// With no boot id, the clocks have to show a reboot. It takes from the uptime all that the last boot had run, so
    /// either the store's time has gone back, or the wall clock is ahead of it by at least that much. A large step of the
    /// wall clock looks the same. `is_in_use` then decides, since a process that still has the store open proves that
    /// there was no reboot.
    pub fn choose(
        stored: Option<Anchor>,
        last_written: Time,
        readings: &Readings,
        is_in_use: impl FnOnce() -> bool,
    ) -> Anchor {
        let same_boot = |anchor: &Anchor| match (&anchor.boot, &readings.boot) {
            (Some(then), Some(now)) => then == now,
            _ => {
                let time = anchor.origin + readings.uptime;
                let last_uptime = last_written - anchor.origin;
                let least_lost = (last_uptime - last_uptime.part(DRIFT)).max(QUICKEST_REBOOT);
                last_written <= time && (readings.wall - time < least_lost || is_in_use())
            }
        };
        stored.filter(same_boot).unwrap_or_else(|| Anchor {
            boot: readings.boot.clone(),
            origin: Time(readings.wall.0).max(last_written) - readings.uptime,
        })
    }
}

/// Ties this machine's time since boot to the clock of a store on another: the origin lies in an interval.
#[derive(Clone, Copy, Debug)]
pub struct ClockOffset {
    earliest: Time,
    latest: Time,
    /// The uptime at which the interval held.
    taken: Span,
}

impl ClockOffset {
    /// From a time that the store stated at some moment between two uptimes.
    pub fn take(stated: Time, sent: Span, received: Span) -> ClockOffset {
        ClockOffset { earliest: stated - received, latest: stated - sent, taken: received }
    }

    /// The intersection of both intervals, so that a slow reply loses no precision. If they do not overlap, the fresh
    /// one holds.
    #[must_use]
    pub fn narrowed(self, fresh: ClockOffset) -> ClockOffset {
        let drift = self.drift(fresh.taken);
        let earliest = fresh.earliest.max(self.earliest - drift);
        let latest = fresh.latest.min(self.latest + drift);
        if earliest <= latest { ClockOffset { earliest, latest, ..fresh } } else { fresh }
    }

    /// The store's time at this machine's boot, as near as can be told.
    pub fn origin(self) -> Time {
        self.earliest + Span((self.latest - self.earliest).0 / 2)
    }

    /// The latest that the store's time can be, unless its clock has been stepped.
    pub fn at_most(self, uptime: Span) -> Time {
        self.latest + self.drift(uptime) + uptime
    }

    fn drift(self, uptime: Span) -> Span {
        (uptime - self.taken).part(DRIFT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn readings(boot: Option<&str>, uptime: i64, wall: i64) -> Readings {
        Readings {
            boot: boot.map(str::to_owned),
            uptime: Span::secs(uptime),
            wall: UnixTime(Span::secs(wall).0),
        }
    }

    fn time_after(first: &Readings, second: &Readings) -> i64 {
        time_after_if(false, first, second)
    }

    fn time_after_if(is_in_use: bool, first: &Readings, second: &Readings) -> i64 {
        let anchor = Anchor::choose(None, Time(0), first, || false);
        let written = anchor.origin + first.uptime;
        (Anchor::choose(Some(anchor), written, second, || is_in_use).origin + second.uptime - written).0
            / 1_000_000
    }

    #[test]
    fn a_step_of_the_wall_clock_does_not_move_the_stores_time() {
        let first = readings(Some("a"), 100, 50_000);
        assert_eq!(time_after(&first, &readings(Some("a"), 110, 90_000)), 10);
        assert_eq!(time_after(&first, &readings(Some("a"), 110, 10_000)), 10);
        assert_eq!(time_after(&readings(None, 100, 50_000), &readings(None, 110, 50_070)), 10);
    }

    #[test]
    fn with_no_boot_id_a_large_step_is_a_reboot_only_if_nobody_has_the_store_open() {
        let (first, second) = (readings(None, 100, 50_000), readings(None, 110, 90_000));
        assert_eq!([true, false].map(|is_in_use| time_after_if(is_in_use, &first, &second)), [10, 40_000]);
    }

    #[test]
    fn with_no_boot_id_a_reboot_is_noticed_even_if_the_uptime_has_overtaken_the_old_one() {
        // The machine was off for 30 s, and has now run for 110 s.
        assert_eq!(time_after(&readings(None, 100, 50_000), &readings(None, 110, 50_140)), 140);
    }

    #[test]
    fn with_no_boot_id_a_step_that_is_shorter_than_the_uptime_is_no_reboot() {
        let (first, second) = (readings(None, 86_400, 500_000), readings(None, 86_410, 503_610));
        assert_eq!(time_after(&first, &second), 10);
    }

    #[test]
    fn time_spent_switched_off_counts_but_time_never_turns_back() {
        let first = readings(Some("a"), 100, 50_000);
        assert_eq!(time_after(&first, &readings(Some("b"), 20, 50_600)), 600);
        assert_eq!(time_after(&first, &readings(Some("b"), 20, 0)), 0);
        assert_eq!(time_after(&readings(None, 100, 50_000), &readings(None, 20, 50_060)), 60);
    }

    #[test]
    fn a_slow_reply_does_not_move_a_distant_stores_time_but_a_contradiction_does() {
        let at = |stated, sent, received| {
            ClockOffset::take(Time(Span::millis(stated).0), Span::millis(sent), Span::millis(received))
        };
        let known = at(5_040, 0, 80);
        let origin = |offset: ClockOffset| (offset.origin().0 + 500) / 1_000;
        assert_eq!(origin(known), 5_000);
        assert_eq!(origin(known.narrowed(at(5_140, 100, 900))), 5_000);
        assert_eq!(origin(known.narrowed(at(5_111, 100, 102))), 5_010);
        assert_eq!(origin(known.narrowed(at(9_140, 100, 180))), 9_000);
        assert_eq!(known.at_most(Span::millis(2_000_080)), Time(Span::millis(2_006_120).0));
    }
}
