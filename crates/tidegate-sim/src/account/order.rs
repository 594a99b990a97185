//! Defines an order: what a trader asks for, and the state that it is in.

use crate::market::Instrument;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Buy,
    Sell,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Open,
    Filled,
    Cancelled,
}

impl Status {
    /// Returns a venue's name for this status, given its names for open, filled and cancelled.
    pub(crate) fn label(self, words: [&'static str; 3]) -> &'static str {
        words[self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StopKind {
    StopLoss,
    TakeProfit,
}

/// A price that the market must rise or fall to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trigger {
    pub(crate) price: f64,
    pub(crate) on_rise: bool,
}

impl Trigger {
    pub(crate) fn new(kind: StopKind, side: Side, price: f64) -> Self {
        Self { price, on_rise: (side == Side::Buy) == (kind == StopKind::StopLoss) }
    }

    /// Creates the trigger of an order that names no direction. It fires when the market has moved from `last` to
    /// `price`.
    pub(crate) fn towards(price: f64, last: f64) -> Self {
        Self { price, on_rise: price > last }
    }

    pub(crate) fn is_reached(self, last: f64) -> bool {
        if self.on_rise { last >= self.price } else { last <= self.price }
    }
}

/// The quantity of a reduce-only order that closes the position, whatever its size is by then.
pub(crate) const WHOLE_POSITION: f64 = 0.0;

/// An order as the trader requested it.
#[derive(Clone, Debug)]
pub(crate) struct OrderSpec {
    pub(crate) instrument: Instrument,
    pub(crate) client_id: String,
    /// Whether the venue accepts the order although an open one has the same client id.
    pub(crate) may_repeat_id: bool,
    /// The venue's name for the order type. It is only echoed in replies.
    pub(crate) kind: &'static str,
    pub(crate) side: Side,
    pub(crate) quantity: f64,
    pub(crate) limit: Option<f64>,
    pub(crate) trigger: Option<Trigger>,
    pub(crate) reduce_only: bool,
    /// Whether the venue lists the order separately from ordinary orders until it triggers.
    pub(crate) conditional: bool,
    /// The venue's name for this kind of stop, if it lists that kind separately from other stops.
    pub(crate) plan_type: Option<&'static str>,
}

impl OrderSpec {
    pub(crate) fn market(instrument: Instrument, kind: &'static str, side: Side, quantity: f64) -> Self {
        Self {
            instrument,
            client_id: String::new(),
            may_repeat_id: false,
            kind,
            side,
            quantity,
            limit: None,
            trigger: None,
            reduce_only: false,
            conditional: false,
            plan_type: None,
        }
    }

    pub(crate) fn with_stop(self, kind: StopKind, price: f64) -> Self {
        Self { trigger: Some(Trigger::new(kind, self.side, price)), ..self }
    }

    pub(crate) fn side_name(&self) -> &'static str {
        if self.side == Side::Buy { "buy" } else { "sell" }
    }

    pub(crate) fn trigger_price(&self) -> Option<f64> {
        self.trigger.map(|trigger| trigger.price)
    }

    pub(crate) fn stop_kind(&self) -> Option<StopKind> {
        let is_stop_loss = self.trigger?.on_rise == (self.side == Side::Buy);
        Some(if is_stop_loss { StopKind::StopLoss } else { StopKind::TakeProfit })
    }

    /// Whether the order would trade at once. The best bid is `last`, and the best ask is one tick higher.
    pub(super) fn is_marketable(&self, last: f64) -> bool {
        self.limit.is_none_or(|limit| if self.side == Side::Buy { limit > last } else { limit <= last })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Order {
    pub(crate) id: u64,
    pub(crate) spec: OrderSpec,
    pub(crate) status: Status,
    /// Whether the market has reached the order's trigger price.
    pub(crate) triggered: bool,
    /// The fill price once the order has filled. Until then, its limit or trigger price.
    pub(crate) price: f64,
    pub(crate) placed_ms: u64,
    pub(crate) updated_ms: u64,
    /// The asset and amount that are reserved while the order is open.
    pub(super) reserved: (&'static str, f64),
}

impl Order {
    pub(crate) fn fill_price(&self) -> Option<f64> {
        (self.status == Status::Filled).then_some(self.price)
    }

    /// Returns the quantity that has traded.
    pub(crate) fn filled(&self) -> f64 {
        if self.status == Status::Filled { self.spec.quantity } else { 0.0 }
    }

    /// Whether the venue lists this order among the ordinary ones. A conditional order joins them, under the same id,
    /// when it triggers.
    pub(crate) fn is_ordinary(&self) -> bool {
        !self.spec.conditional || self.triggered
    }

    /// Returns the trigger that the order is still waiting for.
    pub(crate) fn pending_trigger(&self) -> Option<Trigger> {
        self.spec.trigger.filter(|_| self.status == Status::Open && !self.triggered)
    }

    /// Whether a trade at `last` would trigger the order, or fill it where it rests.
    pub(super) fn is_reached(&self, last: f64) -> bool {
        let limit = Trigger { price: self.price, on_rise: self.spec.side == Side::Sell };
        self.status == Status::Open && self.pending_trigger().unwrap_or(limit).is_reached(last)
    }
}
