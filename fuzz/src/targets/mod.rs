//! What is fuzzed, and what must hold for any input. The library's tests run these too, so that they cannot rot.

mod calls;
mod conditions;
mod files;
mod history;
mod identities;
mod journal;
mod learned;
mod ledger;
mod notify;
mod replies;
mod rig;
mod streams;

pub(crate) struct Target {
    pub(crate) name: &'static str,
    /// Panics if a promise is broken. Returns whether the input was accepted, as every seed must be.
    pub(crate) run: fn(&[u8]) -> bool,
    pub(crate) seeds: fn() -> Vec<Vec<u8>>,
}

pub(crate) const ALL: &[Target] = &[
    files::CONFIG,
    files::VENUE_FILE,
    conditions::TARGET,
    notify::TARGET,
    calls::TARGET,
    identities::TARGET,
    replies::HEADERS,
    replies::BODIES,
    replies::COMPRESSED,
    learned::TARGET,
    streams::TARGET,
    ledger::TARGET,
    history::TARGET,
    journal::RECORDS,
    journal::JSON_FILE,
];

/// Stands for a key, a signature or a password.
pub(crate) const SECRET: &str = "Zq7kV2xWp9Lm4Rt8Yb3Nc6Hd";

/// A fuzzer can learn the secret from comparisons, and an input that has it may fairly be quoted.
#[track_caller]
pub(crate) fn assert_discreet(shown: &str, input: &[u8]) {
    assert!(!shown.contains(SECRET) || text(input).contains(SECRET), "a secret is shown in: {shown}");
}

pub(crate) fn text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

pub(crate) fn seeds_of(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().to_vec()).collect()
}

/// The input's first lines, and then all the rest.
pub(crate) fn lines<const COUNT: usize>(input: &[u8]) -> [&[u8]; COUNT] {
    let mut parts = input.splitn(COUNT, |byte| *byte == b'\n');
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}
