//! Reads Binance's replies about orders.

use std::time::SystemTime;

use http::StatusCode;
use serde_json::Value;
use tidegate_core::journal::Decimal;
use tidegate_core::{Outcome, Verdict};

use crate::adapter::{Setback, Sighting};

/// A whole reply, with what the venue's file makes of it.
pub(super) struct OrderReply {
    verdict: Verdict,
    item_verdicts: Vec<Verdict>,
    status: StatusCode,
    json: Value,
    date: Option<SystemTime>,
}

impl OrderReply {
    pub(super) fn new(outcome: Option<&Outcome>, head: &http::response::Parts, body: &[u8]) -> OrderReply {
        let verdict = match outcome {
            _ if head.headers.contains_key("tidegate-refused") => Verdict::Transient,
            Some(outcome) => outcome.verdict(),
            None => Verdict::Ambiguous,
        };
        let date = head.headers.get(http::header::DATE);
        OrderReply {
            verdict,
            item_verdicts: outcome.map(|outcome| outcome.items().to_vec()).unwrap_or_default(),
            status: head.status,
            json: serde_json::from_slice(body).unwrap_or_default(),
            date: date.and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok()),
        }
    }

    /// The reply as the result for one order.
    pub(super) fn order(&self) -> Result<Sighting, Setback> {
        self.read(self.verdict, &self.json)
    }

    /// The results of a batch of `count` orders, which Binance lists in the request's sequence.
    pub(super) fn batch(&self, count: usize) -> Vec<Result<Sighting, Setback>> {
        match self.json.as_array() {
            Some(items) if items.len() == count && self.item_verdicts.len() == count => items
                .iter()
                .zip(&self.item_verdicts)
                .map(|(item, verdict)| self.read(*verdict, item))
                .collect(),
            Some(_) => vec![Err(self.setback(Verdict::Ambiguous, &Value::Null)); count],
            None => vec![Err(self.setback(self.verdict, &self.json)); count],
        }
    }

    /// The id of the ordinary order that an algo order has placed, if it has triggered.
    pub(super) fn triggered_order_id(&self) -> Option<String> {
        let id = &self.json["actualOrderId"];
        let id = id.as_u64().or_else(|| id.as_str()?.parse().ok());
        id.filter(|id| *id > 0 && self.verdict == Verdict::Ok).map(|id| id.to_string())
    }

    /// Whether the look-up of a stop shows that it has triggered. On spot, it has a `workingTime` of -1 until then.
    pub(super) fn has_triggered(&self) -> bool {
        let is_working = self.json["isWorking"] == true && self.json["workingTime"].as_i64() > Some(0);
        is_working || self.triggered_order_id().is_some()
    }

    pub(super) fn algo_id(&self) -> Option<u64> {
        self.json["algoId"].as_u64()
    }

    fn read(&self, verdict: Verdict, order: &Value) -> Result<Sighting, Setback> {
        let id = order["orderId"].as_u64().or(order["algoId"].as_u64());
        let Some(id) = id.filter(|_| verdict == Verdict::Ok) else {
            return Err(self.setback(verdict, order));
        };
        // An algo order that is `TRIGGERED` or `FINISHED` says nothing of how its ordinary order stands.
        let mut sighting = match order["status"].as_str().or(order["algoStatus"].as_str()) {
            Some("NEW" | "PENDING_NEW" | "PARTIALLY_FILLED" | "PENDING_CANCEL") => Sighting::open(),
            Some("FILLED") => Sighting::filled(),
            Some("CANCELED" | "EXPIRED" | "EXPIRED_IN_MATCH") => Sighting::cancelled(),
            Some("REJECTED") => Sighting::rejected(),
            _ => Sighting::accepted(),
        };
        let figure = |name: &str| Decimal::from_str_exact(order[name].as_str()?).ok();
        if let Some(filled) = figure("executedQty") {
            sighting = sighting.with_filled(filled);
        }
        if let (Some(amount), Some(price)) = (figure("origQty"), figure("price")) {
            sighting = sighting.with_amount(amount).with_price(price);
        }
        if let Some(date) = self.date {
            sighting = sighting.at_venue_time(date);
        }
        Ok(sighting.with_order_id(id))
    }

    fn setback(&self, verdict: Verdict, error: &Value) -> Setback {
        let verdict = if verdict == Verdict::Ok { Verdict::Ambiguous } else { verdict };
        let message = error["msg"].as_str().map(|message| format!(", {}: {message}", error["code"]));
        let setback =
            Setback::new(verdict, format!("HTTP {}{}", self.status.as_u16(), message.unwrap_or_default()));
        match self.date {
            Some(date) => setback.at_venue_time(date),
            None => setback,
        }
    }
}
