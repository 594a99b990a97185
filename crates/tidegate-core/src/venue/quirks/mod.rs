//! What a venue's file cannot say, in one small module for each venue.

pub(crate) mod kraken;
mod okx;

use crate::names::named;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quirks {
    Kraken,
    Okx,
}

named!(pub(crate) Quirks, "venue with quirks", { Kraken => "kraken", Okx => "okx" });

impl Quirks {
    /// The one name under which a venue counts an instrument, however the call spells it.
    pub(super) fn instrument(quirks: Option<Quirks>, name: &str) -> String {
        let name = name.to_uppercase();
        match quirks {
            Some(Quirks::Kraken) => kraken::pair(&name),
            Some(Quirks::Okx) => okx::counted_as(&name).to_owned(),
            None => name,
        }
    }
}
