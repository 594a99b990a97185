//! Reads a request's parameters from its query, form body or JSON body.

use std::str::FromStr;

use serde_json::Value;

use crate::Request;
use crate::json::unquoted;

/// The parameter name given to a body that is a JSON array rather than an object.
pub(crate) const BARE_LIST: &str = "[]";

#[derive(Clone, Debug, Default)]
pub(crate) struct Params(Vec<(String, String)>);

impl Params {
    /// Reads the query and the form body. The query wins if both have a name, and the body of a GET is ignored.
    pub(crate) fn of(request: &Request) -> Self {
        let query = request.uri().query().unwrap_or_default().as_bytes();
        let body = if request.method() == http::Method::GET { &[] } else { request.body().as_slice() };
        Self([query, body].into_iter().flat_map(|form| form_urlencoded::parse(form).into_owned()).collect())
    }

    /// Reads the query of a GET, or the JSON body of any other request.
    pub(crate) fn of_json(request: &Request) -> Self {
        if request.method() == http::Method::GET {
            return Self::of(request);
        }
        match serde_json::from_slice(request.body()).unwrap_or_default() {
            list @ Value::Array(_) => Self(vec![(BARE_LIST.to_owned(), list.to_string())]),
            object => Self::of_object(&object),
        }
    }

    /// Reads the query, and the body whether it is JSON or a form. The query wins if both have a name.
    pub(crate) fn of_any(request: &Request) -> Self {
        let body = match serde_json::from_slice(request.body()) {
            Ok(list @ Value::Array(_)) => Self(vec![(BARE_LIST.to_owned(), list.to_string())]),
            Ok(object @ Value::Object(_)) => Self::of_object(&object),
            _ => return Self::of(request),
        };
        body.after(form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes()).into_owned())
    }

    /// Adds parameters that win over those of the same name.
    pub(crate) fn after(self, first: impl IntoIterator<Item = (String, String)>) -> Self {
        Self(first.into_iter().chain(self.0).collect())
    }

    /// Reads the fields of a parameter that is a JSON object. There are none if it is anything else.
    pub(crate) fn object(&self, name: &str) -> Self {
        Self::of_object(&self.get(name).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default())
    }

    /// Returns the value at a dotted path through parameters that are JSON objects.
    pub(crate) fn nested(&self, path: &str) -> Option<String> {
        match path.split_once('.') {
            Some((name, rest)) => self.object(name).nested(rest),
            None => self.get(path).map(str::to_owned),
        }
    }

    /// Reads the fields of a JSON object, such as one item of a batch.
    pub(crate) fn of_object(item: &Value) -> Self {
        let fields = item.as_object().into_iter().flatten();
        Self(fields.map(|(name, value)| (name.clone(), unquoted(value))).collect())
    }

    /// Returns a parameter's value. An empty value counts as absent.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.0.iter().find(|(key, _)| key == name)?;
        (!value.is_empty()).then_some(value)
    }

    /// Returns every value of a parameter that may be repeated.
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
