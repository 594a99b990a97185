//! Spellings that every venue's replies use.

use serde_json::Value;

/// Two JSON objects as one.
pub(crate) fn merged(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
    object
}

/// Most venues send numbers as strings.
pub(crate) fn decimal(amount: f64) -> String {
    format!("{amount:.8}")
}
