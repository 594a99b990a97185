//! Simulates Hyperliquid's API, following its documentation. `docs/venues/hyperliquid.md` lists what is assumed.

mod actions;
mod info;
mod orders;
mod signing;
mod sockets;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use self::actions::Quota;
use super::{Simulator, build, row};
use crate::venues::prelude::*;

pub(super) const SIMULATORS: &[Simulator] =
    &[Simulator { posted_look_ups: &["/info"], ..row("hyperliquid", signing::caller, build::<Hyperliquid>) }];

#[derive(Debug, Default)]
struct Hyperliquid {
    /// The address for which each API wallet acts.
    owners: HashMap<String, String>,
    /// The highest nonces of each signer.
    nonces: HashMap<String, BTreeSet<u64>>,
    quotas: HashMap<String, Quota>,
}

impl VenueRules for Hyperliquid {
    /// How many actions an address has spent when it is first seen.
    type Tier = u64;
    const TIERS: &[(&str, u64)] = &[("new", 0), ("nearly-spent", 9_900), ("spent", 10_000)];
    const HAS_WEIGHT: bool = true;
    const STREAM_PROTOCOL: Option<&StreamProtocol> = Some(&sockets::STREAM_PROTOCOL);
    const REPLY: fn(&Request, u64, CallResult) -> Response = reply;
    const SIGN: fn(Signer<'_>) = signing::sign;

    fn serve(&mut self, venue: &mut VenueState, request: &Request) -> CallResult {
        match (request.method().as_str(), request.uri().path()) {
            ("POST", "/info") => self.read(venue, request),
            ("POST", "/exchange") => self.act(venue, request),
            _ => Err(CallError::NoRoute),
        }
    }

    fn advance(&mut self, enforcer: &mut Enforcer) {
        let (size, period_ms) = weight_budget(enforcer);
        enforcer.recorder.roll(enforcer.now_ms, period_ms, size.into());
    }
}

fn weight_budget(enforcer: &Enforcer) -> (u32, u64) {
    (enforcer.weight_limit.unwrap_or(1_200), enforcer.weight_period_ms.unwrap_or(MINUTE_MS))
}

fn weight_limit(enforcer: &Enforcer) -> Limit {
    let (size, period_ms) = weight_budget(enforcer);
    Limit::window("weight", size, period_ms, enforcer.shape)
}

/// Charges the weight that is known before a call runs, or refuses the call.
fn take_weight(enforcer: &mut Enforcer, weight: u64) -> Result<(), CallError> {
    enforcer.take(&weight_limit(enforcer), weight as f64)?;
    enforcer.current.outcome = Outcome::Weighed(weight);
    Ok(())
}

/// A refusal of a whole action, which comes with HTTP 200.
fn refusal(message: impl Into<String>) -> CallError {
    CallError::NativeBody(200, json!({ "status": "err", "response": message.into() }))
}

fn reply(_: &Request, now_ms: u64, result: CallResult) -> Response {
    let refused = |message: &str| json_reply(now_ms, 200, json!({ "status": "err", "response": message }));
    let plain = |status, message: &str| {
        let mut reply = json_reply(now_ms, status, message);
        reply.headers_mut().insert("content-type", http::HeaderValue::from_static("text/plain"));
        reply
    };
    match result {
        Ok(body) => json_reply(now_ms, 200, body),
        Err(CallError::NativeBody(status, body)) => json_reply(now_ms, status, body),
        Err(CallError::RateLimited) => json_reply(now_ms, 429, Value::Null),
        Err(CallError::UnknownInstrument) => json_reply(now_ms, 500, Value::Null),
        Err(CallError::BadSignature) => refused("Unable to recover signer."),
        Err(CallError::Stale) => refused("Action already expired"),
        Err(CallError::Early) => refused("Invalid nonce: nonce too high"),
        Err(CallError::LowNonce) => refused("Invalid nonce: nonce too low"),
        Err(CallError::RepeatedNonce) => refused("Invalid nonce: duplicate nonce"),
        Err(CallError::NoRoute) => plain(404, ""),
        Err(_) => plain(422, "Failed to deserialize the JSON body into the target type"),
    }
}
