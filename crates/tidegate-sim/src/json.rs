//! Holds small helpers for reading and writing the venues' JSON.

use serde_json::{Value, json};

/// Returns `object` with the fields of `more` added.
pub(crate) fn merged(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
    object
}

/// Formats an amount with eight decimals. Most venues send numbers as strings.
pub(crate) fn decimal(amount: f64) -> String {
    format!("{amount:.8}")
}

/// Returns the items of a JSON array, or none for any other value.
pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Returns the content of a JSON string, or an empty string for any other value.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns the content of a JSON string, or any other value as JSON text.
pub(crate) fn unquoted(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Rounds to eight decimals, which removes the noise of binary arithmetic. A position that was bought in
/// parts and sold whole is then exactly zero. Adding zero turns a negative zero into a plain one.
pub(crate) fn rounded(amount: f64) -> f64 {
    (amount * 1e8).round() / 1e8 + 0.0
}

/// Returns `response` with the field `name` of `request`, such as its id, if the request has that field.
pub(crate) fn echoing(response: Value, request: &Value, name: &str) -> Value {
    merged(response, request.get(name).map(|value| json!({ name: value })).unwrap_or_default())
}
