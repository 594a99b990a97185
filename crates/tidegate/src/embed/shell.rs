//! Quoting for the commands that Tidegate prints for a user to paste.

/// The text as one argument for a POSIX shell, with quotes only if it needs them.
pub fn shell_word(text: &str) -> String {
    let is_word = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@".contains(c));
    if is_word { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
