//! Defines [`Call`], through which a route's handler reads its parameters and acts on the caller's orders.

use serde_json::{Value, json};

use super::enforcer::Enforcer;
use super::trader::Trader;
use crate::account::{Order, OrderSpec, Position, Side, Status, WHOLE_POSITION};
use crate::error::{CallError, CallResult};
use crate::market::{Instrument, Market};
use crate::params::Params;

/// The order that an action placed, amended or cancelled.
pub(crate) type OrderResult = Result<Order, CallError>;

/// Places, amends or cancels the order in the given parameters, which may be one item of a batch.
pub(crate) type OrderAction<T = ()> = fn(&mut Call<'_, T>, &Params) -> OrderResult;

pub(crate) type Handler<T = ()> = fn(&mut Call<'_, T>) -> CallResult;

/// Which of a trader's orders a route lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Listing {
    All,
    Open,
    Ended,
    Fills,
}

/// A request that has been authenticated, together with the state that it may read and change.
#[derive(Debug)]
pub(crate) struct Call<'a, T = ()> {
    pub(crate) now_ms: u64,
    pub(crate) market: &'a Market,
    pub(crate) path: &'a str,
    pub(crate) params: &'a Params,
    /// The orders of a batch. One that a rate limit refused comes with that error.
    pub(crate) items: Vec<(Params, Option<CallError>)>,
    pub(crate) enforcer: &'a mut Enforcer,
    pub(crate) trader: &'a mut Trader,
    /// Anything else that the venue's handlers need, such as the limits of the caller's tier.
    pub(crate) context: T,
}

impl<T> Call<'_, T> {
    /// Runs `act` on each order of the batch that no limit refused, and returns a result for every order.
    pub(crate) fn each_item(&mut self, act: OrderAction<T>) -> Vec<(Params, OrderResult)> {
        let mut results = Vec::new();
        for (item, refusal) in std::mem::take(&mut self.items) {
            let result = refusal.map_or_else(|| act(self, &item), Err);
            results.push((item, result));
        }
        results
    }

    /// Returns the caller's orders that belong in `listing`, newest first within each segment.
    pub(crate) fn orders(&self, listing: Listing) -> impl Iterator<Item = &Order> {
        self.trader.orders().filter(move |order| match listing {
            Listing::All => true,
            Listing::Open => order.status == Status::Open,
            Listing::Ended => order.status != Status::Open,
            Listing::Fills => order.status == Status::Filled,
        })
    }

    /// Returns the profit that closing a position at the last price would make.
    pub(crate) fn unrealised(&self, instrument: Instrument, position: Position) -> f64 {
        instrument.profit(position.quantity, position.entry_price, self.last_price(instrument.coin))
    }

    /// Places an order. The argument may be a parse error, so that every rejected order is counted in this one place.
    pub(crate) fn place(&mut self, spec: Result<OrderSpec, CallError>) -> OrderResult {
        let placed = spec.and_then(|spec| {
            self.trader.account_mut(spec.instrument.segment).place(self.market, self.now_ms, spec)
        });
        placed.inspect_err(|_| self.enforcer.record_rejected_orders(1))
    }

    /// Builds a market order that closes the caller's position. `kind` is the venue's name for its type.
    pub(crate) fn closing(&self, instrument: Instrument, kind: &'static str) -> Result<OrderSpec, CallError> {
        let held = self.trader.account(instrument.segment).position(instrument).quantity;
        if held == 0.0 {
            return Err(CallError::NothingToReduce);
        }
        let side = if held > 0.0 { Side::Sell } else { Side::Buy };
        Ok(OrderSpec { reduce_only: true, ..OrderSpec::market(instrument, kind, side, WHOLE_POSITION) })
    }

    pub(crate) fn cancel(&mut self, order: &Order) -> OrderResult {
        let cancelled = self.trader.account_mut(order.spec.instrument.segment).cancel(self.now_ms, order.id);
        cancelled.inspect(|_| self.enforcer.current.cancelled = true).ok_or(CallError::UnknownOrder)
    }

    pub(crate) fn cancel_all(&mut self, selected: impl Fn(&Order) -> bool) -> Vec<Order> {
        let open: Vec<_> = self.trader.open_orders().filter(|order| selected(order)).cloned().collect();
        open.iter().filter_map(|order| self.cancel(order).ok()).collect()
    }

    /// Amends an open order. The last argument names the parameters that hold the new quantity, limit price and
    /// trigger price, and each may be absent.
    pub(crate) fn amend(&mut self, order: &Order, params: &Params, names: [&'static str; 3]) -> OrderResult {
        // Venues write the limit price of a stop that trades at market as 0 or -1.
        let read =
            |name| if matches!(params.get(name), Some("0" | "-1")) { Ok(None) } else { params.amount(name) };
        let [quantity, limit, trigger] = names;
        let (quantity, trigger) = (params.amount(quantity)?, params.amount(trigger)?);
        let limit = if order.spec.trigger.is_some() { read(limit)? } else { params.amount(limit)? };
        let account = self.trader.account_mut(order.spec.instrument.segment);
        account.amend(self.market, self.now_ms, order.id, quantity, limit, trigger)
    }
}

/// Splits a batch into its items, and fails unless there are 1 to `max` of them.
pub(crate) fn parse_batch(
    list: Option<Vec<Value>>,
    name: &'static str,
    max: usize,
) -> Result<Vec<Params>, CallError> {
    let list = list.filter(|list| (1..=max).contains(&list.len())).ok_or(CallError::Parameter(name))?;
    Ok(list.iter().map(Params::of_object).collect())
}

/// Handles a route that counts against its limit but for which the simulator has no data.
pub(crate) fn empty_list<T>(_: &mut Call<'_, T>) -> CallResult {
    Ok(json!([]))
}
