//! Splits a request's path, `/VENUE@BOT/<the venue's own path>`, into its parts. `@BOT` is optional. A request that
//! came through the HTTPS proxy has no such path, and is given its address as an extension.

use std::borrow::Cow;
use std::sync::Arc;

use http::request::Parts;
use http::{StatusCode, Uri};
use percent_encoding::percent_decode_str;
use tidegate::embed::StreamEndpoint;

use super::refusal::Refusal;

const LONGEST_TARGET: usize = 16 << 10;

#[derive(Debug)]
pub(crate) struct Address<'a> {
    pub(crate) venue: Cow<'a, str>,
    pub(crate) bot: Option<Cow<'a, str>>,
    /// The rest of the path and the query, untouched.
    pub(crate) target: Cow<'a, str>,
}

#[derive(Clone, Debug)]
pub(crate) struct ProxiedAddress {
    pub(crate) bot: Option<Arc<str>>,
    pub(crate) target: String,
    /// The socket, if the request is a WebSocket's handshake.
    pub(crate) endpoint: Option<StreamEndpoint>,
}

impl Address<'_> {
    /// The bot and the target of a request whose venue has been found.
    pub(crate) fn of(request: &Parts) -> Address<'_> {
        match request.extensions.get::<ProxiedAddress>() {
            Some(ProxiedAddress { bot, target, .. }) => {
                Address { venue: "".into(), bot: bot.as_deref().map(Cow::from), target: target.into() }
            }
            None => Address::parse(&request.uri),
        }
    }

    pub(crate) fn parse(uri: &Uri) -> Address<'_> {
        let whole = uri.path_and_query().map_or("", |target| target.as_str());
        let whole = whole.strip_prefix('/').unwrap_or(whole);
        let (first, rest) = whole.split_at(whole.find(['/', '?']).unwrap_or(whole.len()));
        // Some clients send the @ as %40.
        let encoded = first.contains('%').then(|| first.split_once("%40")).flatten();
        let at = first.split_once('@').into_iter().chain(encoded);
        let (venue, bot) = at.min_by_key(|(venue, _)| venue.len()).unzip();
        let decode = |text| percent_decode_str(text).decode_utf8_lossy();
        let target = if rest.starts_with('/') { rest.into() } else { format!("/{rest}").into() };
        Address { venue: decode(venue.unwrap_or(first)), bot: bot.map(decode), target }
    }

    pub(crate) fn check_length(&self) -> Result<(), Refusal> {
        let too_long =
            || Refusal::invalid(StatusCode::URI_TOO_LONG, "too_large", "its target is longer than 16 KiB");
        if self.target.len() > LONGEST_TARGET { Err(too_long()) } else { Ok(()) }
    }
}
