//! A test of an order's fields, such as `side = sell and instId != *-*-*`.

use std::str::FromStr;

use crate::spec::expr::parse::{AND, words};
use crate::values::names::printable;

/// All its parts must hold. Letter case does not matter, and `*` stands for any text.
#[derive(Debug)]
pub(crate) struct Condition(Vec<Test>);

#[derive(Debug)]
enum Test {
    /// A field alone: it is there, and is not false or zero.
    Set(String),
    OneOf {
        field: String,
        patterns: Vec<String>,
        wanted: bool,
    },
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Condition, String> {
        let field = |text: &str| <[String; 1]>::try_from(words(text)?).ok().map(|[field]| field);
        let test = |part: &str| match part.split_once('=') {
            None => field(part).map(Test::Set),
            Some((left, right)) => Some(Test::OneOf {
                field: field(left.trim_end_matches('!'))?,
                patterns: words(&right.to_ascii_lowercase())?,
                wanted: !left.ends_with('!'),
            }),
        };
        let expected = "a field, `field = a | b` or `field != a`, joined by `and`";
        let tests = text.split(AND).map(test).collect::<Option<_>>();
        tests.map(Condition).ok_or_else(|| format!("expected {expected}, not `{}`", printable(text)))
    }
}

impl Condition {
    pub(crate) fn holds(&self, field: impl Fn(&str) -> Option<String>) -> bool {
        let value = |name| field(name).map(|value| value.to_ascii_lowercase());
        self.0.iter().all(|test| match test {
            Test::Set(name) => {
                value(name).is_some_and(|value| !["false", "no", "0"].contains(&value.as_str()))
            }
            Test::OneOf { field, patterns, wanted } => {
                let is_listed = |value: String| patterns.iter().any(|pattern| matches(pattern, &value));
                value(field).is_some_and(is_listed) == *wanted
            }
        })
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
