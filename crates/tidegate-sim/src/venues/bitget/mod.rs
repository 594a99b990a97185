//! Simulates Bitget's v2 (classic) and v3 (unified) APIs, following its documentation. `docs/simulator.md` lists what
//! is assumed where that is silent.

mod errors;
mod market_data;
mod orders;
mod routes;
mod sockets;
mod stops;
mod wallet;

use std::time::Duration;

use self::routes::{Api, Route};
use crate::venues::prelude::*;

const BAN: Duration = Duration::from_secs(300);
const SIGNATURE_LIFE_MS: u64 = 30_000;

/// The orders a second that a tier allows to a unified account and to a classic one. `None` keeps each route's own
/// limit.
type Tier = Option<(u32, u32)>;

#[rustfmt::skip]
const TIERS: [(&str, Tier); 12] = [
    ("default", None),
    ("mm1", Some((600, 100))), ("mm2", Some((500, 80))), ("mm3", Some((400, 80))), ("mm4", Some((200, 60))),
    ("mm5", Some((200, 60))),
    ("pro1", Some((200, 60))), ("pro2", Some((200, 80))), ("pro3", Some((400, 100))),
    ("pro4", Some((400, 100))), ("pro5", Some((500, 100))), ("pro6", Some((600, 100))),
];

/// Bitget, as seen from one IP address. A key that starts with `uta` has a unified account, and any other
/// a classic one.
pub type Bitget = Venue<BitgetRules>;

#[derive(Debug, Default)]
pub struct BitgetRules;

impl VenueRules for BitgetRules {
    type Tier = Tier;
    const TIERS: &[(&str, Tier)] = &TIERS;
    const STREAM_PROTOCOL: &StreamProtocol = &sockets::STREAM_PROTOCOL;
    const HAS_BANS: bool = true;

    fn serve(venue: &mut Bitget, request: &Request) -> CallResult {
        venue.enforcer.admit_ip(&Limit::window("ip", 6_000, 60_000, venue.shape), BAN)?;
        let path = request.uri().path();
        let route = routes::find(request.method().as_str(), path).ok_or(CallError::NoRoute)?;
        let key = route.is_private().then(|| verify(request, venue.enforcer.now_ms())).transpose()?;
        let tier = venue.tier_limits();
        let params = Params::of_json(request);
        let mut call = Call::new(path, &params, &mut venue.enforcer, venue.traders.of(key)?);

        let limit = endpoint_limit(&call, route, tier, venue.shape);
        let admitted = call.enforcer.take(&limit, 1.0);
        venue.reply_headers.push(("x-mbx-used-remain-limit", call.enforcer.meter(&limit).room()));
        admitted?;
        if key.is_some_and(|key| key.starts_with("uta") != (Api::of(path) == Api::Unified)) {
            return Err(CallError::WrongAccountKind);
        }
        (route.handler)(&mut call)
    }

    fn reply(request: &Request, now_ms: u64, result: CallResult) -> Response {
        errors::reply(now_ms, Api::of(request.uri().path()), result)
    }

    fn sign(mut signer: Signer<'_>) {
        let stamp = signer.stamp_ms(SIGNATURE_LIFE_MS).to_string();
        signer.header("access-key", signer.key);
        signer.header("access-passphrase", "any");
        signer.header("access-sign", signature(signer.request, &stamp));
        signer.header("access-timestamp", stamp);
    }
}

fn endpoint_limit(call: &Call<'_>, route: &Route, tier: Tier, shape: Shape) -> Limit {
    let (group, size, shape) = match (tier.filter(|_| route.tier_raises), Api::of(call.path)) {
        (Some((unified, _)), Api::Unified) => match market_data::segment(call) {
            Ok(Some(Segment::Spot)) => (" spot", unified, Shape::Sliding),
            Ok(_) => (" futures", unified, Shape::Sliding),
            Err(_) => ("", route.limit, shape),
        },
        (Some((_, classic)), _) => ("", classic, shape),
        (None, _) => ("", route.limit, shape),
    };
    let name = call.trader.limit_name(&format!("{} {}{group}", route.method, route.path));
    Limit::window(name, size, 1_000, shape)
}

/// Checks a request's timestamp and signature, and returns its API key.
fn verify(request: &Request, now_ms: u64) -> Result<&str, CallError> {
    if let Some(key) = socket_key(request) {
        return key;
    }
    let key = live_key(request, "access-key")?;
    header(request, "access-passphrase").ok_or(CallError::NoPassphrase)?;
    let stamp = header(request, "access-timestamp").unwrap_or_default();
    if stamp.parse::<u64>().map_err(|_| CallError::BadTimestamp)?.abs_diff(now_ms) > SIGNATURE_LIFE_MS {
        return Err(CallError::Stale);
    }
    expect_signature(request, "access-sign", &signature(request, stamp))?;
    Ok(key)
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
