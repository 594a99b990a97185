//! The one expression language of venue files: conditions, and the lists of cases that give costs and priorities.
//!
//! ```text
//! case      = [condition "=>"] result
//! condition = test {("and" | "&") test}
//! test      = field | field ("=" | "!=") pattern {"|" pattern} | sum ("<" | "<=" | ">" | ">=") sum
//! sum       = numbers and fields, with + - * / ( ), count(field), millis(field), min(a, b), max(a, b), floor(a), ceil(a)
//! ```

mod condition;
pub(crate) mod parse;

use serde_json::Value;

pub(crate) use self::condition::{Condition, Test};
use super::fields::Fields;
use crate::values::{Span, Units};

/// A list of cases, of which the first that applies wins. The last has no condition, so there is always a result.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cases<T> {
    pub(super) tested: Vec<(Condition, T)>,
    pub(super) otherwise: T,
}

/// `None` leaves the pool out of the call.
pub(crate) type CostRule = Cases<Option<Sum>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Sum {
    Number(Units),
    Field(String),
    Count(String),
    /// The milliseconds in a field that holds a duration, such as `15m`.
    Millis(String),
    Floor(Box<Sum>),
    Ceil(Box<Sum>),
    Join(Operator, Box<(Sum, Sum)>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operator {
    Plus,
    Minus,
    Times,
    Over,
    Min,
    Max,
}

impl<T> Cases<T> {
    pub(crate) fn always(result: T) -> Cases<T> {
        Cases { tested: Vec::new(), otherwise: result }
    }

    pub(crate) fn results(&self) -> impl Iterator<Item = &T> {
        self.tested.iter().map(|(_, result)| result).chain([&self.otherwise])
    }

    fn applying<'a>(&'a self, fields: &'a dyn Fields) -> impl Iterator<Item = &'a T> {
        self.tested.iter().filter(|(condition, _)| condition.holds(fields)).map(|(_, result)| result)
    }
}

impl<T: Copy> Cases<T> {
    pub(crate) fn choose(&self, fields: &dyn Fields) -> T {
        *self.applying(fields).next().unwrap_or(&self.otherwise)
    }
}

impl CostRule {
    pub(crate) fn fixed(cost: Units) -> CostRule {
        Cases::always(Some(Sum::Number(cost)))
    }

    /// The cost of a call. A case is skipped if its sum needs a missing or garbled field. In the last case such a field
    /// counts as 0.
    pub(crate) fn cost(&self, fields: &dyn Fields) -> Option<Units> {
        for sum in self.applying(fields) {
            if let Some(cost) = sum.as_ref()?.value(fields, None) {
                return Some(cost);
            }
        }
        self.otherwise.as_ref()?.value(fields, Some(Units::ZERO))
    }

    /// The result of the first case that applies. `None` if that needs a missing or garbled field.
    pub(crate) fn exact(&self, fields: &dyn Fields) -> Option<Units> {
        self.applying(fields).next().unwrap_or(&self.otherwise).as_ref()?.value(fields, None)
    }

    /// The cost, if it is the same for every call.
    pub(crate) fn constant(&self) -> Option<Units> {
        match (&self.tested[..], &self.otherwise) {
            ([], Some(Sum::Number(cost))) => Some(*cost),
            _ => None,
        }
    }

    /// The highest of the rule's costs that are plain numbers.
    pub(crate) fn highest(&self) -> Option<Units> {
        self.results()
            .filter_map(|sum| if let Some(Sum::Number(cost)) = sum { Some(*cost) } else { None })
            .max()
    }

    /// What an ordinary call costs. A formula is worked out for a batch of one.
    pub(crate) fn typical(&self) -> Units {
        let for_one = || self.otherwise.as_ref()?.value(&Value::Null, Some(Units::ONE));
        self.highest().unwrap_or_else(|| for_one().unwrap_or_default().max(Units::ONE))
    }
}

impl Sum {
    fn value(&self, fields: &dyn Fields, missing: Option<Units>) -> Option<Units> {
        Some(match self {
            Sum::Number(number) => *number,
            Sum::Field(field) => fields.number(field).or(missing)?,
            Sum::Count(field) => fields.count(field).map(Units::whole).or(missing)?,
            Sum::Millis(field) => {
                let span = fields.text(field).and_then(|text| Span::parse(&text));
                span.map(|span| Units::whole(span.as_millis())).or(missing)?
            }
            Sum::Floor(sum) => Units::whole(sum.value(fields, missing)?.0 / Units::ONE.0),
            Sum::Ceil(sum) => Units::whole(sum.value(fields, missing)?.0.div_ceil(Units::ONE.0)),
            Sum::Join(operator, sides) => {
                let (left, right) = (sides.0.value(fields, missing)?, sides.1.value(fields, missing)?);
                match operator {
                    Operator::Plus => left + right,
                    Operator::Minus => left - right,
                    Operator::Times => left.scale_up(right.0, Units::ONE.0),
                    Operator::Over => left.scale_up(Units::ONE.0, right.0),
                    Operator::Min => left.min(right),
                    Operator::Max => left.max(right),
                }
            }
        })
    }
}
