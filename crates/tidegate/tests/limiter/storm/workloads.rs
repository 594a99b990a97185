//! The calls that the simulated bots make at each venue. The routes have short replies, which keeps a long run quick.

use std::time::Duration;

use crate::bench::{millis, secs};

/// Each call is a line as for a [`SimCall`](crate::world::SimCall). `{coin}` and `{id}` are filled in.
pub(super) struct Workload {
    pub(super) venue: &'static str,
    pub(super) public: &'static [&'static str],
    pub(super) private: &'static [&'static str],
    pub(super) trading: Option<Trading>,
    /// The longest that a caller may wait in the queue: several times what the slowest pool needs to serve everyone.
    pub(super) longest_wait: Duration,
    /// How long a full run injects faults for. Slow venues cost more time for each call, so they get no more than quick
    /// ones.
    pub(super) minutes: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Trading {
    /// A market order, and a limit order that rests.
    pub(super) buy: &'static str,
    pub(super) bid: &'static str,
    /// A reduce-only order, or a spot market sell.
    pub(super) exit: &'static str,
    pub(super) amend: Option<&'static str>,
    pub(super) cancel: &'static str,
    /// Every place where an order can be.
    pub(super) look_ups: &'static [&'static str],
    /// Market orders with no client id, singly or in batches.
    pub(super) market_orders: &'static [&'static str],
    /// The least rest between a bot's orders, as no read is promised a turn if those take the whole budget.
    pub(super) rest: Duration,
    pub(super) stream: &'static str,
    pub(super) subscribe: &'static str,
}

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
            stream: $stream,
            subscribe: r#"{"method":"SUBSCRIBE","params":["coin{id}@trade"],"id":{id}}"#,
        }
    };
}

const BINANCE: Workload = Workload {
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

pub(super) static VENUES: [Workload; 9] = [
    BINANCE,
    Workload { venue: "binance-us", private: &[], public: BINANCE.public.split_at(7).0, ..BINANCE },
    Workload {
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
        ..BINANCE
    },
    Workload {
        venue: "binance-coinm",
        public: &[
            "/dapi/v1/ping",
            "/dapi/v1/time",
            "/dapi/v1/klines?symbol={coin}USD_PERP&interval=1m&limit=1",
            "/dapi/v1/klines?symbol={coin}USD_PERP&interval=1m&limit=1&startTime=1790000000000",
            "/dapi/v1/trades?symbol={coin}USD_PERP&limit=1",
        ],
        private: &["/dapi/v1/income"],
        trading: Some(binance_trading!(
            "/dapi/v1/order",
            "{coin}USD_PERP",
            "0.01",
            "&reduceOnly=true",
            "/ws"
        )),
        ..BINANCE
    },
    Workload {
        venue: "okx",
        public: &[
            "/api/v5/public/time",
            "/api/v5/market/books?instId={coin}-USDT",
            "/api/v5/market/trades?instId={coin}-USDT&limit=1",
            "/api/v5/market/candles?instId={coin}-USDT&limit=1",
            "/api/v5/public/open-interest?instType=SWAP&instId={coin}-USDT-SWAP",
            "/api/v5/public/funding-rate-history?instId={coin}-USDT-SWAP",
        ],
        private: &[
            "/api/v5/trade/orders-algo-pending?ordType=oco",
            "/api/v5/account/bills",
            "/api/v5/asset/balances",
        ],
        trading: Some(Trading {
            buy: r#"POST /api/v5/trade/order {"instId":"{coin}-USDT-SWAP","tdMode":"cross","side":"buy","ordType":"market","sz":"0.0001","clOrdId":"{id}"}"#,
            bid: r#"POST /api/v5/trade/order {"instId":"{coin}-USDT-SWAP","tdMode":"cross","side":"buy","ordType":"limit","px":"9","sz":"0.0001","clOrdId":"{id}"}"#,
            amend: Some(
                r#"POST /api/v5/trade/amend-order {"instId":"{coin}-USDT-SWAP","clOrdId":"{id}","newPx":"8"}"#,
            ),
            exit: r#"POST /api/v5/trade/order {"instId":"{coin}-USDT-SWAP","tdMode":"cross","side":"sell","ordType":"market","sz":"0.0001","reduceOnly":true}"#,
            cancel: r#"POST /api/v5/trade/cancel-order {"instId":"{coin}-USDT-SWAP","clOrdId":"{id}"}"#,
            look_ups: &["/api/v5/trade/order?instId={coin}-USDT-SWAP&clOrdId={id}"],
            market_orders: &[
                r#"POST /api/v5/trade/batch-orders [{"instId":"{coin}-USDT-SWAP","tdMode":"cross","side":"buy","ordType":"market","sz":"0.0001"}]"#,
                r#"POST /api/v5/trade/batch-orders [{"instId":"{coin}-USDT-SWAP","tdMode":"cross","side":"buy","ordType":"market","sz":"0.0001"},{"instId":"BNB-USDT","tdMode":"cash","side":"buy","ordType":"market","sz":"1"}]"#,
            ],
            rest: millis(100),
            stream: "/ws/v5/public",
            subscribe: r#"{"op":"subscribe","args":[{"channel":"trades","instId":"coin{id}"}]}"#,
        }),
        longest_wait: secs(120),
        minutes: 6,
    },
    Workload {
        venue: "bybit",
        public: &[
            "/v5/market/time",
            "/v5/market/orderbook?category=spot&symbol={coin}USDT&limit=1",
            "/v5/market/risk-limit?category=linear",
            "/v5/market/funding/history?category=linear&symbol={coin}USDT",
        ],
        private: &[
            "/v5/account/fee-rate",
            "/v5/account/transaction-log",
            "/v5/position/closed-pnl?category=linear",
        ],
        trading: Some(Trading {
            buy: r#"POST /v5/order/create {"category":"linear","symbol":"{coin}USDT","side":"Buy","orderType":"Market","qty":"0.0001","orderLinkId":"{id}"}"#,
            bid: r#"POST /v5/order/create {"category":"linear","symbol":"{coin}USDT","side":"Buy","orderType":"Limit","price":"9","qty":"0.0001","orderLinkId":"{id}"}"#,
            amend: Some(
                r#"POST /v5/order/amend {"category":"linear","symbol":"{coin}USDT","orderLinkId":"{id}","price":"8"}"#,
            ),
            exit: r#"POST /v5/order/create {"category":"linear","symbol":"{coin}USDT","side":"Sell","orderType":"Market","qty":"0.0001","reduceOnly":true}"#,
            cancel: r#"POST /v5/order/cancel {"category":"linear","symbol":"{coin}USDT","orderLinkId":"{id}"}"#,
            look_ups: &["/v5/order/realtime?category=linear&symbol={coin}USDT&orderLinkId={id}"],
            market_orders: &[
                r#"POST /v5/order/create {"category":"spot","symbol":"{coin}USDT","side":"Buy","orderType":"Market","qty":"1"}"#,
                r#"POST /v5/order/create-batch {"category":"linear","request":[{"symbol":"{coin}USDT","side":"Buy","orderType":"Market","qty":"0.0001"},{"symbol":"BNBUSDT","side":"Buy","orderType":"Market","qty":"0.0001"}]}"#,
            ],
            rest: millis(100),
            stream: "/v5/public/spot",
            subscribe: r#"{"op":"subscribe","req_id":"{id}","args":["coin{id}"]}"#,
        }),
        longest_wait: secs(120),
        minutes: 6,
    },
    Workload {
        venue: "bitget",
        public: &[
            "/api/v2/public/time",
            "/api/v3/market/time",
            "/api/v2/margin/currencies",
            "/api/v2/spot/market/orderbook?symbol={coin}USDT&limit=1",
            "/api/v2/mix/market/history-fund-rate?symbol={coin}USDT&productType=USDT-FUTURES",
            "/api/v3/market/orderbook?category=SPOT&symbol={coin}USDT&limit=1",
        ],
        private: &["/api/v2/spot/account/bills"],
        trading: Some(Trading {
            buy: r#"POST /api/v2/spot/trade/place-order {"symbol":"{coin}USDT","side":"buy","orderType":"market","size":"1","clientOid":"{id}"}"#,
            bid: r#"POST /api/v2/spot/trade/place-order {"symbol":"{coin}USDT","side":"buy","orderType":"limit","price":"9","size":"0.1","clientOid":"{id}"}"#,
            amend: None,
            exit: r#"POST /api/v2/spot/trade/place-order {"symbol":"{coin}USDT","side":"sell","orderType":"market","size":"0.001"}"#,
            cancel: r#"POST /api/v2/spot/trade/cancel-order {"symbol":"{coin}USDT","clientOid":"{id}"}"#,
            look_ups: &["/api/v2/spot/trade/orderInfo?clientOid={id}"],
            market_orders: &[
                r#"POST /api/v2/spot/trade/batch-orders {"symbol":"{coin}USDT","orderList":[{"side":"buy","orderType":"market","size":"1"}]}"#,
            ],
            rest: millis(100),
            stream: "/v2/ws/public",
            subscribe: r#"{"op":"subscribe","args":[{"channel":"trade","instId":"coin{id}"}]}"#,
        }),
        longest_wait: secs(300),
        minutes: 6,
    },
    Workload {
        venue: "kraken",
        public: &[
            "/0/public/Time",
            "/0/public/Depth?pair={coin}USD&count=1",
            "/0/public/Trades?pair={coin}USD&count=1",
        ],
        private: &["POST /0/private/TradeBalance", "POST /0/private/OpenOrders", "POST /0/private/Ledgers"],
        trading: Some(Trading {
            buy: "POST /0/private/AddOrder pair={coin}USD&type=buy&ordertype=market&volume=0.0001&cl_ord_id={id}",
            bid: "POST /0/private/AddOrder pair={coin}USD&type=buy&ordertype=limit&price=9&volume=0.1&cl_ord_id={id}",
            amend: Some("POST /0/private/AmendOrder cl_ord_id={id}&limit_price=8"),
            exit: "POST /0/private/AddOrder pair={coin}USD&type=sell&ordertype=market&volume=0.0001",
            cancel: "POST /0/private/CancelOrder cl_ord_id={id}",
            look_ups: &[
                "POST /0/private/OpenOrders cl_ord_id={id}",
                "POST /0/private/ClosedOrders cl_ord_id={id}",
            ],
            market_orders: &[
                "POST /0/private/AddOrder pair={coin}USD&type=buy&ordertype=market&volume=0.0001",
            ],
            rest: secs(2),
            stream: "/v2",
            subscribe: r#"{"method":"subscribe","req_id":{id},"params":{"channel":"trade","symbol":["coin{id}"]}}"#,
        }),
        longest_wait: secs(1_800),
        minutes: 10,
    },
    Workload {
        venue: "kraken-futures",
        public: &["/derivatives/api/v3/tickers/PF_ETHUSD"],
        private: &[
            "/derivatives/api/v3/leveragepreferences",
            "/derivatives/api/v3/orders/status?cliOrdIds=none",
            "/derivatives/api/v3/unwindqueue",
            "/api/history/v3/triggers",
        ],
        trading: Some(Trading {
            buy: "POST /derivatives/api/v3/sendorder symbol=PF_ETHUSD&side=buy&orderType=mkt&size=0.0001&cliOrdId={id}",
            bid: "POST /derivatives/api/v3/sendorder symbol=PF_ETHUSD&side=buy&orderType=lmt&limitPrice=9&size=0.1&cliOrdId={id}",
            amend: Some("POST /derivatives/api/v3/editorder cliOrdId={id}&limitPrice=8"),
            exit: "POST /derivatives/api/v3/sendorder symbol=PF_ETHUSD&side=sell&orderType=mkt&size=0.0001&reduceOnly=true",
            cancel: "POST /derivatives/api/v3/cancelorder cliOrdId={id}",
            look_ups: &["/derivatives/api/v3/orders/status?cliOrdIds={id}", "/api/history/v3/orders"],
            market_orders: &[
                "POST /derivatives/api/v3/sendorder symbol=PF_ETHUSD&side=buy&orderType=mkt&size=0.0001",
            ],
            rest: secs(8),
            stream: "/ws/v1",
            subscribe: r#"{"event":"subscribe","feed":"trade","product_ids":["coin{id}"]}"#,
        }),
        longest_wait: secs(900),
        minutes: 10,
    },
];

/// A made-up API with one pool, which is how users describe their own.
pub(super) static OWN_API: Workload = Workload {
    venue: "own API",
    public: &["/read", "/read", "/read?cost=2", "/read?cost=9"],
    private: &[],
    trading: None,
    longest_wait: secs(120),
    minutes: 5,
};
