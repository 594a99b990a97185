//! OKX's v5 REST API, from its documentation. `docs/simulator.md` lists what is assumed where that is silent.

mod algos;
mod errors;
mod orders;
mod quotes;
mod routes;
mod sockets;
mod wallet;

use std::collections::BTreeMap;

use self::routes::{Route, Scope};
use crate::common::calendar::{iso, parse_iso};
use crate::common::call::{Call, batch};
use crate::common::keys::{expect_signature, header, hmac_sha256_base64, live_key, socket_key};
use crate::common::meter::Limit;
use crate::common::problem::{Answer, Problem};
use crate::common::signing::Signing;
use crate::common::tier;
use crate::common::venue::{Rules, Venue};
use crate::market::Segment;
use crate::params::{BARE_LIST, Params};
use crate::{Dialect, Request, Response, Shape, UnknownTier};

const SIGNATURE_LIFE_MS: u64 = 30_000;
const MAX_BATCH: usize = 20;
const SUB_ACCOUNT_PERIOD_MS: u64 = 2_000;
/// The sub-account's cap on orders, from the lowest fill ratio to the highest.
#[rustfmt::skip]
const TIERS: [(&str, u32); 9] = [
    ("default", 1_000), ("1", 1_000), ("2", 1_250), ("3", 1_500), ("4", 1_750), ("5", 2_000), ("6", 2_500),
    ("7", 3_000), ("8", 10_000),
];

/// OKX, as seen from one IP address.
pub type Okx = Venue<OkxRules>;

#[derive(Debug)]
pub struct OkxRules {
    shape: Shape,
    sub_account_cap: u32,
}

impl Default for OkxRules {
    fn default() -> Self {
        Self { shape: Shape::default(), sub_account_cap: TIERS[0].1 }
    }
}

impl Okx {
    /// Sets the shape of every window.
    #[must_use]
    pub fn shape(mut self, shape: Shape) -> Self {
        self.rules.shape = shape;
        self
    }

    /// Sets the sub-account cap by its fill-ratio tier, `1` to `8`.
    ///
    /// # Errors
    ///
    /// If there is no such tier.
    pub fn tier(mut self, name: &str) -> Result<Self, UnknownTier> {
        self.rules.sub_account_cap = tier::find(&TIERS, name)?;
        Ok(self)
    }

    fn serve(&mut self, request: &Request) -> Answer {
        let path = request.uri().path();
        let route = routes::find(request.method().as_str(), path).ok_or(Problem::NoRoute)?;
        let key = route.is_private().then(|| verify(request, self.judge.now_ms())).transpose()?;
        let params = Params::of_json(request);
        let mut call = Call::new(path, &params, &mut self.judge, self.traders.of(key)?);

        let items = match route.scope {
            Scope::Batch { .. } => batch(params.json_list(BARE_LIST), "body", MAX_BATCH)?,
            _ => vec![Params::of_json(request)],
        };
        charge_endpoint(&mut call, route, &items, self.rules.shape)?;
        let deadline_ms = header(request, "exptime").and_then(|time| time.parse::<u64>().ok());
        if route.makes_orders() && deadline_ms.is_some_and(|deadline_ms| deadline_ms < call.now_ms) {
            return Err(Problem::Expired);
        }
        let name = call.trader.own("sub-account orders");
        let cap = Limit::window(name, self.rules.sub_account_cap, SUB_ACCOUNT_PERIOD_MS, self.rules.shape);
        for item in items {
            let is_capped = route.makes_orders()
                && quotes::instrument(&item).is_ok_and(|instrument| instrument.segment != Segment::Spot);
            let stopped = is_capped && call.judge.take(&cap, 1.0).is_err();
            call.items.push((item, stopped.then_some(Problem::OrderRateLimited)));
        }
        (route.handler)(&mut call)
    }
}

/// Charges each item to its own count at the endpoint, or none of them.
fn charge_endpoint(
    call: &mut Call<'_>,
    route: &Route,
    items: &[Params],
    shape: Shape,
) -> Result<(), Problem> {
    let route = match route.scope {
        Scope::Batch { single } if items.len() == 1 => routes::find("POST", single).unwrap_or(route),
        _ => route,
    };
    let mut costs = BTreeMap::<String, f64>::new();
    for item in items {
        // Whatever OKX does not list shares one count, so that made-up names cannot multiply the counts.
        let part = match route.scope {
            Scope::Caller => None,
            Scope::InstrumentType => quotes::instrument_type(item).ok().map(str::to_owned),
            Scope::Instrument | Scope::Batch { .. } => quotes::instrument(item).ok().map(quotes::id),
        };
        let name = format!("{} {} {}", route.method, route.path, part.unwrap_or_default());
        *costs.entry(call.trader.own(name.trim_end())).or_default() += 1.0;
    }
    let limit = |name: &String| Limit::window(name, route.limit, route.period_ms, shape);
    costs.iter().try_for_each(|(name, cost)| call.judge.check(&limit(name), *cost))?;
    costs.iter().try_for_each(|(name, cost)| call.judge.take(&limit(name), *cost))
}

/// Returns the API key of a call that is fresh and rightly signed.
fn verify(request: &Request, now_ms: u64) -> Result<&str, Problem> {
    if let Some(key) = socket_key(request) {
        return key;
    }
    let key = live_key(request, "ok-access-key")?;
    header(request, "ok-access-passphrase").ok_or(Problem::NoPassphrase)?;
    let stamp = header(request, "ok-access-timestamp").unwrap_or_default();
    if parse_iso(stamp).ok_or(Problem::BadTimestamp)?.abs_diff(now_ms) > SIGNATURE_LIFE_MS {
        return Err(Problem::Stale);
    }
    expect_signature(request, "ok-access-sign", &signature(request, stamp))?;
    Ok(key)
}

fn signature(request: &Request, stamp: &str) -> String {
    let target = request.uri().path_and_query().map_or("", |target| target.as_str());
    let [stamp, method, target] = [stamp, request.method().as_str(), target].map(str::as_bytes);
    hmac_sha256_base64(&[stamp, method, target, request.body()])
}

impl Rules for OkxRules {
    const DIALECT: &'static Dialect = &sockets::DIALECT;
    const HAS_BANS: bool = false;

    fn reply(venue: &mut Okx, request: &Request) -> Response {
        let now_ms = venue.judge.now_ms();
        let answer = venue.serve(request);
        venue.judge.finish(request, &answer);
        errors::reply(now_ms, answer)
    }

    fn sign(mut signing: Signing<'_>) {
        let stamp = iso(signing.now_ms);
        signing.header("ok-access-key", signing.key);
        signing.header("ok-access-passphrase", "any");
        signing.header("ok-access-sign", signature(signing.request, &stamp));
        signing.header("ok-access-timestamp", stamp);
        signing.deadline_ms.into_iter().for_each(|deadline_ms| signing.header("exptime", deadline_ms));
    }
}
