//! Simulates OKX's v5 API, following its documentation. `docs/simulator.md` lists what is assumed where that is silent.

mod errors;
mod market_data;
mod orders;
mod routes;
mod sockets;
mod stops;
mod wallet;

use std::collections::BTreeMap;

use self::routes::{Route, Scope};
use crate::venues::prelude::*;

const SIGNATURE_LIFE_MS: u64 = 30_000;
const MAX_BATCH: usize = 20;
const SUB_ACCOUNT_PERIOD_MS: u64 = 2_000;
/// The orders that a sub-account may place in two seconds, by tier, from the lowest fill ratio to the highest.
#[rustfmt::skip]
const TIERS: [(&str, u32); 9] = [
    ("default", 1_000), ("1", 1_000), ("2", 1_250), ("3", 1_500), ("4", 1_750), ("5", 2_000), ("6", 2_500),
    ("7", 3_000), ("8", 10_000),
];

/// OKX, as seen from one IP address.
pub type Okx = Venue<OkxRules>;

#[derive(Debug, Default)]
pub struct OkxRules;

impl VenueRules for OkxRules {
    type Tier = u32;
    const TIERS: &[(&str, u32)] = &TIERS;
    const STREAM_PROTOCOL: &StreamProtocol = &sockets::STREAM_PROTOCOL;
    const HAS_BANS: bool = false;

    fn serve(venue: &mut Okx, request: &Request) -> CallResult {
        let path = request.uri().path();
        let route = routes::find(request.method().as_str(), path).ok_or(CallError::NoRoute)?;
        let key = route.is_private().then(|| verify(request, venue.enforcer.now_ms())).transpose()?;
        let sub_account_cap = venue.tier_limits();
        let params = Params::of_json(request);
        let mut call = Call::new(path, &params, &mut venue.enforcer, venue.traders.of(key)?);

        let items = match route.scope {
            Scope::Batch { .. } => parse_batch(params.json_list(BARE_LIST), "body", MAX_BATCH)?,
            _ => vec![Params::of_json(request)],
        };
        charge_endpoint(&mut call, route, &items, venue.shape)?;
        let deadline_ms = header(request, "exptime").and_then(|time| time.parse::<u64>().ok());
        if route.makes_orders() && deadline_ms.is_some_and(|deadline_ms| deadline_ms < call.now_ms) {
            return Err(CallError::Expired);
        }
        let name = call.trader.limit_name("sub-account orders");
        let cap = Limit::window(name, sub_account_cap, SUB_ACCOUNT_PERIOD_MS, venue.shape);
        for item in items {
            let is_capped = route.makes_orders()
                && market_data::instrument(&item).is_ok_and(|instrument| instrument.segment != Segment::Spot);
            let refusal = is_capped && call.enforcer.take(&cap, 1.0).is_err();
            call.items.push((item, refusal.then_some(CallError::OrderRateLimited)));
        }
        (route.handler)(&mut call)
    }

    fn reply(_: &Request, now_ms: u64, result: CallResult) -> Response {
        errors::reply(now_ms, result)
    }

    fn sign(mut signer: Signer<'_>) {
        let stamp = iso(signer.now_ms);
        signer.header("ok-access-key", signer.key);
        signer.header("ok-access-passphrase", "any");
        signer.header("ok-access-sign", signature(signer.request, &stamp));
        signer.header("ok-access-timestamp", stamp);
        if let Some(deadline_ms) = signer.deadline_ms {
            signer.header("exptime", deadline_ms);
        }
    }
}

/// Charges every item of a call to the endpoint's limit. If any item does not fit, none is charged.
fn charge_endpoint(
    call: &mut Call<'_>,
    route: &Route,
    items: &[Params],
    shape: Shape,
) -> Result<(), CallError> {
    let route = match route.scope {
        Scope::Batch { single } if items.len() == 1 => routes::find("POST", single).unwrap_or(route),
        _ => route,
    };
    let mut costs = BTreeMap::<String, f64>::new();
    for item in items {
        // All unknown instruments share one count, so that a caller cannot create counts without bound.
        let part = match route.scope {
            Scope::Caller => None,
            Scope::InstrumentType => market_data::instrument_type(item).ok().map(str::to_owned),
            Scope::Instrument | Scope::Batch { .. } => {
                market_data::instrument(item).ok().map(market_data::id)
            }
        };
        let name = format!("{} {} {}", route.method, route.path, part.unwrap_or_default());
        *costs.entry(call.trader.limit_name(name.trim_end())).or_default() += 1.0;
    }
    let limit = |name: &String| Limit::window(name, route.limit, route.period_ms, shape);
    for (name, cost) in &costs {
        call.enforcer.check(&limit(name), *cost)?;
    }
    for (name, cost) in &costs {
        call.enforcer.take(&limit(name), *cost)?;
    }
    Ok(())
}

/// Checks a request's timestamp and signature, and returns its API key.
fn verify(request: &Request, now_ms: u64) -> Result<&str, CallError> {
    if let Some(key) = socket_key(request) {
        return key;
    }
    let key = live_key(request, "ok-access-key")?;
    header(request, "ok-access-passphrase").ok_or(CallError::NoPassphrase)?;
    let stamp = header(request, "ok-access-timestamp").unwrap_or_default();
    if parse_iso(stamp).ok_or(CallError::BadTimestamp)?.abs_diff(now_ms) > SIGNATURE_LIFE_MS {
        return Err(CallError::Stale);
    }
    expect_signature(request, "ok-access-sign", &signature(request, stamp))?;
    Ok(key)
}

fn signature(request: &Request, stamp: &str) -> String {
    let target = request.uri().path_and_query().map_or("", |target| target.as_str());
    let [stamp, method, target] = [stamp, request.method().as_str(), target].map(str::as_bytes);
    hmac_sha256_base64(&[stamp, method, target, request.body()])
}
