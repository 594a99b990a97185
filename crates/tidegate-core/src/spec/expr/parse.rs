//! Parses the conditions, cases and sums of the [expression language](super).

use std::cmp::Ordering;
use std::str::FromStr;

use super::{Cases, Condition, CostRule, Operator, Sum, Test};
use crate::spec::document::Node;
use crate::values::names::{printable, suggest};
use crate::values::{Error, Priority, Units};

/// The longest case or comparison. This also limits how deeply the parser can recurse.
const LONGEST_CASE: usize = 300;

pub(crate) fn cost_rule(node: &Node) -> Result<CostRule, Error> {
    cases(node, |text| match text {
        _ if text.eq_ignore_ascii_case("none") => Ok(None),
        // These words would otherwise be read as the names of missing fields, and so cost nothing.
        "NaN" | "nan" | "inf" => Err("expected a finite number".to_owned()),
        _ => Scanner(text).whole(Scanner::sum).map(Some),
    })
}

pub(crate) fn priority_rule(node: &Node) -> Result<Cases<Priority>, Error> {
    cases(node, |text| text.parse().map_err(|error: Error| error.to_string()))
}

/// Reads `true`, `false`, or a list of conditions of which any makes the result true.
pub(crate) fn flag_rule(node: &Node) -> Result<Cases<bool>, Error> {
    if let Ok(flag) = node.flag() {
        return Ok(Cases::always(flag));
    }
    let tested = |item| Ok((request_condition(checked_text(item)?, item)?, true));
    Ok(Cases { tested: node.items().iter().map(tested).collect::<Result<_, Error>>()?, otherwise: false })
}

fn checked_text(item: &Node) -> Result<&str, Error> {
    let too_long = || item.error(format!("a case may have {LONGEST_CASE} characters at most; split it"));
    Some(item.text()?).filter(|text| text.len() <= LONGEST_CASE).ok_or_else(too_long)
}

/// Frontends pass on only the headers that identify and date a call, so a test of any other would never hold.
fn request_condition(text: &str, item: &Node) -> Result<Condition, Error> {
    if text.contains("header:") {
        return Err(item.error("a case cannot test a header"));
    }
    text.parse().map_err(|problem| item.error(problem))
}

fn cases<T>(node: &Node, result: impl Fn(&str) -> Result<T, String>) -> Result<Cases<T>, Error> {
    let mut tested = Vec::new();
    let mut items = node.items().iter().peekable();
    while let Some(item) = items.next() {
        let text = checked_text(item)?;
        let result = |text: &str| result(text.trim()).map_err(|problem| item.error(problem));
        match (text.split_once("=>"), items.peek()) {
            (None, None) => return Ok(Cases { tested, otherwise: result(text)? }),
            (None, _) => return Err(item.error("a case with no `=>` always applies, so it must come last")),
            (Some((test, outcome)), _) => tested.push((request_condition(test, item)?, result(outcome)?)),
        }
    }
    Err(node.error("end the list with a case for every other call, such as `[\"limit <= 100 => 5\", 25]`"))
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Condition, String> {
        let tests = text.split(" and ").flat_map(|part| part.split('&')).map(test);
        Ok(Condition(tests.collect::<Result<_, _>>()?))
    }
}

fn test(text: &str) -> Result<Test, String> {
    let (left, rest) = text.split_at(text.find(['<', '>', '=', '!']).unwrap_or(text.len()));
    let operator = ["!=", "==", "="].into_iter().find(|operator| rest.starts_with(operator));
    let malformed = || {
        let expected = "a field, `field = a | b`, `field != a` or a comparison, joined by `and`";
        format!("expected {expected}, not `{}`", printable(text.trim()))
    };
    match (word(left).filter(|field| !field.contains('(')), operator) {
        (Some(field), None) if rest.is_empty() => Ok(Test::Set(field)),
        (Some(field), Some(operator)) => {
            let patterns: Option<_> =
                rest[operator.len()..].to_ascii_lowercase().split('|').map(word).collect();
            Ok(Test::OneOf { field, patterns: patterns.ok_or_else(malformed)?, wanted: operator != "!=" })
        }
        _ if rest.is_empty() || text.len() > LONGEST_CASE => Err(malformed()),
        _ => Scanner(text).whole(Scanner::comparison),
    }
}

/// A field or a value. It has no spaces, so that a test joined on by `or` or a comma is an error, and not part of it.
fn word(text: &str) -> Option<String> {
    let text = text.trim();
    let is_word = !text.is_empty() && !text.contains(|c: char| c.is_whitespace() || "|=\"'".contains(c));
    is_word.then(|| text.to_owned())
}

/// A recursive-descent parser for sums. It holds the text that is left to read.
struct Scanner<'a>(&'a str);

impl<'a> Scanner<'a> {
    fn whole<T>(mut self, read: fn(&mut Self) -> Result<T, String>) -> Result<T, String> {
        let value = read(&mut self)?;
        if self.0.trim().is_empty() { Ok(value) } else { Err(self.expected("an operator or the end")) }
    }

    fn expected(&self, wanted: &str) -> String {
        match self.0.trim() {
            "" => format!("expected {wanted} at the end"),
            rest => format!("expected {wanted} at `{}`", printable(rest)),
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn word(&mut self) -> Result<&'a str, String> {
        let text = self.0.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '.').unwrap_or(text.len());
        if end == 0 {
            return Err(self.expected("a number (not negative) or a field"));
        }
        self.0 = &text[end..];
        Ok(&text[..end])
    }

    fn comparison(&mut self) -> Result<Test, String> {
        let left = self.sum()?;
        for (token, order) in [("<", Ordering::Less), (">", Ordering::Greater), ("=", Ordering::Equal)] {
            if self.eat(token) {
                return Ok(Test::Compare { left, order, or_equal: self.eat("="), right: self.sum()? });
            }
        }
        Err(self.expected("<, <=, =, >= or >"))
    }

    fn sum(&mut self) -> Result<Sum, String> {
        self.chain([("+", Operator::Plus), ("-", Operator::Minus)], Scanner::product)
    }

    fn product(&mut self) -> Result<Sum, String> {
        self.chain([("*", Operator::Times), ("/", Operator::Over)], Scanner::atom)
    }

    fn chain(
        &mut self,
        operators: [(&str, Operator); 2],
        part: fn(&mut Self) -> Result<Sum, String>,
    ) -> Result<Sum, String> {
        let mut left = part(self)?;
        while let Some((_, operator)) = operators.iter().find(|(token, _)| self.eat(token)) {
            left = Sum::Join(*operator, Box::new((left, part(self)?)));
        }
        Ok(left)
    }

    fn atom(&mut self) -> Result<Sum, String> {
        let inner = if self.eat("(") {
            self.sum()?
        } else {
            let word = self.word()?;
            if word.starts_with(|c: char| c.is_ascii_digit()) {
                return Units::parse(word)
                    .map(Sum::Number)
                    .ok_or_else(|| format!("`{word}` is not a number"));
            }
            if !self.eat("(") {
                return Ok(Sum::Field(word.to_owned()));
            }
            self.arguments(word)?
        };
        self.expect(")").map(|()| inner)
    }

    fn arguments(&mut self, function: &str) -> Result<Sum, String> {
        let operator = match function.to_ascii_lowercase().as_str() {
            "count" => return Ok(Sum::Count(self.word()?.to_owned())),
            "millis" => return Ok(Sum::Millis(self.word()?.to_owned())),
            "floor" => return Ok(Sum::Floor(Box::new(self.sum()?))),
            "ceil" => return Ok(Sum::Ceil(Box::new(self.sum()?))),
            "min" => Operator::Min,
            "max" => Operator::Max,
            _ => {
                let hint = suggest(function, ["count", "millis", "min", "max", "floor", "ceil"]);
                return Err(format!("`{function}` is not a function; {hint}"));
            }
        };
        let left = self.sum()?;
        self.expect(",")?;
        Ok(Sum::Join(operator, Box::new((left, self.sum()?))))
    }
}
