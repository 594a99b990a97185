//! Decides whether an order that a venue has reported is one that the watch is looking for.

use super::record::WatchRecord;
use crate::response::look_up::is_same_id;
use crate::response::order_report::{OrderReport, figure};
use crate::spec::quirks::Quirks;
use crate::values::{Span, UnixTime};

/// An order that is older than the request by more than this belongs to an earlier use of the same client id. The
/// margin is for clocks that disagree.
const ID_SLACK: Span = Span::secs(10);
/// The margin is narrower where only the time tells an order from the bot's identical ones.
const CONTENTS_SLACK: Span = Span::secs(2);
/// An order that was created later than this after the request is not taken for it by its contents.
const LATEST_ARRIVAL: Span = Span::secs(40);

/// How a report was recognised, from the less sure to the surer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Match {
    ByContents,
    ById,
}

impl WatchRecord {
    pub(super) fn recognises(&self, report: &OrderReport, quirks: &dyn Quirks) -> Option<Match> {
        let is_reported = |own: &str| report.client_ids.iter().any(|id| is_same_id(id, own));
        let has_client_id = self.order.client_id.as_deref().is_some_and(is_reported);
        if has_client_id && report.time.is_none_or(|time| self.first_sent() - time <= ID_SLACK) {
            return Some(Match::ById);
        }
        if let Some(found) = &self.found
            && found.order_id.is_some()
        {
            let how = if found.is_by_contents { Match::ByContents } else { Match::ById };
            return (found.order_id == report.order_id).then_some(how);
        }
        let may_be_it = self.order.client_id.is_none() || report.hides_client_id;
        (may_be_it && self.fits_in_time(report) && self.has_contents_of(report, quirks))
            .then_some(Match::ByContents)
    }

    /// The earliest time, by either clock, at which an order with this record's client id was sent.
    fn first_sent(&self) -> UnixTime {
        let noted = self.history.0.first().map(|entry| entry.at);
        [noted, self.signed].into_iter().flatten().fold(self.window.sent, UnixTime::min)
    }

    fn fits_in_time(&self, report: &OrderReport) -> bool {
        let sent = self.signed.unwrap_or(self.window.sent);
        report.time.is_some_and(|time| sent - time <= CONTENTS_SLACK && time - sent <= LATEST_ARRIVAL)
    }

    /// A fill has its own price and may have no type, so only an order's are compared.
    fn has_contents_of(&self, report: &OrderReport, quirks: &dyn Quirks) -> bool {
        let order = &self.order;
        let is_same =
            |reported: &Option<String>, own: &str| reported.as_ref().is_some_and(|text| is_alike(text, own));
        let has_type = report.order_type.is_none() || is_same(&report.order_type, &order.order_type);
        let has_price = order.price.as_ref().is_none_or(|price| figure(price) == report.price);
        let canonical = |name: &str| quirks.canonical_instrument(name.to_uppercase());
        (report.hides_instrument
            || is_same(&report.instrument.as_deref().map(canonical), &canonical(order.symbol())))
            && is_same(&report.side, &order.side)
            && figure(&order.quantity).is_some_and(|quantity| report.quantities.contains(&quantity))
            && (report.is_fill || (has_type && has_price))
    }
}

/// A venue may write `ETH/USD` in one place and `ethusd` in another.
fn is_alike(one: &str, other: &str) -> bool {
    let plain = |text: &str| text.chars().filter(char::is_ascii_alphanumeric).collect::<String>();
    plain(one).eq_ignore_ascii_case(&plain(other))
}
