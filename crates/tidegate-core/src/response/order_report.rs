//! Finds the orders that a reply or a stream's message describes, by the venue's `[orders.reports]`.

use rust_decimal::Decimal;
use serde_json::Value;

use super::LONGEST_PARSED;
use super::body::{self, Body};
use crate::spec::expr::Condition;
use crate::spec::fields::Fields;
use crate::spec::orders::reports::{OWN_NAME, ReportRules};
use crate::values::names::printable;
use crate::values::{Content, Reply, UnixTime};

/// What a venue has said about one order.
#[derive(Clone, Debug, Default)]
pub(crate) struct OrderReport {
    pub(crate) order_id: Option<String>,
    /// The report of a cancel can have the cancel's own id beside the order's.
    pub(crate) client_ids: Vec<String>,
    /// Whether this is a fill with no field for a client id, so that it may belong to an order that has one.
    pub(crate) hides_client_id: bool,
    pub(crate) instrument: Option<String>,
    /// Whether the venue's reports never name an instrument as its orders do, so that the two cannot be compared.
    pub(crate) hides_instrument: bool,
    pub(crate) side: Option<String>,
    pub(crate) order_type: Option<String>,
    /// The order's size, in each unit that the report gives. For fills it is their sum.
    pub(crate) quantities: Vec<Decimal>,
    pub(crate) price: Option<Decimal>,
    pub(crate) time: Option<UnixTime>,
    pub(crate) is_fill: bool,
    /// Whether the order has ended without trading.
    pub(crate) is_void: bool,
}

impl ReportRules {
    pub(crate) fn in_reply(&self, reply: &Reply<'_>) -> Vec<OrderReport> {
        match reply.content {
            Content::Http { headers, body, .. }
                if !self.order_id.is_empty()
                    && let Body::Json(json) = body::read(headers, body, LONGEST_PARSED) =>
            {
                self.in_json(&json)
            }
            _ => Vec::new(),
        }
    }

    pub(crate) fn may_be_event(&self, text: &str) -> bool {
        text.len() <= LONGEST_PARSED && self.events.iter().any(|marker| text.contains(marker))
    }

    pub(crate) fn in_json(&self, json: &Value) -> Vec<OrderReport> {
        let mut reports = Vec::new();
        self.collect("", json, &mut reports);
        reports
    }

    /// The recursion is as deep as the JSON, which the parser limits.
    fn collect(&self, name: &str, value: &Value, reports: &mut Vec<OrderReport>) {
        match value {
            Value::Array(items) => {
                for item in items {
                    self.collect("", item, reports);
                }
            }
            Value::Object(fields) => {
                if let Some(report) = self.report(name, value) {
                    add(report, reports);
                }
                for (name, field) in fields {
                    self.collect(name, field, reports);
                }
            }
            _ => {}
        }
    }

    fn report(&self, name: &str, object: &Value) -> Option<OrderReport> {
        let id_in = |field: &String| match field.as_str() {
            OWN_NAME => Some(name.to_owned()).filter(|name| !name.is_empty()),
            _ => object.text(field),
        };
        let order_id = printable(&self.order_id.iter().find_map(id_in)?);
        let all =
            |fields: &[String]| fields.iter().filter_map(|field| object.text(field)).collect::<Vec<_>>();
        let first = |fields: &[String]| fields.iter().find_map(|field| object.text(field));
        let figures = |fields| all(fields).into_iter().filter_map(|text| figure(&text));
        // Some venues give a sale a negative size.
        let sizes = |fields| figures(fields).map(|size| size.abs());
        let any_holds = |conditions: &[Condition]| conditions.iter().any(|condition| condition.holds(object));
        let is_fill = any_holds(&self.fills);
        Some(OrderReport {
            order_id: Some(order_id),
            client_ids: all(&self.client_id),
            hides_client_id: is_fill && self.client_id.iter().all(|field| object.get(field).is_none()),
            instrument: first(&self.instrument),
            hides_instrument: self.instrument.is_empty(),
            side: match (any_holds(&self.buys), any_holds(&self.sells)) {
                (true, _) => Some("buy".to_owned()),
                (_, true) => Some("sell".to_owned()),
                _ => first(&self.side),
            },
            order_type: first(&self.order_type),
            quantities: if is_fill {
                sizes(&self.fill_size).take(1).collect()
            } else {
                sizes(&self.quantity).collect()
            },
            price: figures(&self.price).next(),
            time: first(&self.time).and_then(|time| Some(UnixTime::parse(&time)?.0)),
            is_fill,
            is_void: any_holds(&self.cancelled) && figures(&self.filled).all(|filled| filled.is_zero()),
        })
    }
}

/// Venues list an order's fills next to each other, and those are merged into one report.
fn add(report: OrderReport, reports: &mut Vec<OrderReport>) {
    match reports.last_mut() {
        Some(last) if last.is_fill && report.is_fill && last.order_id == report.order_id => {
            for (sum, part) in last.quantities.iter_mut().zip(report.quantities) {
                *sum = sum.saturating_add(part);
            }
            last.time = last.time.min(report.time);
        }
        _ => reports.push(report),
    }
}

/// A small number in JSON can be written with an exponent.
pub(crate) fn figure(text: &str) -> Option<Decimal> {
    text.parse().or_else(|_| Decimal::from_scientific(text)).ok()
}
