//! Simulates Bybit's v5 API, following its documentation. `docs/venues/bybit.md` lists what is assumed where that is
//! silent.

mod errors;
mod market_data;
mod order_events;
mod orders;
mod routes;
mod sockets;
mod wallet;

use std::time::Duration;

use self::market_data::category;
use self::routes::{Categories, ROUTES};
use crate::venues::prelude::*;

const BAN: Duration = Duration::from_secs(600);
const DEFAULT_RECV_WINDOW_MS: u64 = 5_000;
const MAX_LEAD_MS: u64 = 1_000;
const USAGE_HEADERS: [&str; 3] = ["X-Bapi-Limit", "X-Bapi-Limit-Status", "X-Bapi-Limit-Reset-Timestamp"];

/// The orders a second that a tier allows on futures and options, and on spot. `None` keeps each route's own limit.
type Tier = Option<(u32, u32)>;

/// Bybit, as seen from one IP address. Every account is a unified one.
pub type Bybit = Venue<BybitRules>;

#[derive(Debug, Default)]
pub struct BybitRules;

impl VenueRules for BybitRules {
    type Tier = Tier;
    #[rustfmt::skip]
    const TIERS: &[(&str, Tier)] = &[
        ("default", None), ("vip1", Some((20, 25))), ("vip2", Some((40, 30))), ("vip3", Some((60, 40))),
        ("vip4", Some((60, 40))), ("vip5", Some((60, 40))),
        ("pro1", Some((200, 200))), ("pro2", Some((400, 400))), ("pro3", Some((600, 600))),
        ("pro4", Some((800, 800))), ("pro5", Some((1_000, 1_000))), ("pro6", Some((1_200, 1_200))),
        ("mm1", Some((600, 600))), ("mm2", Some((800, 800))), ("mm3", Some((1_000, 1_000))),
    ];
    const STREAM_PROTOCOL: Option<&StreamProtocol> = Some(&sockets::STREAM_PROTOCOL);
    const HAS_BANS: bool = true;
    const REPLY: fn(&Request, u64, CallResult) -> Response = errors::reply;
    const SIGN: fn(Signer<'_>) = sign;

    fn serve(&mut self, venue: &mut VenueState, request: &Request) -> CallResult {
        // An order sent over a WebSocket does not count here, because the socket has its own limit for the IP address.
        if socket_key(request).is_none() {
            venue.enforcer.admit_ip(&Limit::window("ip", 600, 5_000, venue.enforcer.shape), BAN)?;
        }
        if request.method() == http::Method::GET && !request.body().is_empty() {
            return Err(CallError::Parameter(errors::GET_BODY));
        }
        let route = Route::find(ROUTES, "/v5", request)?;
        let is_private = !route.path.starts_with("/market/");
        let key = is_private.then(|| verify(request, venue.enforcer.now_ms)).transpose()?;
        let (tier, params) = (Self::tier(venue), Params::of_json(request));
        let mut call = venue.call(request, &params, key, ())?;
        if is_private {
            let limit = account_limit(&call, route, tier)?;
            let admitted = admit(&mut call, &limit);
            let is_over =
                admitted == Err(CallError::RateLimited) || call.items.iter().any(|item| item.1.is_some());
            let meter = call.enforcer.meter(&limit);
            let reset_ms = if is_over { meter.next_expiry_ms() } else { call.now_ms };
            for (name, value) in USAGE_HEADERS.into_iter().zip([limit.size as u64, meter.room(), reset_ms]) {
                call.enforcer.report(name, value);
            }
            admitted?;
        }
        (route.handler)(&mut call)
    }
}

fn sign(mut signer: Signer<'_>) {
    let stamp = signer.stamp_ms(DEFAULT_RECV_WINDOW_MS).to_string();
    signer.header("x-bapi-api-key", signer.key);
    signer.header("x-bapi-sign", signature(signer.request, [&stamp, signer.key, ""]));
    signer.header("x-bapi-timestamp", stamp);
}

fn account_limit(call: &Call<'_>, route: &Route<Categories>, tier: Tier) -> Result<Limit, CallError> {
    let (group, size) = match route.scope {
        None => ("", route.limit),
        Some(Categories { option, spot }) => match category(call.params)? {
            Some(Segment::Spot) => ("spot", tier.map_or(spot, |(_, spot)| spot)),
            Some(_) => ("futures", tier.map_or(route.limit, |(futures, _)| futures)),
            None => ("option", tier.map_or(option, |(futures, _)| futures)),
        },
    };
    Ok(Limit::window(route.limit_name(call, group), size, 1_000, Shape::Sliding))
}

/// Charges a call to its account's limit. The orders of a batch are accepted until the limit is reached, and the rest
/// are refused.
fn admit(call: &mut Call<'_>, limit: &Limit) -> Result<(), CallError> {
    // This unit pays for a whole batch of options, or for the first order of any other batch.
    call.enforcer.take(limit, 1.0)?;
    if call.path.ends_with("-batch") {
        let segment = category(call.params)?;
        let max = if segment == Some(Segment::Spot) { 10 } else { 20 };
        for item in parse_batch(call.params.json_list("request"), "request", max)? {
            let is_paid = call.items.is_empty() || segment.is_none();
            let refusal = if is_paid { None } else { call.enforcer.take(limit, 1.0).err() };
            call.items.push((item, refusal));
        }
    }
    Ok(())
}

/// Checks a request's timestamp and signature, and returns its API key.
fn verify(request: &Request, now_ms: u64) -> Result<&str, CallError> {
    let key = socket_key(request).unwrap_or_else(|| live_key(request, "x-bapi-api-key"))?;
    let stamp = header(request, "x-bapi-timestamp").unwrap_or_default();
    let window = header(request, "x-bapi-recv-window");
    let stamp_ms: u64 = stamp.parse().map_err(|_| CallError::BadTimestamp)?;
    let window_ms =
        window.map_or(Ok(DEFAULT_RECV_WINDOW_MS), str::parse).map_err(|_| CallError::BadTimestamp)?;
    if stamp_ms >= now_ms + MAX_LEAD_MS || now_ms.saturating_sub(stamp_ms) > window_ms {
        return Err(CallError::Stale);
    }
    if socket_key(request).is_some() {
        return Ok(key);
    }
    let expected = signature(request, [stamp, key, window.unwrap_or_default()]);
    expect_signature(request, "x-bapi-sign", &expected)?;
    Ok(key)
}

/// Computes a request's signature. `head` is the timestamp, the key and the receive window, exactly as in their
/// headers.
fn signature(request: &Request, head: [&str; 3]) -> String {
    let query = request.uri().query().unwrap_or_default().as_bytes();
    let payload = if request.method() == http::Method::GET { query } else { request.body() };
    hmac_sha256_hex(SECRET, &[head.concat().as_bytes(), payload])
}
