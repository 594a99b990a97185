//! Serves the routes under `/_sim/`, through which a user inspects a [`Server`](crate::Server) and injects faults.

use std::time::Duration;

use serde_json::{Value, json};

use super::ServerState;
use crate::exchange::json_reply;
use crate::json::merged;
use crate::params::Params;
use crate::time::millis;
use crate::{Outage, Request, Response, Trading};

const ROUTES: &str = "try GET /_sim/stats, /_sim/orders, /_sim/fills or /_sim/positions; \
    POST /_sim/price, /_sim/ban, /_sim/outage or /_sim/streams; or GET, POST or DELETE /_sim/faults";

/// The JSON body of a reply, or a message that says what is wrong with the request.
pub(super) type ControlResult = Result<Value, String>;

impl ServerState {
    pub(super) fn control(&self, request: &Request) -> Response {
        let params = Params::of(request);
        let result = match (request.method().as_str(), request.uri().path()) {
            ("GET", "/_sim/stats") => Ok(self.stats_json()),
            ("GET", "/_sim/orders") => Ok(json!(self.trading(&params).orders)),
            ("GET", "/_sim/fills") => Ok(json!(self.trading(&params).fills())),
            ("GET", "/_sim/positions") => Ok(json!(self.trading(&params).positions)),
            ("GET", "/_sim/faults") => Ok(self.faults.lock().list()),
            ("POST", "/_sim/faults") => self.add_fault(request),
            ("DELETE", "/_sim/faults") => Ok(self.faults.lock().clear()),
            ("POST", "/_sim/price") => self.set_price(&params),
            ("POST", "/_sim/ban") => self.begin_ban(&params),
            ("POST", "/_sim/outage") => self.switch_outage(&params),
            ("POST", "/_sim/streams") => self.control_streams(&params),
            _ => return self.error_reply(404, ROUTES),
        };
        match result {
            Ok(body) => json_reply(millis(self.now()), 200, body),
            Err(message) => self.error_reply(400, &message),
        }
    }

    fn trading(&self, params: &Params) -> Trading {
        let mut trading = self.exchange.lock().trading(self.now());
        if let Some(account) = params.get("account") {
            trading.orders.retain(|order| order["account"] == account);
            trading.positions.retain(|position| position["account"] == account);
        }
        trading
    }

    fn add_fault(&self, request: &Request) -> ControlResult {
        let mut faults = self.faults.lock();
        faults.add(String::from_utf8_lossy(request.body()).parse()?)?;
        Ok(faults.list())
    }

    fn set_price(&self, params: &Params) -> ControlResult {
        const USAGE: &str = "give a listed coin, and a price from one tick to a billion or auto, \
            as in ?coin=BTC&price=55000";
        let coin = params.get("coin").ok_or(USAGE)?.to_ascii_uppercase();
        let is_auto = params.get("price") == Some("auto");
        let price = if is_auto { None } else { Some(params.parsed("price").ok_or(USAGE)?) };
        let mut exchange = self.exchange.lock();
        let now = self.now();
        if !exchange.set_price(now, &coin, price) {
            return Err(USAGE.into());
        }
        if let Some(streams) = self.streams.lock().as_mut() {
            streams.market.set(millis(now), &coin, price);
        }
        Ok(json!({ "now_ms": millis(now) }))
    }

    fn begin_ban(&self, params: &Params) -> ControlResult {
        let seconds = params.parsed("seconds").ok_or("give a whole number, as in ?seconds=120")?;
        let has_bans = self.exchange.lock().ban(self.now(), Duration::from_secs(seconds));
        if has_bans { Ok(self.stats_json()) } else { Err("this venue has no bans".into()) }
    }

    fn switch_outage(&self, params: &Params) -> ControlResult {
        let outage = match params.get("kind") {
            Some("unavailable") => Some(Outage::Unavailable),
            Some("silent") => Some(Outage::Silent),
            Some("none") => None,
            _ => return Err("give ?kind=unavailable, silent or none".into()),
        };
        let has_outages = self.exchange.lock().set_outage(outage);
        if has_outages { Ok(self.stats_json()) } else { Err("on this venue, use POST /_sim/faults".into()) }
    }

    pub(super) fn stats_json(&self) -> Value {
        let (now, stats) = self.stats();
        merged(json!(stats), json!({ "now_ms": millis(now) }))
    }
}
