//! A call's parameters, from its query and its form body.

use std::str::FromStr;

use serde_json::Value;

use crate::Request;
use crate::json::unquoted;

/// The name under which a body that is a bare JSON list is found.
pub(crate) const BARE_LIST: &str = "[]";

#[derive(Debug, Default)]
pub(crate) struct Params(Vec<(String, String)>);

impl Params {
    /// The query wins a clash with the body, and a GET has no body.
    pub(crate) fn of(request: &Request) -> Self {
        let query = request.uri().query().unwrap_or_default().as_bytes();
        let body = if request.method() == http::Method::GET { &[] } else { request.body().as_slice() };
        Self([query, body].into_iter().flat_map(|form| form_urlencoded::parse(form).into_owned()).collect())
    }

    /// The query of a GET, and otherwise the fields of a JSON body.
    pub(crate) fn of_json(request: &Request) -> Self {
        if request.method() == http::Method::GET {
            return Self::of(request);
        }
        match serde_json::from_slice(request.body()).unwrap_or_default() {
            list @ Value::Array(_) => Self(vec![(BARE_LIST.to_owned(), list.to_string())]),
            object => Self::of_object(&object),
        }
    }

    /// The fields of one item of a JSON batch.
    pub(crate) fn of_object(item: &Value) -> Self {
        let fields = item.as_object().into_iter().flatten();
        Self(fields.map(|(name, value)| (name.clone(), unquoted(value))).collect())
    }

    /// An empty value counts as absent.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.0.iter().find(|(key, _)| key == name)?;
        (!value.is_empty()).then_some(value)
    }

    /// Every value of a parameter that may be repeated.
    pub(crate) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(crate) fn parsed<T: FromStr>(&self, name: &str) -> Option<T> {
        self.get(name)?.parse().ok()
    }

    pub(crate) fn is_true(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub(crate) fn json_list(&self, name: &str) -> Option<Vec<Value>> {
        serde_json::from_str(self.get(name)?).ok()
    }
}
