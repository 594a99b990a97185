//! Serves market data, orders and funds from [templates](super::template), for one kind of market at a venue.

use serde_json::Value;

use super::template::{Fact, fill};
use crate::account::{Order, Side};
use crate::common::{Call, CandleQuery, Listing, OrderResult, assets, instrument_named, uuid};
use crate::error::{CallError, CallResult};
use crate::market::{COINS, Candle, Instrument, Market, Segment};
use crate::params::Params;
use crate::time::DAY_MS;

/// The instruments of one segment, as a venue names them.
///
/// Every template of an instrument has `$symbol`, `$coin`, `$index` (its position in the list), `$tick`, `$step`,
/// `$price_decimals`, `$quantity_decimals` and `$lot` (the quantity at each level of the book). The methods name the rest.
#[derive(Debug)]
pub(crate) struct Markets {
    pub(crate) segment: Segment,
    pub(crate) symbol: fn(Instrument) -> String,
    /// The parameter in which a call has the symbol.
    pub(crate) param: &'static str,
}

/// The parameters of a venue's candle requests.
#[derive(Debug)]
pub(crate) struct CandleParams {
    pub(crate) interval: &'static str,
    pub(crate) parse_interval: fn(&str) -> Option<u64>,
    pub(crate) from: &'static str,
    pub(crate) to: &'static str,
    /// The milliseconds in one unit of `from` and `to`.
    pub(crate) unit_ms: u64,
    /// The parameter with the number of candles, its default and its maximum.
    pub(crate) count: (&'static str, u64, u64),
    pub(crate) is_newest_first: bool,
}

impl Markets {
    pub(crate) fn named(&self, params: &Params) -> Result<Instrument, CallError> {
        instrument_named(params.required(self.param)?, &[self.segment], self.symbol)
    }

    /// Returns the instrument that the call names, or else all of them.
    pub(crate) fn selected(&self, params: &Params) -> Result<Vec<Instrument>, CallError> {
        match params.get(self.param) {
            Some(_) => Ok(vec![self.named(params)?]),
            None => Ok(Instrument::all(self.segment).collect()),
        }
    }

    /// Describes an instrument with `$now`, `$last`, `$bid` and `$ask`, and the last day's `$open`, `$high`, `$low`,
    /// `$volume` and `$turnover`.
    pub(crate) fn ticker(
        &self,
        instrument: Instrument,
        market: &Market,
        now_ms: u64,
        template: &str,
    ) -> Value {
        let day = instrument.coin.candle(market, now_ms.saturating_sub(DAY_MS), now_ms);
        fill(template, |name| match name {
            "now" => Some(Fact::TimeMs(now_ms)),
            "last" | "bid" => Some(Fact::Amount(day.close)),
            "ask" => Some(Fact::Amount(day.close + instrument.coin.tick())),
            _ => candle_fact(&day, name).or_else(|| self.fact(instrument, name)),
        })
    }

    /// Describes the instrument that the call names, as [`ticker`](Self::ticker) does.
    pub(crate) fn one(&self, call: &Call<'_>, template: &str) -> CallResult {
        Ok(self.ticker(self.named(call.params)?, call.market, call.now_ms, template))
    }

    /// Lists the [selected](Self::selected) instruments, as [`ticker`](Self::ticker) describes them.
    pub(crate) fn list(&self, call: &Call<'_>, template: &str) -> CallResult {
        let selected = self.selected(call.params)?.into_iter();
        Ok(selected.map(|instrument| self.ticker(instrument, call.market, call.now_ms, template)).collect())
    }

    /// Describes the book with `$now`, `$bids` and `$asks`. Each `level` has `$price` and `$quantity`.
    pub(crate) fn book(&self, call: &Call<'_>, depth: u64, level: &str, template: &str) -> CallResult {
        let instrument = self.named(call.params)?;
        let [bids, asks] = call.book(instrument.coin, depth, |price, quantity| {
            fill(level, |name| amount_fact(&[("price", price), ("quantity", quantity)], name))
        });
        Ok(fill(template, |name| match name {
            "now" => Some(Fact::TimeMs(call.now_ms)),
            "bids" => Some(Fact::Json(bids.clone().into())),
            "asks" => Some(Fact::Json(asks.clone().into())),
            _ => self.fact(instrument, name),
        }))
    }

    /// Lists the candles that `params` asks for, each with `$time`, `$end`, `$interval`, `$open`, `$high`, `$low`,
    /// `$close`, `$volume` and `$turnover`.
    pub(crate) fn candles(
        &self,
        call: &Call<'_>,
        params: &Params,
        names: &CandleParams,
        template: &str,
    ) -> CallResult {
        let (instrument, interval) = (self.named(params)?, params.required(names.interval)?);
        let time_ms = |name| Some(params.parsed::<u64>(name)?.saturating_mul(names.unit_ms));
        let (count, usual, most) = names.count;
        let query = CandleQuery {
            interval_ms: (names.parse_interval)(interval).ok_or(CallError::Parameter(names.interval))?,
            from_ms: time_ms(names.from),
            to_ms: time_ms(names.to),
            max: params.rows(count, usual, most),
        };
        let row = |(open_ms, candle)| {
            fill(template, |name| match name {
                "time" => Some(Fact::TimeMs(open_ms)),
                "end" => Some(Fact::TimeMs(open_ms + query.interval_ms - 1)),
                "interval" => Some(Fact::text(interval)),
                _ => candle_fact(&candle, name).or_else(|| self.fact(instrument, name)),
            })
        };
        let rows = call.candles(instrument.coin, query.forwards_if_open_ended()).map(row);
        Ok(if names.is_newest_first { rows.rev().collect() } else { rows.collect() })
    }

    /// Lists the latest public trades, newest first, each with `$time` and `$price`.
    pub(crate) fn trades(&self, call: &Call<'_>, count: u64, template: &str) -> CallResult {
        let instrument = self.named(call.params)?;
        let row = |(time_ms, price)| {
            fill(template, |name| match name {
                "time" => Some(Fact::TimeMs(time_ms)),
                "price" => Some(Fact::Amount(price)),
                _ => self.fact(instrument, name),
            })
        };
        Ok(call.trades(instrument.coin, count).map(row).collect())
    }

    /// Finds one of the caller's orders in this segment, by whichever of its ids is given.
    pub(crate) fn find(&self, call: &Call<'_>, id: Option<&str>, client_id: Option<&str>) -> OrderResult {
        let order = call.trader.find(id, client_id)?;
        (order.spec.instrument.segment == self.segment).then(|| order.clone()).ok_or(CallError::UnknownOrder)
    }

    /// Describes an order. An amount that it does not have is 0.
    ///
    /// | Kind | Names |
    /// |---|---|
    /// | Text | `$id`, `$uuid`, `$client_id`, `$kind` (the venue's name for its type) |
    /// | Choices | `$side(buy\|sell)`, `$type(market\|limit)`, `$status(open\|filled\|cancelled)`, `$state(open\|filled\|cancelled\|untriggered)`, `$direction(up\|down)` |
    /// | Flags | `$reduce_only`, `$is_stop`, `$triggered` |
    /// | Amounts | `$quantity`, `$filled`, `$left`, `$signed_quantity`, `$signed_left`, `$limit`, `$trigger`, `$fill_price`, `$value` (of what has filled) |
    /// | Times | `$placed`, `$updated` |
    pub(crate) fn order(&self, order: &Order, template: &str) -> Value {
        let spec = &order.spec;
        let (is_sell, left) = (spec.side == Side::Sell, spec.quantity - order.filled());
        let sign = if is_sell { -1.0 } else { 1.0 };
        let amounts = [
            ("quantity", spec.quantity),
            ("filled", order.filled()),
            ("left", left),
            ("signed_quantity", sign * spec.quantity),
            ("signed_left", sign * left),
            ("limit", spec.limit.unwrap_or(0.0)),
            ("trigger", spec.trigger_price().unwrap_or(0.0)),
            ("fill_price", order.fill_price().unwrap_or(0.0)),
            ("value", spec.instrument.value(order.filled(), order.price)),
        ];
        const STATES: &[&str] = &["open", "filled", "cancelled", "untriggered"];
        fill(template, |name| {
            Some(match name {
                "id" => Fact::Count(order.id),
                "uuid" => Fact::text(uuid(order)),
                "client_id" => Fact::text(&spec.client_id),
                "kind" => Fact::text(spec.kind),
                "side" => Fact::Choice(is_sell.into(), &["buy", "sell"]),
                "type" => Fact::Choice(spec.limit.is_some().into(), &["market", "limit"]),
                "state" if order.pending_trigger().is_some() => Fact::Choice(3, STATES),
                "status" | "state" => Fact::Choice(order.status as usize, STATES),
                "direction" => {
                    Fact::Choice(spec.trigger.is_none_or(|at| !at.on_rise).into(), &["up", "down"])
                }
                "reduce_only" => Fact::flag(spec.reduce_only),
                "is_stop" => Fact::flag(spec.trigger.is_some()),
                "triggered" => Fact::flag(order.triggered),
                "placed" => Fact::TimeMs(order.placed_ms),
                "updated" => Fact::TimeMs(order.updated_ms),
                _ => return amount_fact(&amounts, name).or_else(|| self.fact(spec.instrument, name)),
            })
        })
    }

    /// Lists the caller's orders in the [selected](Self::selected) instruments that `is_listed` accepts, newest first.
    pub(crate) fn orders(
        &self,
        call: &Call<'_>,
        listing: Listing,
        is_listed: impl Fn(&Order) -> bool,
        template: &str,
    ) -> CallResult {
        let selected = self.selected(call.params)?;
        let listed = call
            .orders(listing)
            .filter(|order| selected.contains(&order.spec.instrument) && is_listed(order));
        Ok(listed.map(|order| self.order(order, template)).collect())
    }

    /// Cancels the caller's orders in the [selected](Self::selected) instruments that `is_meant` accepts, and lists them.
    pub(crate) fn cancel_all(
        &self,
        call: &mut Call<'_>,
        is_meant: impl Fn(&Order) -> bool,
        template: &str,
    ) -> CallResult {
        let selected = self.selected(call.params)?;
        let cancelled = call.cancel_all(|order| selected.contains(&order.spec.instrument) && is_meant(order));
        Ok(cancelled.iter().map(|order| self.order(order, template)).collect())
    }

    /// Lists the caller's funds in this segment, each with `$asset`, `$total`, `$free` and `$locked`.
    pub(crate) fn balances(&self, call: &Call<'_>, template: &str) -> CallResult {
        let rows = call.trader.account(self.segment).balances.iter().map(|(asset, balance)| {
            let amounts = [("total", balance.total), ("free", balance.free()), ("locked", balance.locked)];
            fill(template, |name| {
                if name == "asset" { Some(Fact::text(*asset)) } else { amount_fact(&amounts, name) }
            })
        });
        Ok(rows.collect())
    }

    /// Lists every asset, each with `$asset` and `$index`.
    pub(crate) fn assets(template: &str) -> CallResult {
        let row = |(index, asset): (u64, &str)| {
            fill(template, |name| match name {
                "asset" => Some(Fact::text(asset)),
                "index" => Some(Fact::Count(index)),
                _ => None,
            })
        };
        Ok((0..).zip(assets()).map(row).collect())
    }

    /// Lists the caller's positions in the [selected](Self::selected) instruments, each with `$now`, `$side(long|short)`,
    /// `$quantity`, `$signed_quantity`, `$entry_price`, `$last`, `$value`, `$leverage`, `$margin` and `$unrealised`.
    pub(crate) fn positions(&self, call: &Call<'_>, template: &str) -> CallResult {
        let (selected, held) =
            (self.selected(call.params)?, call.trader.account(self.segment).open_positions());
        let rows =
            held.filter(|(instrument, _)| selected.contains(instrument)).map(|(instrument, position)| {
                let last = call.last_price(instrument.coin);
                let amounts = [
                    ("quantity", position.quantity.abs()),
                    ("signed_quantity", position.quantity),
                    ("entry_price", position.entry_price),
                    ("last", last),
                    ("value", instrument.value(position.quantity.abs(), last)),
                    ("leverage", position.leverage.into()),
                    ("margin", position.margin),
                    ("unrealised", call.unrealised(instrument, position)),
                ];
                fill(template, |name| match name {
                    "now" => Some(Fact::TimeMs(call.now_ms)),
                    "side" => Some(Fact::Choice((position.quantity < 0.0).into(), &["long", "short"])),
                    _ => amount_fact(&amounts, name).or_else(|| self.fact(instrument, name)),
                })
            });
        Ok(rows.collect())
    }

    fn fact(&self, instrument @ Instrument { coin, .. }: Instrument, name: &str) -> Option<Fact> {
        Some(match name {
            "symbol" => Fact::text((self.symbol)(instrument)),
            "coin" => Fact::text(coin.name),
            "index" => Fact::Count(COINS.iter().position(|listed| listed == coin)? as u64),
            "price_decimals" => Fact::Count(coin.price_decimals as u64),
            "quantity_decimals" => Fact::Count(coin.quantity_decimals as u64),
            _ => {
                return amount_fact(
                    &[("tick", coin.tick()), ("step", coin.quantity_step()), ("lot", coin.lot())],
                    name,
                );
            }
        })
    }
}

fn amount_fact(amounts: &[(&str, f64)], name: &str) -> Option<Fact> {
    amounts.iter().find(|(known, _)| *known == name).map(|(_, amount)| Fact::Amount(*amount))
}

fn candle_fact(&Candle { open, high, low, close, volume }: &Candle, name: &str) -> Option<Fact> {
    let prices = [("open", open), ("high", high), ("low", low), ("close", close)];
    amount_fact(&prices, name)
        .or_else(|| amount_fact(&[("volume", volume), ("turnover", volume * close)], name))
}
