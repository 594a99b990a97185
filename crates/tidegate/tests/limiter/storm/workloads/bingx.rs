//! The calls at BingX.

use super::{Bots, Trading, Workload};
use crate::bench::secs;

/// BingX blocks an endpoint that keeps failing, so these cancels and look-ups name no order, which might be gone.
pub(super) const BINGX: Workload = Workload {
    venue: "bingx",
    public: &[
        "/openApi/swap/v2/server/time",
        "/openApi/spot/v1/market/depth?symbol={coin}-USDT&limit=1",
        "/openApi/swap/v2/quote/trades?symbol={coin}-USDT&limit=1",
    ],
    private: &["/openApi/swap/v2/user/positions", "/openApi/swap/v2/trade/allFillOrders"],
    trading: Some(Trading {
        buy: "POST /openApi/spot/v1/trade/order?symbol={coin}-USDT&side=BUY&type=MARKET&quantity=0.001&newClientOrderId={id}",
        bid: "POST /openApi/spot/v1/trade/order?symbol={coin}-USDT&side=BUY&type=LIMIT&price=9&quantity=0.1&newClientOrderId={id}",
        exit: "POST /openApi/spot/v1/trade/order?symbol={coin}-USDT&side=SELL&type=MARKET&quantity=0.001",
        cancel: "POST /openApi/spot/v1/trade/cancelOpenOrders?symbol={coin}-USDT",
        look_ups: &["/openApi/spot/v1/trade/openOrders?symbol={coin}-USDT"],
        market_orders: &[
            "POST /openApi/spot/v1/trade/order?symbol={coin}-USDT&side=BUY&type=MARKET&quantity=0.001",
        ],
        rest: secs(1),
        stream: Some(["/market", r#"{"id":"{id}","reqType":"sub","dataType":"coin{id}@ticker"}"#]),
        bots: Bots::Makers,
        ..Trading::USUAL
    }),
    longest_wait: secs(300),
    minutes: 6,
};
