//! Admits an action at `/exchange`: by the IP's weight, its signer's nonces, its expiry and its address's quota.

use std::num::NonZeroU8;

use super::signing::{address, signer};
use super::{Hyperliquid, orders, refusal, take_weight};
use crate::venues::prelude::*;

/// The address of the private key `0xdeaddead…dead`, which has never deposited.
const DEAD_ADDRESS: &str = "0xfbdcca5d14d2431e787c70f7c4e08ee4431c7a5a";
const KEPT_NONCES: usize = 100;
const FREE_ACTIONS: u64 = 10_000;
const EXPIRED_COST: u64 = 5;
/// How often an address that has spent its quota may act.
const TRICKLE_MS: u64 = 10_000;

/// The actions of one address. The count never resets.
#[derive(Debug, Default)]
pub(super) struct Quota {
    used: u64,
    bought: u64,
    /// The dollars traded, each of which has earned one action.
    volume: f64,
    last_action_ms: u64,
}

impl Quota {
    fn cap(&self) -> u64 {
        FREE_ACTIONS + self.bought + self.volume as u64
    }

    fn update_volume(&mut self, call: &Call<'_>) {
        let traded = call.orders(Listing::Fills).map(|order| order.filled() * order.price).sum();
        // An account forgets its oldest orders, but keeps what they earned.
        self.volume = self.volume.max(traded);
    }

    pub(super) fn report(&mut self, call: &Call<'_>) -> Value {
        self.update_volume(call);
        let (volume, used, cap) = (format!("{:.2}", self.volume), self.used, self.cap());
        json!({ "cumVlm": volume, "nRequestsUsed": used, "nRequestsCap": cap, "nRequestsSurplus": 0 })
    }

    fn take(&mut self, call: &mut Call<'_>, count: u64, is_cancel: bool) -> Result<(), CallError> {
        let wanted = self.used + count;
        if wanted > self.cap() {
            self.update_volume(call);
        }
        let cap = if is_cancel { (self.cap() + 100_000).min(self.cap() * 2) } else { self.cap() };
        if wanted > cap && call.now_ms < self.last_action_ms + TRICKLE_MS {
            call.enforcer.current.outcome = Outcome::Refused;
            return Err(refusal(format!(
                "Too many cumulative requests sent ({wanted} > {cap}) for cumulative volume traded ${:.2}. \
                 Place taker orders to free up 1 request per USDC traded.",
                self.volume
            )));
        }
        (self.used, self.last_action_ms) = (wanted, call.now_ms);
        Ok(())
    }
}

impl Hyperliquid {
    pub(super) fn quota(&mut self, address: &str, used_at_first: u64) -> &mut Quota {
        self.quotas.entry(address.to_owned()).or_insert(Quota { used: used_at_first, ..Quota::default() })
    }

    pub(super) fn act(&mut self, venue: &mut VenueState, request: &Request) -> CallResult {
        let body: Value = serde_json::from_slice(request.body()).unwrap_or_default();
        let (action, kind) = (&body["action"], text(&body["action"]["type"]));
        let batch = ["orders", "cancels", "modifies"].iter().find_map(|name| action[name].as_array());
        let count = batch.map_or(1, |batch| batch.len().max(1)) as u64;
        take_weight(&mut venue.enforcer, 1 + count / 40)?;

        let nonce = body["nonce"].as_u64().ok_or(CallError::Parameter("nonce"))?;
        if !body["expiresAfter"].is_null() && !body["expiresAfter"].is_u64() {
            return Err(CallError::Parameter("expiresAfter"));
        }
        let signer = signer(request).ok_or(CallError::BadSignature)?;
        let owner = self.owners.get(&signer).unwrap_or(&signer);
        let account = body["vaultAddress"].as_str().map_or_else(|| owner.clone(), address);
        let unknown = || refusal(format!("User or API Wallet {signer} does not exist."));
        if signer == DEAD_ADDRESS || known_key(Some(&account)).is_err() {
            return Err(unknown());
        }
        let (params, used_at_first) = (Params::of_object(action), Self::tier(venue));
        let call = &mut venue.call(request, &params, Some(&account), ()).map_err(|_| unknown())?;

        if body["expiresAfter"].as_u64().is_some_and(|expiry_ms| expiry_ms < call.now_ms) {
            self.quota(&account, used_at_first).used += EXPIRED_COST * count;
            return Err(CallError::Stale);
        }
        self.spend_nonce(signer, nonce, call.now_ms)?;
        self.quota(&account, used_at_first).take(call, count, kind.starts_with("cancel"))?;

        let statuses = |kind: &str, statuses: Vec<Value>| {
            Ok(json!({ "status": "ok", "response": { "type": kind, "data": { "statuses": statuses } } }))
        };
        let each = batch.into_iter().flatten();
        match kind {
            "order" => return statuses("order", each.map(|item| orders::place(call, item)).collect()),
            "batchModify" => return statuses("order", each.map(|item| orders::modify(call, item)).collect()),
            "cancel" | "cancelByCloid" => {
                return statuses("cancel", each.map(|item| orders::cancel(call, item)).collect());
            }
            "modify" => {
                if let Some(error) = orders::modify(call, action)["error"].as_str() {
                    return Err(refusal(error));
                }
            }
            "updateLeverage" => update_leverage(call, action)?,
            "approveAgent" => drop(self.owners.insert(address(text(&action["agentAddress"])), account)),
            "reserveRequestWeight" => {
                self.quota(&account, 0).bought += u64::from(params.parsed::<u32>("weight").unwrap_or(0));
            }
            "approveBuilderFee" | "setReferrer" | "noop" | "scheduleCancel" => {}
            _ => return Err(CallError::Parameter("type")),
        }
        Ok(json!({ "status": "ok", "response": { "type": "default" } }))
    }

    fn spend_nonce(&mut self, signer: String, nonce: u64, now_ms: u64) -> Result<(), CallError> {
        let kept = self.nonces.entry(signer).or_default();
        let is_overtaken = kept.len() == KEPT_NONCES && kept.first().is_some_and(|lowest| nonce < *lowest);
        if is_overtaken || nonce < now_ms.saturating_sub(2 * DAY_MS) {
            return Err(CallError::LowNonce);
        }
        if nonce > now_ms + DAY_MS {
            return Err(CallError::Early);
        }
        if !kept.insert(nonce) {
            return Err(CallError::RepeatedNonce);
        }
        if kept.len() > KEPT_NONCES {
            kept.pop_first();
        }
        Ok(())
    }
}

fn update_leverage(call: &mut Call<'_>, action: &Value) -> Result<(), CallError> {
    let instrument = orders::instrument(&action["asset"]).ok_or_else(|| refusal("Invalid asset."))?;
    let leverage =
        call.params.parsed::<NonZeroU8>("leverage").ok_or_else(|| refusal("Invalid leverage value"))?;
    call.trader.set_leverage(instrument, leverage);
    call.trader.account_mut(instrument.segment).position_mut(instrument).isolated = action["isCross"] != true;
    Ok(())
}
