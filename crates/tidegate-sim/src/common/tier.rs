//! Tiers by name.

use std::fmt;

/// The venue has no tier of that name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownTier {
    name: String,
    choices: Vec<&'static str>,
}

impl fmt::Display for UnknownTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "there is no tier {}; choose from {}", self.name, self.choices.join(", "))
    }
}

impl std::error::Error for UnknownTier {}

pub(crate) fn find<T: Copy>(tiers: &[(&'static str, T)], name: &str) -> Result<T, UnknownTier> {
    let found = tiers.iter().find(|(tier, _)| tier.eq_ignore_ascii_case(name));
    found.map(|(_, figures)| *figures).ok_or_else(|| UnknownTier {
        name: name.to_owned(),
        choices: tiers.iter().map(|(tier, _)| *tier).collect(),
    })
}
