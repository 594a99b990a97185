//! Simulates OKX's v5 API, following its documentation. `docs/venues/okx.md` lists what is assumed where that is silent.

mod errors;
mod market_data;
mod order_events;
mod orders;
mod routes;
mod sockets;
mod stops;
mod wallet;

use std::collections::BTreeMap;

use self::routes::{ROUTES, Scope};
use crate::venues::prelude::*;

const MAX_BATCH: usize = 20;
/// The period of the sub-account cap, and of most endpoints' limits.
const PERIOD_MS: u64 = 2_000;

/// OKX, as seen from one IP address.
pub type Okx = Venue<OkxRules>;

#[derive(Debug, Default)]
pub struct OkxRules;

impl VenueRules for OkxRules {
    type Tier = u32;
    /// The orders that a sub-account may place in two seconds, by tier, from the lowest fill ratio to the highest.
    #[rustfmt::skip]
    const TIERS: &[(&str, u32)] = &[
        ("default", 1_000), ("1", 1_000), ("2", 1_250), ("3", 1_500), ("4", 1_750), ("5", 2_000), ("6", 2_500),
        ("7", 3_000), ("8", 10_000),
    ];
    const STREAM_PROTOCOL: Option<&StreamProtocol> = Some(&sockets::STREAM_PROTOCOL);
    const REPLY: fn(&Request, u64, CallResult) -> Response = errors::reply;
    const SIGN: fn(Signer<'_>) = sign;

    fn serve(&mut self, venue: &mut VenueState, request: &Request) -> CallResult {
        let route = Route::find(ROUTES, "/api/v5", request)?;
        let is_private =
            ["/account/", "/asset/", "/trade/"].iter().any(|group| route.path.starts_with(group));
        let verify =
            || verify_with_passphrase(request, "ok-access", venue.enforcer.now_ms, parse_iso, signature);
        let key = is_private.then(verify).transpose()?;
        let (sub_account_cap, params) = (Self::tier(venue), Params::of_json(request));
        let mut call = venue.call(request, &params, key, ())?;

        let items = match route.scope {
            Some(Scope::Batch(_)) => parse_batch(params.json_list(BARE_LIST), "body", MAX_BATCH)?,
            _ => vec![Params::of_json(request)],
        };
        charge_endpoint(&mut call, route, &items)?;
        // Only the routes that place or amend orders check `expTime` and the sub-account cap.
        let is_exempt = ["cancel", "algo", "close"].iter().any(|word| route.path.contains(word));
        let makes_orders = route.method == "POST" && route.path.starts_with("/trade/") && !is_exempt;
        let deadline_ms = header(request, "exptime").and_then(|time| time.parse::<u64>().ok());
        if makes_orders && deadline_ms.is_some_and(|deadline_ms| deadline_ms < call.now_ms) {
            return Err(CallError::Expired);
        }
        let name = call.trader.limit_name("sub-account orders");
        let cap = Limit::window(name, sub_account_cap, PERIOD_MS, call.enforcer.shape);
        for item in items {
            let is_capped = makes_orders
                && market_data::instrument(&item).is_ok_and(|instrument| instrument.segment != Segment::Spot);
            let refusal = is_capped && call.enforcer.take(&cap, 1.0).is_err();
            call.items.push((item, refusal.then_some(CallError::OrderRateLimited)));
        }
        (route.handler)(&mut call)
    }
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

/// Charges every item of a call to the endpoint's limit. If any item does not fit, none is charged.
fn charge_endpoint(call: &mut Call<'_>, route: &Route<Scope>, items: &[Params]) -> Result<(), CallError> {
    let route = match route.scope {
        Some(Scope::Batch(single)) if items.len() == 1 => {
            ROUTES.iter().find(|other| (other.method, other.path) == ("POST", single)).unwrap_or(route)
        }
        _ => route,
    };
    let mut costs = BTreeMap::<String, f64>::new();
    for item in items {
        // All unknown instruments share one count, so that a caller cannot create counts without bound.
        let part = route.scope.and_then(|scope| match scope {
            Scope::InstrumentType => market_data::instrument_type(item).ok().map(str::to_owned),
            Scope::Instrument | Scope::Batch(_) => market_data::instrument(item).ok().map(market_data::id),
        });
        *costs.entry(route.limit_name(call, &part.unwrap_or_default())).or_default() += 1.0;
    }
    let (period_ms, shape) = (route.period_ms.unwrap_or(PERIOD_MS), call.enforcer.shape);
    let limit = |name: &String| Limit::window(name, route.limit, period_ms, shape);
    for (name, cost) in &costs {
        call.enforcer.check(&limit(name), *cost)?;
    }
    for (name, cost) in &costs {
        call.enforcer.take(&limit(name), *cost)?;
    }
    Ok(())
}

fn signature(request: &Request, stamp: &str) -> String {
    let target = request.uri().path_and_query().map_or("", |target| target.as_str());
    let [stamp, method, target] = [stamp, request.method().as_str(), target].map(str::as_bytes);
    hmac_sha256_base64(&[stamp, method, target, request.body()])
}
