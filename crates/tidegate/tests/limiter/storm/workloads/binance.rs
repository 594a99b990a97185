//! The calls at Binance.

use super::{Bots, Trading, Workload};
use crate::bench::{millis, secs};

macro_rules! binance_trading {
    ($path:literal, $symbol:literal, $size:literal, $closing:literal, $stream:literal) => {
        Trading {
            buy: concat!(
                "POST ",
                $path,
                " symbol=",
                $symbol,
                "&side=BUY&type=MARKET&quantity=",
                $size,
                "&newClientOrderId={id}"
            ),
            bid: concat!(
                "POST ",
                $path,
                " symbol=",
                $symbol,
                "&side=BUY&type=LIMIT&price=9&quantity=",
                $size,
                "&newClientOrderId={id}"
            ),
            exit: concat!(
                "POST ",
                $path,
                " symbol=",
                $symbol,
                "&side=SELL&type=MARKET&quantity=",
                $size,
                $closing
            ),
            amend: None,
            cancel: concat!("DELETE ", $path, " symbol=", $symbol, "&origClientOrderId={id}"),
            look_ups: &[concat!($path, "?symbol=", $symbol, "&origClientOrderId={id}")],
            market_orders: &[concat!(
                "POST ",
                $path,
                " symbol=",
                $symbol,
                "&side=BUY&type=MARKET&quantity=",
                $size
            )],
            rest: millis(200),
            stream: Some([$stream, r#"{"method":"SUBSCRIBE","params":["coin{id}@trade"],"id":{id}}"#]),
            ..Trading::USUAL
        }
    };
}

pub(super) const SPOT: Workload = Workload {
    venue: "binance",
    public: &[
        "/api/v3/ping",
        "/api/v3/time",
        "/api/v3/klines?symbol={coin}USDT&interval=1m&limit=1",
        "/api/v3/klines?symbol={coin}USDT&interval=1m&limit=1&startTime=1790000000000",
        "/api/v3/ticker/price?symbol={coin}USDT",
        "/api/v3/depth?symbol={coin}USDT&limit=1",
        "/api/v3/trades?symbol={coin}USDT&limit=1",
        "/sapi/v1/system/status",
    ],
    private: &["/sapi/v1/capital/withdraw/history", "/sapi/v1/capital/deposit/hisrec"],
    trading: Some(binance_trading!("/api/v3/order", "{coin}USDT", "0.0001", "", "/ws")),
    longest_wait: secs(300),
    minutes: 6,
};

pub(super) const US: Workload =
    Workload { venue: "binance-us", private: &[], public: SPOT.public.split_at(7).0, ..SPOT };

pub(super) const USDM: Workload = Workload {
    venue: "binance-usdm",
    public: &[
        "/fapi/v1/ping",
        "/fapi/v1/time",
        "/fapi/v1/klines?symbol={coin}USDT&interval=1m&limit=1",
        "/fapi/v1/klines?symbol={coin}USDT&interval=1m&limit=1&startTime=1790000000000",
        "/fapi/v2/ticker/price?symbol={coin}USDT",
        "/fapi/v1/aggTrades?symbol={coin}USDT&limit=1",
        "/fapi/v1/fundingInfo",
        "/futures/data/openInterestHist?symbol={coin}USDT&period=5m",
    ],
    private: &["/fapi/v1/income", "/fapi/v1/positionSide/dual"],
    trading: Some(binance_trading!(
        "/fapi/v1/order",
        "{coin}USDT",
        "0.0001",
        "&reduceOnly=true",
        "/market/ws"
    )),
    longest_wait: secs(900),
    ..SPOT
};

pub(super) const COINM: Workload = Workload {
    venue: "binance-coinm",
    public: &[
        "/dapi/v1/ping",
        "/dapi/v1/time",
        "/dapi/v1/klines?symbol={coin}USD_PERP&interval=1m&limit=1",
        "/dapi/v1/klines?symbol={coin}USD_PERP&interval=1m&limit=1&startTime=1790000000000",
        "/dapi/v1/trades?symbol={coin}USD_PERP&limit=1",
    ],
    private: &["/dapi/v1/income"],
    trading: Some(binance_trading!("/dapi/v1/order", "{coin}USD_PERP", "0.01", "&reduceOnly=true", "/ws")),
    ..SPOT
};

pub(super) const PORTFOLIO: Workload = Workload {
    venue: "binance-portfolio",
    public: &["/papi/v1/ping"],
    private: &[
        "/papi/v1/um/positionRisk?symbol={coin}USDT",
        "/papi/v1/rateLimit/order",
        "/papi/v1/cm/positionRisk",
    ],
    trading: Some(Trading {
        stream: None,
        ..binance_trading!("/papi/v1/um/order", "{coin}USDT", "0.0001", "&reduceOnly=true", "")
    }),
    ..SPOT
};

/// Options has no market orders, so a limit order that crosses the book stands in for one.
pub(super) const OPTIONS: Workload = Workload {
    venue: "binance-options",
    public: &[
        "/eapi/v1/ping",
        "/eapi/v1/time",
        "/eapi/v1/depth?symbol={coin}-991225-0.001-C&limit=1",
        "/eapi/v1/trades?symbol={coin}-991225-0.001-C&limit=1",
    ],
    private: &["/eapi/v1/position?symbol={coin}-991225-0.001-C"],
    trading: Some(Trading {
        buy: "POST /eapi/v1/order symbol={coin}-991225-0.001-C&side=BUY&type=LIMIT&price=9000&quantity=0.01&clientOrderId={id}",
        bid: "POST /eapi/v1/order symbol={coin}-991225-0.001-C&side=BUY&type=LIMIT&price=9&quantity=0.01&clientOrderId={id}",
        exit: "POST /eapi/v1/order symbol={coin}-991225-0.001-C&side=SELL&type=LIMIT&price=9&quantity=0.01&reduceOnly=true",
        cancel: "DELETE /eapi/v1/order symbol={coin}-991225-0.001-C&clientOrderId={id}",
        look_ups: &["/eapi/v1/order?symbol={coin}-991225-0.001-C&clientOrderId={id}"],
        market_orders: &[
            "POST /eapi/v1/order symbol={coin}-991225-0.001-C&side=BUY&type=LIMIT&price=9000&quantity=0.01",
        ],
        rest: secs(2),
        bots: Bots::Makers,
        ..Trading::USUAL
    }),
    longest_wait: secs(300),
    minutes: 6,
};
