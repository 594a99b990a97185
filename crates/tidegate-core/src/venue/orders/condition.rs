//! A test of an order's fields, such as `side = sell & instId != *-*-*`.

use std::str::FromStr;

use crate::names::printable;

/// All its parts must hold. Letter case does not matter, and `*` stands for any text.
#[derive(Debug)]
pub(super) struct Condition(Vec<Test>);

#[derive(Debug)]
enum Test {
    /// A field alone: it is there, and is not false or zero.
    Set(String),
    Is(String, String),
    IsNot(String, String),
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Condition, String> {
        let test = |part: &str| {
            let (field, pattern) =
                part.split_once('=').map_or((part, None), |(field, value)| (field, Some(value.trim())));
            let (name, lower) = (field.trim_end_matches('!').trim().to_owned(), str::to_ascii_lowercase);
            match pattern {
                _ if name.is_empty() || name.contains(char::is_whitespace) => None,
                None => Some(Test::Set(name)),
                Some("") => None,
                Some(pattern) if field.ends_with('!') => Some(Test::IsNot(name, lower(pattern))),
                Some(pattern) => Some(Test::Is(name, lower(pattern))),
            }
        };
        let expected = "a field, `field = value` or `field != value`, joined by &";
        let tests = text.split('&').map(test).collect::<Option<_>>();
        tests.map(Condition).ok_or_else(|| format!("expected {expected}, not `{}`", printable(text)))
    }
}

impl Condition {
    pub(super) fn holds(&self, field: impl Fn(&str) -> Option<String>) -> bool {
        let value = |name| field(name).map(|value| value.to_ascii_lowercase());
        self.0.iter().all(|test| match test {
            Test::Set(name) => {
                value(name).is_some_and(|value| !["false", "no", "0"].contains(&value.as_str()))
            }
            Test::Is(name, pattern) => value(name).is_some_and(|value| matches(pattern, &value)),
            Test::IsNot(name, pattern) => !value(name).is_some_and(|value| matches(pattern, &value)),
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
