//! Evaluates a condition, such as `side = sell and limit <= 100`, on the fields of a request, an order or a message.

use std::cmp::Ordering;

use serde_json::Value;

use super::Sum;
use crate::spec::fields::{Fields, scalar_text};

/// Tests that must all hold. The default has none, and so always holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Condition(pub(crate) Vec<Test>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Test {
    /// The field is present, and is not empty, `false` or `no`.
    Set(String),
    /// The patterns are in lower case, and `*` in them stands for any text.
    OneOf {
        field: String,
        patterns: Vec<String>,
        wanted: bool,
    },
    Compare {
        left: Sum,
        order: Ordering,
        or_equal: bool,
        right: Sum,
    },
}

impl Condition {
    pub(crate) fn holds(&self, fields: &dyn Fields) -> bool {
        self.0.iter().all(|test| test.holds(fields))
    }

    /// Adds `and field != 0` for each bare field. In an order, 0 is how clients write a flag or a price that is unset.
    pub(crate) fn ignoring_zeros(mut self) -> Condition {
        for test in self.0.clone() {
            if let Test::Set(field) = test {
                self.0.push(Test::OneOf { field, patterns: vec!["0".to_owned()], wanted: false });
            }
        }
        self
    }
}

impl Test {
    fn holds(&self, fields: &dyn Fields) -> bool {
        match self {
            Test::Set(field) => {
                let mut any = false;
                fields.visit(field, &mut |value| any |= is_set(value));
                any
            }
            Test::OneOf { field, patterns, wanted } => {
                let value = fields.text(field).map(|value| value.to_ascii_lowercase());
                let is_met = match value {
                    Some(value) => patterns.iter().any(|pattern| matches(pattern, &value)),
                    None => patterns.iter().any(|pattern| pattern == "*") && has_object(fields, field),
                };
                is_met == *wanted
            }
            Test::Compare { left, order, or_equal, right } => {
                match (left.value(fields, None), right.value(fields, None)) {
                    (Some(left), Some(right)) => left.cmp(&right) == *order || (*or_equal && left == right),
                    _ => false,
                }
            }
        }
    }
}

/// Whether the field is an object or a list of them, and so has a value although it has no text.
fn has_object(fields: &dyn Fields, field: &str) -> bool {
    let mut any = false;
    fields.visit(field, &mut |value| any |= value.get(0).unwrap_or(value).is_object());
    any
}

fn is_set(value: &Value) -> bool {
    match scalar_text(value) {
        Some(text) => !["false", "no"].iter().any(|word| word.eq_ignore_ascii_case(&text)),
        None => value.is_array() || value.is_object(),
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    inner
        .and_then(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1)))
        .is_some()
}
