//! Reads the cases that [`rule`](crate::spec::expr) describes.

use std::cmp::Ordering;

use super::{Cases, CostRule, Operator, Sum, Test};
use crate::spec::document::Node;
use crate::values::call::Priority;
use crate::values::error::Error;
use crate::values::names::{printable, suggest};
use crate::values::units::Units;

/// Also bounds how deep a case can nest.
const LONGEST_CASE: usize = 300;
pub(crate) const AND: &str = " and ";

pub(crate) fn cost_rule(node: &Node) -> Result<CostRule, Error> {
    cases(node, |text| match text {
        _ if text.eq_ignore_ascii_case("none") => Ok(None),
        // As a field's name, these would count as zero.
        "NaN" | "nan" | "inf" => Err("expected a finite number".to_owned()),
        _ => Scanner(text).whole(Scanner::sum).map(Some),
    })
}

pub(crate) fn priority_rule(node: &Node) -> Result<Cases<Priority>, Error> {
    cases(node, |text| text.parse().map_err(|error: Error| error.to_string()))
}

/// `true`, `false`, or the tests under which it is true.
pub(crate) fn flag_rule(node: &Node) -> Result<Cases<bool>, Error> {
    if let Ok(flag) = node.flag() {
        return Ok(Cases::always(flag));
    }
    let tested = |item| Ok((tests(checked_text(item)?).map_err(|problem| item.error(problem))?, true));
    Ok(Cases { tested: node.items().iter().map(tested).collect::<Result<_, Error>>()?, otherwise: false })
}

fn checked_text(item: &Node) -> Result<&str, Error> {
    let too_long = || item.error(format!("a case may have {LONGEST_CASE} characters at most; split it"));
    Some(item.text()?).filter(|text| text.len() <= LONGEST_CASE).ok_or_else(too_long)
}

fn tests(text: &str) -> Result<Vec<Test>, String> {
    text.split(AND).map(|test| Scanner(test).whole(Scanner::test)).collect()
}

fn cases<T>(node: &Node, result: impl Fn(&str) -> Result<T, String>) -> Result<Cases<T>, Error> {
    let mut tested = Vec::new();
    let mut items = node.items().iter().peekable();
    while let Some(item) = items.next() {
        let text = checked_text(item)?;
        let wrong = |problem: String| item.error(problem);
        match (text.split_once("=>"), items.peek()) {
            (None, None) => return Ok(Cases { tested, otherwise: result(text).map_err(wrong)? }),
            (None, Some(_)) => {
                return Err(item.error("a case with no `=>` always applies, so it must come last"));
            }
            (Some((test, outcome)), _) => {
                tested.push((tests(test).map_err(wrong)?, result(outcome.trim()).map_err(wrong)?));
            }
        }
    }
    Err(node.error("end the list with a case for every other call, such as `[\"limit <= 100 => 5\", 25]`"))
}

/// Reads `a | b`. A second test that is joined on in some other way must not pass for part of a value.
pub(crate) fn words(text: &str) -> Option<Vec<String>> {
    let is_word =
        |word: &str| !word.is_empty() && !word.contains(|c: char| c.is_whitespace() || "&=\"'".contains(c));
    text.split('|').map(str::trim).map(|word| is_word(word).then(|| word.to_owned())).collect()
}

/// What is left to read.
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

    fn test(&mut self) -> Result<Test, String> {
        let left = self.sum()?;
        for (token, order) in [("<", Ordering::Less), (">", Ordering::Greater)] {
            if self.eat(token) {
                return Ok(Test::Compare { left, order, or_equal: self.eat("="), right: self.sum()? });
            }
        }
        let wanted = !self.eat("!=");
        let is_match = !wanted || self.eat("==") || self.eat("=");
        match left {
            Sum::Field(field) if is_match => {
                let words = words(self.0)
                    .ok_or_else(|| self.expected("values such as `a | b`, then `and` or `=>`"))?;
                self.0 = "";
                Ok(Test::OneOf { field, words, wanted })
            }
            Sum::Field(field) => Ok(Test::Present(field)),
            left if is_match && wanted => {
                Ok(Test::Compare { left, order: Ordering::Equal, or_equal: true, right: self.sum()? })
            }
            _ => Err(self.expected("<, <=, =, >= or >")),
        }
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
            "floor" => return Ok(Sum::Floor(Box::new(self.sum()?))),
            "ceil" => return Ok(Sum::Ceil(Box::new(self.sum()?))),
            "min" => Operator::Min,
            "max" => Operator::Max,
            _ => {
                let hint = suggest(function, ["count", "min", "max", "floor", "ceil"]);
                return Err(format!("`{function}` is not a function; {hint}"));
            }
        };
        let left = self.sum()?;
        self.expect(",")?;
        Ok(Sum::Join(operator, Box::new((left, self.sum()?))))
    }
}
