//! `/VENUE@BOT/<the venue's own path>`.

use http::{StatusCode, Uri};
use percent_encoding::percent_decode_str;

use crate::answer::Refusal;

const LONGEST_TARGET: usize = 16 << 10;

#[derive(Debug)]
pub(crate) struct Address {
    pub(crate) venue: String,
    pub(crate) bot: Option<String>,
    /// The rest of the path and the query, untouched.
    pub(crate) target: String,
}

impl Address {
    pub(crate) fn parse(uri: &Uri) -> Address {
        let whole = uri.path_and_query().map_or("", |target| target.as_str());
        let whole = whole.strip_prefix('/').unwrap_or(whole);
        let (first, rest) = whole.split_at(whole.find(['/', '?']).unwrap_or(whole.len()));
        // Some clients send the @ as %40.
        let first = percent_decode_str(first).decode_utf8_lossy();
        let (venue, bot) =
            first.split_once('@').map_or((&*first, None), |(venue, bot)| (venue, Some(bot.to_owned())));
        let slash = if rest.starts_with('/') { "" } else { "/" };
        Address { venue: venue.to_owned(), bot, target: format!("{slash}{rest}") }
    }

    pub(crate) fn check_length(&self) -> Result<(), Refusal> {
        let too_long =
            || Refusal::invalid(StatusCode::URI_TOO_LONG, "too_large", "its target is longer than 16 KiB");
        if self.target.len() > LONGEST_TARGET { Err(too_long()) } else { Ok(()) }
    }
}
