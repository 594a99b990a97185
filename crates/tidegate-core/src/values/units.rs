//! Fixed-point amounts of rate-limit budget: costs, limits and usage.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub, SubAssign};

use serde::{Deserialize, Serialize};

use super::time::Span;

/// An amount of budget, in thousandths, since some venues charge half a point or refill a third of one. Arithmetic
/// saturates, so a difference is never negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Units(pub(crate) u64);

impl Units {
    pub(crate) const ZERO: Units = Units(0);
    pub(crate) const ONE: Units = Units(1_000);
    /// The smallest amount above zero.
    pub(crate) const LEAST: Units = Units(1);

    pub(crate) const fn whole(count: u64) -> Units {
        Units(count.saturating_mul(Units::ONE.0))
    }

    /// Parses a plain decimal. Digits past the third place round up.
    pub(crate) fn parse(text: &str) -> Option<Units> {
        let text = text.trim();
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        if whole.len() + fraction.len() == 0
            || !whole.bytes().chain(fraction.bytes()).all(|b| b.is_ascii_digit())
        {
            return None;
        }
        let digits = whole.bytes().chain(fraction.bytes().chain([b'0'; 3]).take(3));
        let value =
            digits.fold(0u64, |sum, digit| sum.saturating_mul(10).saturating_add(u64::from(digit - b'0')));
        Some(Units(value) + Units(u64::from(fraction.bytes().skip(3).any(|digit| digit != b'0'))))
    }

    /// Converts a float, rounding up. `None` if it is negative or not finite.
    pub(crate) fn from_f64(value: f64) -> Option<Units> {
        // Subtracting a tiny amount keeps 0.1 + 0.2 from rounding up to 0.301.
        (value.is_finite() && value >= 0.0).then(|| Units((value * 1_000.0 - 1e-6).ceil() as u64))
    }

    pub(crate) fn to_f64(self) -> f64 {
        self.0 as f64 / 1_000.0
    }

    pub(crate) fn is_zero(self) -> bool {
        self.0 == 0
    }

    /// `self * times / per`, rounded down.
    pub(crate) fn scale_down(self, times: u64, per: u64) -> Units {
        // Dividing 128 bits is slow, so it is done only when the product overflows 64.
        let wide = || narrow(u128::from(self.0) * u128::from(times) / u128::from(per.max(1)));
        Units(self.0.checked_mul(times).map_or_else(wide, |product| product / per.max(1)))
    }

    /// `self * times / per`, rounded up.
    pub(crate) fn scale_up(self, times: u64, per: u64) -> Units {
        let wide = || narrow((u128::from(self.0) * u128::from(times)).div_ceil(u128::from(per.max(1))));
        Units(self.0.checked_mul(times).map_or_else(wide, |product| product.div_ceil(per.max(1))))
    }

    /// How much accrues in `span`, at a rate of `self` per `period`. Rounded down.
    pub(crate) fn over(self, span: Span, period: Span) -> Units {
        self.scale_down(micros(span), micros(period))
    }

    /// How long `self` takes to accrue, at `rate` per `period`. Rounded up.
    pub(crate) fn takes(self, rate: Units, period: Span) -> Span {
        Span(i64::try_from(self.scale_up(micros(period), rate.0).0).unwrap_or(i64::MAX))
    }

    /// Splits `self` into a count of full parts of `size`, and a last part that may be full too, but is not empty.
    pub(crate) fn rounds_of(self, size: Units) -> (i64, Units) {
        let rounds = self.0.saturating_sub(1) / size.0.max(1);
        (i64::try_from(rounds).unwrap_or(i64::MAX), self - size.scale_down(rounds, 1))
    }
}

fn micros(span: Span) -> u64 {
    span.0.max(0).unsigned_abs()
}

fn narrow(wide: u128) -> u64 {
    u64::try_from(wide).unwrap_or(u64::MAX)
}

impl fmt::Display for Units {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_f64().fmt(f)
    }
}

impl Add for Units {
    type Output = Units;
    fn add(self, other: Units) -> Units {
        Units(self.0.saturating_add(other.0))
    }
}

impl Sub for Units {
    type Output = Units;
    fn sub(self, other: Units) -> Units {
        Units(self.0.saturating_sub(other.0))
    }
}

impl AddAssign for Units {
    fn add_assign(&mut self, other: Units) {
        *self = *self + other;
    }
}

impl SubAssign for Units {
    fn sub_assign(&mut self, other: Units) {
        *self = *self - other;
    }
}

impl Sum for Units {
    fn sum<I: Iterator<Item = Units>>(amounts: I) -> Units {
        amounts.fold(Units::ZERO, Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_round_against_ourselves() {
        assert_eq!(Units::parse("0.33"), Some(Units(330)));
        assert_eq!(Units::parse("0.0001"), Some(Units(1)));
        assert_eq!(Units::parse("99999999999999999999999"), Some(Units(u64::MAX)));
        assert_eq!(Units::from_f64(0.1 + 0.2), Some(Units(300)));
        assert_eq!(Units::from_f64(0.0004), Some(Units(1)));
    }

    #[test]
    fn nonsense_is_no_amount() {
        for text in ["", ".", "-1", "1e3", "1,5", "NaN", "1.2.3"] {
            assert_eq!(Units::parse(text), None, "{text}");
        }
        assert_eq!([-1.0, f64::NAN, f64::INFINITY].map(Units::from_f64), [None; 3]);
    }
}
