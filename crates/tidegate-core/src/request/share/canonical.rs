//! Writes a request in a form that is equal for requests that must get the same reply.

use serde_json::Value as Json;

use crate::values::split_target;

/// The target and the body. Each of `fields` is given its new value, or is left out if it has none.
pub(super) fn request(target: &str, body: &[u8], fields: &[(&str, Option<String>)]) -> Vec<u8> {
    let (path, query) = split_target(target);
    let mut text = path.to_owned();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let name = pair.split_once('=').map_or(pair, |(name, _)| name);
        match fields.iter().find(|(field, _)| *field == name) {
            Some((_, Some(value))) => text.extend(["\n", name, " ", value]),
            Some((_, None)) => {}
            None => text.extend(["\n", pair]),
        }
    }
    let Some(mut json) = json(body) else { return [text.as_bytes(), b"\n\nbytes ", body].concat() };
    for (name, value) in fields {
        match value {
            Some(value) if let Some(given) = field(&mut json, name) => {
                // A venue that wants a number may reject the same digits in a string.
                *given = serde_json::json!([value, given.is_string()]);
            }
            Some(_) => {}
            None => remove(&mut json, name),
        }
    }
    json.sort_all_objects();
    format!("{text}\n\njson {json}").into_bytes()
}

/// `None` if the body is not JSON, or if parsing shortens it, as it does with a repeated key or a very long number.
pub(super) fn json(body: &[u8]) -> Option<Json> {
    let json: Json = serde_json::from_slice(body).ok()?;
    let printed = |text: &[u8]| text.iter().filter(|byte| !byte.is_ascii_whitespace()).count();
    (printed(json.to_string().as_bytes()) == printed(body)).then_some(json)
}

pub(super) fn field<'a>(json: &'a mut Json, path: &str) -> Option<&'a mut Json> {
    path.split('.').try_fold(json, |parent, name| parent.get_mut(name))
}

fn remove(json: &mut Json, path: &str) {
    let (parent, name) = match path.rsplit_once('.') {
        Some((parent, name)) => (field(json, parent), name),
        None => (Some(json), path),
    };
    if let Some(Json::Object(fields)) = parent {
        fields.remove(name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_key_order_spacing_and_ignored_fields_make_no_difference() {
        let of = |body: &str| request("/info", body.as_bytes(), &[("req.id", None)]);
        let usual = of(r#"{"a":"x y","req":{"b":1}}"#);
        assert_eq!(of(r#"{ "req": {"id": 7, "b": 1}, "a": "x y" }"#), usual);
        for other in [
            r#"{"a":"xy","req":{"b":1}}"#,
            r#"{"a":"x y","req":{"b":"1"}}"#,
            r#"{"a":"z","a":"x y","req":{"b":1}}"#,
            r#"{"a":"x y","id":7,"req":{"b":1}}"#,
        ] {
            assert_ne!(of(other), usual, "{other}");
        }
    }
}
