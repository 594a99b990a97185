//! Simulates Bitget's v2 (classic) and v3 (unified) APIs, following its documentation. `docs/venues/bitget.md` lists what
//! is assumed where that is silent.

mod errors;
mod market_data;
mod order_events;
mod orders;
mod routes;
mod sockets;
mod stops;
mod wallet;

use std::time::Duration;

use self::routes::{AccountTier, Api, ROUTES};
use crate::venues::prelude::*;

const BAN: Duration = Duration::from_secs(300);

/// The orders a second that a tier allows to a unified account and to a classic one. `None` keeps each route's own
/// limit.
type Tier = Option<(u32, u32)>;

/// Bitget, as seen from one IP address. A key that starts with `uta` has a unified account, and any other
/// a classic one.
pub type Bitget = Venue<BitgetRules>;

#[derive(Debug, Default)]
pub struct BitgetRules;

impl VenueRules for BitgetRules {
    type Tier = Tier;
    #[rustfmt::skip]
    const TIERS: &[(&str, Tier)] = &[
        ("default", None),
        ("mm1", Some((600, 100))), ("mm2", Some((500, 80))), ("mm3", Some((400, 80))), ("mm4", Some((200, 60))),
        ("mm5", Some((200, 60))),
        ("pro1", Some((200, 60))), ("pro2", Some((200, 80))), ("pro3", Some((400, 100))),
        ("pro4", Some((400, 100))), ("pro5", Some((500, 100))), ("pro6", Some((600, 100))),
    ];
    const STREAM_PROTOCOL: Option<&StreamProtocol> = Some(&sockets::STREAM_PROTOCOL);
    const HAS_BANS: bool = true;
    const REPLY: fn(&Request, u64, CallResult) -> Response = errors::reply;
    const SIGN: fn(Signer<'_>) = sign;

    fn serve(&mut self, venue: &mut VenueState, request: &Request) -> CallResult {
        venue.enforcer.admit_ip(&Limit::window("ip", 6_000, 60_000, venue.enforcer.shape), BAN)?;
        let route = Route::find(ROUTES, "/api", request)?;
        let is_private =
            !["/market/", "/public/", "/margin/currencies"].iter().any(|group| route.path.contains(group));
        let parse_stamp = |stamp: &str| stamp.parse().ok();
        let verify =
            || verify_with_passphrase(request, "access", venue.enforcer.now_ms, parse_stamp, signature);
        let key = is_private.then(verify).transpose()?;
        let (tier, params) = (Self::tier(venue), Params::of_json(request));
        let mut call = venue.call(request, &params, key, ())?;

        let limit = endpoint_limit(&call, route, tier);
        let admitted = call.enforcer.take(&limit, 1.0);
        let room = call.enforcer.meter(&limit).room();
        call.enforcer.report("x-mbx-used-remain-limit", room);
        admitted?;
        if key.is_some_and(|key| key.starts_with("uta") != (Api::of(call.path) == Api::Unified)) {
            return Err(CallError::WrongAccountKind);
        }
        (route.handler)(&mut call)
    }
}

fn sign(mut signer: Signer<'_>) {
    let stamp = signer.stamp_ms(SIGNATURE_LIFE_MS).to_string();
    signer.header("access-key", signer.key);
    signer.header("access-passphrase", "any");
    signer.header("access-sign", signature(signer.request, &stamp));
    signer.header("access-timestamp", stamp);
}

fn endpoint_limit(call: &Call<'_>, route: &Route<AccountTier>, tier: Tier) -> Limit {
    let shape = call.enforcer.shape;
    let (group, size, shape) = match (route.scope.and(tier), Api::of(call.path)) {
        (Some((unified, _)), Api::Unified) => match market_data::segment(call, call.params) {
            Ok(Some(Segment::Spot)) => ("spot", unified, Shape::Sliding),
            Ok(_) => ("futures", unified, Shape::Sliding),
            Err(_) => ("", route.limit, shape),
        },
        (Some((_, classic)), _) => ("", classic, shape),
        (None, _) => ("", route.limit, shape),
    };
    Limit::window(route.limit_name(call, group), size, 1_000, shape)
}

fn signature(request: &Request, stamp: &str) -> String {
    let mut head = format!("{stamp}{}{}", request.method(), request.uri().path());
    // The query is signed as it was before URL encoding.
    let query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    for (index, (name, value)) in query.enumerate() {
        head.extend([if index == 0 { "?" } else { "&" }, &name, "=", &value]);
    }
    hmac_sha256_base64(&[head.as_bytes(), request.body()])
}
