//! Fills in templates, which are JSON with `$names` in it.
//!
//! A name is replaced by its value's text, so `$last` gives a number and `"$last"` a string. A time is in milliseconds,
//! unless `.s`, `.us`, `.ns` or `.iso` follows its name. A choice may be followed by the venue's words for it, as in
//! `$side(BUY|SELL)`.

use serde_json::Value;

use crate::json::rounded;
use crate::time::iso;

/// The value of a name in a template.
#[derive(Debug)]
pub(crate) enum Fact {
    Text(String),
    Amount(f64),
    Count(u64),
    TimeMs(u64),
    /// A position among some words, and the words to use if the template gives none.
    Choice(usize, &'static [&'static str]),
    Json(Value),
}

impl Fact {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub(crate) fn flag(is_set: bool) -> Self {
        Self::Choice(usize::from(!is_set), &["true", "false"])
    }

    /// Returns the fact's text, and what is left of `rest` after the unit or the words at its start.
    fn written(self, rest: &str) -> (String, &str) {
        match self {
            Self::Text(text) => {
                let quoted = Value::from(text).to_string();
                (quoted[1..quoted.len() - 1].to_owned(), rest)
            }
            Self::Amount(amount) => (rounded(amount).to_string(), rest),
            Self::Count(count) => (count.to_string(), rest),
            Self::Json(value) => (value.to_string(), rest),
            Self::TimeMs(ms) => match rest.strip_prefix('.').map(split_name) {
                Some(("s", rest)) => ((ms / 1000).to_string(), rest),
                Some(("us", rest)) => ((u128::from(ms) * 1_000).to_string(), rest),
                Some(("ns", rest)) => ((u128::from(ms) * 1_000_000).to_string(), rest),
                Some(("iso", rest)) => (iso(ms), rest),
                _ => (ms.to_string(), rest),
            },
            Self::Choice(at, usual) => match rest.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
                Some((words, rest)) => (words.split('|').nth(at).unwrap_or_default().to_owned(), rest),
                None => (usual[at].to_owned(), rest),
            },
        }
    }
}

/// Splits off the name at the start of `text`. It does not end in an underscore, so `$coin_USDT` has the name `coin`.
fn split_name(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_lowercase() && c != '_').unwrap_or(text.len());
    text.split_at(text[..end].trim_end_matches('_').len())
}

/// Replaces each name in `template` by what `facts` gives for it.
///
/// # Panics
///
/// If the template has an unknown name or is not JSON. Templates are constants, so no request can cause that.
pub(crate) fn fill(template: &str, facts: impl Fn(&str) -> Option<Fact>) -> Value {
    let (mut filled, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('$') {
        let (name, after) = split_name(after);
        let fact = facts(name).unwrap_or_else(|| panic!("there is no ${name} for {template}"));
        let (text, after) = fact.written(after);
        filled.extend([before, &text]);
        rest = after;
    }
    serde_json::from_str(&(filled + rest)).unwrap_or_else(|error| panic!("{error} in {template}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_fact_is_written_in_the_form_that_the_template_asks_for() {
        let facts = |name: &str| {
            Some(match name {
                "id" => Fact::text("a\"$b"),
                "last_price" => Fact::Amount(0.1 + 0.2),
                "now" => Fact::TimeMs(1_800_000_000_120),
                _ => Fact::flag(false),
            })
        };
        let template = r#"["$id_X",$last_price,"$last_price",$now,$now.s,"$now.iso",$flag,$flag(1|0)]"#;
        let (ms, seconds) = (1_800_000_000_120_u64, 1_800_000_000);
        let expected = json!(["a\"$b_X", 0.3, "0.3", ms, seconds, "2027-01-15T08:00:00.120Z", false, 0]);
        assert_eq!(fill(template, facts), expected);
    }
}
