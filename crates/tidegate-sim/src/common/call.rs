//! What a route's handler is given.

use serde_json::{Value, json};

use super::judge::Judge;
use super::problem::{Answer, Problem};
use super::trader::Trader;
use crate::account::{Order, Rejection, Side, Ticket, WHOLE_POSITION};
use crate::market::{Instrument, Market};
use crate::params::Params;

pub(crate) type Handler = fn(&mut Call<'_>) -> Answer;

#[derive(Debug)]
pub(crate) struct Call<'a> {
    pub(crate) now_ms: u64,
    pub(crate) market: Market,
    pub(crate) path: &'a str,
    pub(crate) params: &'a Params,
    /// The orders of a batch, each with the limit that stopped it, if one did.
    pub(crate) items: Vec<(Params, Option<Problem>)>,
    pub(crate) judge: &'a mut Judge,
    pub(crate) trader: &'a mut Trader,
}

impl<'a> Call<'a> {
    pub(crate) fn new(
        path: &'a str,
        params: &'a Params,
        judge: &'a mut Judge,
        trader: &'a mut Trader,
    ) -> Self {
        let (now_ms, market) = (judge.now_ms(), judge.market.clone());
        trader.catch_up(&market, now_ms);
        Self { now_ms, market, path, params, items: Vec::new(), judge, trader }
    }

    /// Acts on each order of the batch that no limit stopped.
    pub(crate) fn each_item(
        &mut self,
        act: impl Fn(&mut Self, &Params) -> Result<Order, Problem>,
    ) -> Vec<(Params, Result<Order, Problem>)> {
        let items = std::mem::take(&mut self.items).into_iter();
        let outcomes = items.map(|(item, stopped)| {
            let outcome = stopped.map_or_else(|| act(self, &item), Err);
            (item, outcome)
        });
        outcomes.collect()
    }

    /// Takes a ticket that could not be read too, so that every rejected order is counted here.
    pub(crate) fn place(&mut self, ticket: Result<Ticket, Problem>) -> Result<Order, Problem> {
        let placed = ticket.and_then(|ticket| {
            Ok(self.trader.account_mut(ticket.instrument.segment).place(&self.market, self.now_ms, ticket)?)
        });
        placed.inspect_err(|_| self.judge.note_rejected_order())
    }

    /// A market order that closes the caller's position. `kind` is the venue's name for its type.
    pub(crate) fn closing(&self, instrument: Instrument, kind: &'static str) -> Result<Ticket, Problem> {
        let held = self.trader.account(instrument.segment).position(instrument).quantity;
        if held == 0.0 {
            return Err(Rejection::NothingToReduce.into());
        }
        let side = if held > 0.0 { Side::Sell } else { Side::Buy };
        Ok(Ticket { reduce_only: true, ..Ticket::market(instrument, kind, side, WHOLE_POSITION) })
    }

    pub(crate) fn cancel(&mut self, order: &Order) -> Result<Order, Problem> {
        let cancelled =
            self.trader.account_mut(order.ticket.instrument.segment).cancel(self.now_ms, order.id);
        cancelled.inspect(|_| self.judge.note_cancel()).ok_or(Problem::UnknownOrder)
    }

    pub(crate) fn cancel_all(&mut self, chosen: impl Fn(&Order) -> bool) -> Vec<Order> {
        let open: Vec<_> = self.trader.open_orders().filter(|order| chosen(order)).cloned().collect();
        open.iter().filter_map(|order| self.cancel(order).ok()).collect()
    }

    /// Gives an open order whichever of the two named parameters are there.
    pub(crate) fn amend(
        &mut self,
        order: &Order,
        params: &Params,
        [quantity, price]: [&'static str; 2],
    ) -> Result<Order, Problem> {
        let account = self.trader.account_mut(order.ticket.instrument.segment);
        let amended = account.amend(
            &self.market,
            self.now_ms,
            order.id,
            params.amount(quantity)?,
            params.amount(price)?,
        )?;
        amended.ok_or(Problem::UnknownOrder)
    }
}

/// The items of a batch, which must number from 1 to `most`.
pub(crate) fn batch(
    list: Option<Vec<Value>>,
    name: &'static str,
    most: usize,
) -> Result<Vec<Params>, Problem> {
    let list = list.filter(|list| (1..=most).contains(&list.len())).ok_or(Problem::Parameter(name))?;
    Ok(list.iter().map(Params::of_object).collect())
}

/// For a route that is counted, but has nothing to tell.
pub(crate) fn empty_list(_: &mut Call<'_>) -> Answer {
    Ok(json!([]))
}
