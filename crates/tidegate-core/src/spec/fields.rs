//! Looks up fields in a request's parameters or in a reply's JSON.
//!
//! A field is a dotted path. It goes through lists, item by item, and into text that holds JSON,
//! as `batchOrders.symbol` does. `body` is the whole JSON body, and `*` is every key of an object.

use std::borrow::Cow;
use std::cell::OnceCell;

use http::HeaderMap;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::credentials::parts_of;
use crate::values::{Call, Subject, Units, split_target};

/// How many levels of JSON inside JSON strings are followed. The parser limits the depth of each level, but unlimited
/// levels could overflow the stack.
const MOST_NESTED_STRINGS: u8 = 2;

/// The field that is set if the call names an account.
pub(crate) const HAS_ACCOUNT: &str = "$account";

pub(crate) trait Fields {
    /// Calls `found` with each value at `path`.
    fn visit(&self, path: &str, found: &mut dyn FnMut(&Value));

    /// The first value at `path`, as text. An empty value counts as missing.
    fn text(&self, path: &str) -> Option<String> {
        self.texts(path).into_iter().next()
    }

    /// Every value, with lists flattened.
    fn texts(&self, path: &str) -> Vec<String> {
        let mut texts = Vec::new();
        self.visit(path, &mut |value| match as_list(value) {
            Some(items) => texts.extend(items.iter().filter_map(scalar_text)),
            None => texts.extend(scalar_text(value)),
        });
        texts
    }

    fn has(&self, path: &str) -> bool {
        let mut present = false;
        self.visit(path, &mut |value| present |= !value.is_null() && value.as_str() != Some(""));
        present
    }

    fn number(&self, path: &str) -> Option<Units> {
        Units::parse(&self.text(path)?)
    }

    /// How many items the list at `path` has.
    fn count(&self, path: &str) -> Option<u64> {
        let mut count = None;
        self.visit(path, &mut |value| {
            if let Some(items) = as_list(value) {
                *count.get_or_insert(0) += items.len() as u64;
            }
        });
        count
    }
}

fn as_list(value: &Value) -> Option<Cow<'_, [Value]>> {
    match value {
        Value::Array(items) => Some(Cow::Borrowed(items)),
        Value::String(text) if text.trim_start().starts_with('[') => {
            serde_json::from_str(text).ok().map(Cow::Owned)
        }
        _ => None,
    }
}

pub(crate) fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A string without its quotes, or any other value as JSON. A venue may echo a numeric id as a string.
pub(crate) fn unquoted(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The items of a list, or any other value as the only item.
pub(crate) fn items_of(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

pub(crate) fn fields_of(object: &Value) -> Vec<(String, String)> {
    let fields = object.as_object().into_iter().flatten();
    fields
        .map(|(name, value)| (name.clone(), scalar_text(value).unwrap_or_else(|| value.to_string())))
        .collect()
}

fn walk(value: &Value, path: &str, nesting_left: u8, found: &mut dyn FnMut(&Value)) {
    if path.is_empty() {
        return found(value);
    }
    let (first, rest) = split_path(path);
    let mut descend = |child, path| walk(child, path, nesting_left, found);
    match value {
        Value::Object(fields) if let Some(field) = fields.get(first) => descend(field, rest),
        Value::Object(fields) if first == "*" => {
            for field in fields.values() {
                descend(field, rest);
            }
        }
        Value::Array(items) => match first.parse::<usize>().map(|index| items.get(index)) {
            Ok(Some(item)) => descend(item, rest),
            Ok(None) => {}
            Err(_) => {
                for item in items {
                    descend(item, path);
                }
            }
        },
        Value::String(text) if nesting_left > 0 => {
            if let Ok(inner @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(text) {
                walk(&inner, path, nesting_left - 1, found);
            }
        }
        _ => {}
    }
}

fn split_path(path: &str) -> (&str, &str) {
    path.split_once('.').unwrap_or((path, ""))
}

/// The header that a field reads, and the part of it, which is empty for the whole header.
pub(crate) fn header_of(field: &str) -> Option<(&str, &str)> {
    field.strip_prefix("header:").map(split_path)
}

fn visit_header(text: Option<&str>, part: &str, found: &mut dyn FnMut(&Value)) {
    let value = if part.is_empty() { text.map(Value::from) } else { text.and_then(parts_of) };
    if let Some(value) = value {
        walk(&value, part, MOST_NESTED_STRINGS, found);
    }
}

impl Fields for Value {
    fn visit(&self, path: &str, found: &mut dyn FnMut(&Value)) {
        match split_path(path) {
            ("body", rest) if self.get("body").is_none() => walk(self, rest, MOST_NESTED_STRINGS, found),
            _ => walk(self, path, MOST_NESTED_STRINGS, found),
        }
    }
}

/// A function from a field's name to its text, for fields that are gathered from several places.
impl<F: Fn(&str) -> Option<String>> Fields for F {
    fn visit(&self, path: &str, found: &mut dyn FnMut(&Value)) {
        if let Some(text) = self(path) {
            found(&text.into());
        }
    }
}

/// A request's parameters. A name is looked for in those given with `Call::param`, then the query, the body, the
/// `params` of a JSON-RPC body, the path's segments, and the route's defaults.
pub(crate) struct Params<'a> {
    call: &'a Call,
    defaults: &'a [(String, String)],
    /// The name of the call's route, which gives names to the segments of its path.
    route: &'a str,
    has_account: bool,
    json: OnceCell<Option<Value>>,
}

impl<'a> Params<'a> {
    pub(crate) fn new(call: &'a Call, defaults: &'a [(String, String)]) -> Params<'a> {
        Params { call, defaults, route: "", has_account: false, json: OnceCell::new() }
    }

    pub(crate) fn on_route(self, route: &'a str) -> Params<'a> {
        Params { route, ..self }
    }

    pub(crate) fn with_account(self, has_account: bool) -> Params<'a> {
        Params { has_account, ..self }
    }

    /// The segment of the path that the route's name has as `{name}`.
    pub(crate) fn segment(&self, name: &str) -> Option<Cow<'a, str>> {
        let Subject::Http { target, .. } = &self.call.subject else { return None };
        let pattern = self.route.split('?').next()?.split_once(" /")?.1;
        let segments = |path: &'a str| path.split('/').filter(|segment| !segment.is_empty());
        let is_named =
            |part: &str| part.strip_prefix('{').and_then(|part| part.strip_suffix('}')) == Some(name);
        let at = segments(pattern).position(is_named)?;
        Some(percent_decode_str(segments(split_target(target).0).nth(at)?).decode_utf8_lossy())
    }

    fn rpc_params(&self) -> Option<&Value> {
        self.json().filter(|json| json.get("jsonrpc").is_some())?.get("params")
    }

    pub(crate) fn header(&self, name: &str) -> Option<&'a str> {
        let (_, value) = self.call.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        Some(value.trim())
    }

    fn json(&self) -> Option<&Value> {
        let parse =
            || looks_like_json(&self.call.body).then(|| serde_json::from_slice(&self.call.body).ok())?;
        self.json.get_or_init(parse).as_ref()
    }

    /// Every parameter of the query and the body, as text.
    pub(crate) fn all(&self) -> Vec<(String, String)> {
        let plain = self.pairs().map(|(name, value)| (name.into_owned(), value.into_owned()));
        plain.chain(self.rpc_params().or(self.json()).map(fields_of).unwrap_or_default()).collect()
    }

    fn plain(&self, name: &str) -> Option<Cow<'a, str>> {
        self.pairs().find(|(known, value)| known == name && !value.is_empty()).map(|(_, value)| value)
    }

    fn pairs(&self) -> impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)> + use<'a> {
        let query = match &self.call.subject {
            Subject::Http { target, .. } => split_target(target).1,
            _ => "",
        };
        let form = if looks_like_json(&self.call.body) { &[] } else { &self.call.body[..] };
        let given = self.call.params.iter().map(|(name, value)| (Cow::from(name), Cow::from(value)));
        given.chain(form_urlencoded::parse(query.as_bytes())).chain(form_urlencoded::parse(form))
    }
}

impl Fields for Params<'_> {
    fn visit(&self, path: &str, found: &mut dyn FnMut(&Value)) {
        let (first, rest) = split_path(path);
        if let Some((header, part)) = header_of(path) {
            visit_header(self.header(header), part, found);
        } else if path == HAS_ACCOUNT {
            found(&self.has_account.into());
        } else if let Some(text) = self.plain(first) {
            walk(&text.into(), rest, MOST_NESTED_STRINGS, found);
        } else if let Some(json) =
            self.rpc_params().into_iter().chain(self.json()).find(|json| json.has(path))
        {
            json.visit(path, found);
        } else if let Some(text) = self.segment(path) {
            found(&text.into());
        } else if let Some((_, text)) = self.defaults.iter().find(|(name, _)| name == path) {
            found(&text.as_str().into());
        }
    }
}

/// What the `when` of a reply's rule can test: the body or one item of it, and the reply's headers.
#[derive(Clone, Copy)]
pub(crate) struct ReplyFields<'a> {
    pub(crate) body: &'a Value,
    pub(crate) headers: &'a HeaderMap,
    pub(crate) has_account: bool,
}

impl Fields for ReplyFields<'_> {
    fn visit(&self, path: &str, found: &mut dyn FnMut(&Value)) {
        if let Some((header, part)) = header_of(path) {
            visit_header(self.headers.get(header).and_then(|value| value.to_str().ok()), part, found);
        } else if path == HAS_ACCOUNT {
            found(&self.has_account.into());
        } else {
            self.body.visit(path, found);
        }
    }
}

pub(crate) fn looks_like_json(body: &[u8]) -> bool {
    matches!(body.trim_ascii_start().first(), Some(b'{' | b'['))
}
