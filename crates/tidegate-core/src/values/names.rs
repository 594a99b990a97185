//! Helpers for text that people write and read: comparing names loosely, suggesting a fix for a typo, making untrusted
//! text safe to print, and giving enums their names.

/// Normalises a name: lower case, single spaces, and `_` for `-`.
pub(crate) fn fold(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase().replace('-', "_")
}

/// Decodes a file as editors save it: UTF-8, or UTF-16 with a byte order mark, and any line ending. A letter in any
/// other encoding becomes U+FFFD, since guessing the encoding could silently change a name.
pub fn text_of(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}

/// Whether two names are equal after [`fold`]. Loading a venue calls this very often, so it avoids allocating if it
/// can.
pub(crate) fn same(left: &str, right: &str) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && *byte != b'-';
    match left.bytes().zip(right.bytes()).find(|(a, b)| !a.eq_ignore_ascii_case(b)) {
        None if left.len() == right.len() => true,
        Some((a, b)) if is_plain(&a) && is_plain(&b) => false,
        _ => fold(left) == fold(right),
    }
}

/// The choice that `given` is most likely a typo for, if any is close enough.
pub(crate) fn nearest<'a>(given: &str, choices: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    // The edit distance takes time and memory in proportion to the product of the two lengths.
    const LONGEST: usize = 100;
    let rated = (choices.filter(|choice| given.len().max(choice.len()) <= LONGEST))
        .map(|choice| (choice, strsim::normalized_damerau_levenshtein(&fold(given), &fold(choice))));
    rated
        .filter(|(_, similarity)| *similarity >= 0.6)
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(choice, _)| choice)
}

/// A hint for the error message when `given` is none of `choices`.
pub(crate) fn suggest<'a>(given: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    let choices: Vec<&str> = choices.into_iter().collect();
    match nearest(given, choices.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if choices.is_empty() => "none is defined".to_owned(),
        None => format!("the choices are {}", choices.join(", ")),
    }
}

/// Whether a character could start a line or turn the direction of the text, and so pass a name off as Tidegate's words.
pub fn is_layout_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Shortens untrusted text and escapes its control characters, so that it can go into a message.
pub fn printable(text: &str) -> String {
    const LONGEST: usize = 120;
    if text.len() <= LONGEST && text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return text.to_owned();
    }
    let mut shown = String::new();
    for c in text.chars().take(LONGEST) {
        if c.is_control() { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    if text.chars().nth(LONGEST).is_some() {
        shown.push('…');
    }
    shown
}

/// The text as one argument for a POSIX shell, with quotes only if it needs them.
pub fn shell_word(text: &str) -> String {
    let is_word = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@".contains(c));
    if is_word { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Implements `as_str`, `Display` and `FromStr` for a plain enum, with the names that files, headers and JSON use.
macro_rules! named {
    ($visibility:vis $type:ident, $noun:literal, { $($variant:ident => $name:literal),* $(,)? }) => {
        impl $type {
            /// The name used in files, headers and JSON.
            $visibility fn as_str(self) -> &'static str {
                match self { $($type::$variant => $name),* }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::values::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $(if $crate::values::names::same(text, $name) { return Ok($type::$variant); })*
                let (shown, hint) = ($crate::values::names::printable(text), $crate::values::names::suggest(text, [$($name),*]));
                Err($crate::values::Error::invalid(format!("`{shown}` is not a {}; {hint}", $noun)))
            }
        }
    };
}
pub(crate) use named;

/// Implements serde's traits for types through their `Display` and `FromStr`.
macro_rules! stored_by_name {
    ($($type:ident),*) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}
pub(crate) use stored_by_name;
