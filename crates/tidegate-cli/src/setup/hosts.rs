//! Which of the gateway's venues stands in for each host that clients call.

#[derive(Debug)]
pub(super) struct Host {
    pub(super) name: &'static str,
    pub(super) venue: &'static str,
    /// One client object calls every host of its exchange, so a recipe routes them all.
    exchange: &'static str,
    pub(super) ccxt_class: &'static str,
    /// A call that needs no key, and whose reply gives the venue's time.
    pub(super) time_path: &'static str,
}

static HOSTS: [Host; 9] = [
    Host {
        name: "api.binance.com",
        venue: "binance",
        exchange: "binance",
        ccxt_class: "binance",
        time_path: "/api/v3/time",
    },
    Host {
        name: "fapi.binance.com",
        venue: "binance-usdm",
        exchange: "binance",
        ccxt_class: "binanceusdm",
        time_path: "/fapi/v1/time",
    },
    Host {
        name: "dapi.binance.com",
        venue: "binance-coinm",
        exchange: "binance",
        ccxt_class: "binancecoinm",
        time_path: "/dapi/v1/time",
    },
    Host {
        name: "api.binance.us",
        venue: "binance-us",
        exchange: "binance-us",
        ccxt_class: "binanceus",
        time_path: "/api/v3/time",
    },
    Host {
        name: "www.okx.com",
        venue: "okx",
        exchange: "okx",
        ccxt_class: "okx",
        time_path: "/api/v5/public/time",
    },
    Host {
        name: "api.bybit.com",
        venue: "bybit",
        exchange: "bybit",
        ccxt_class: "bybit",
        time_path: "/v5/market/time",
    },
    Host {
        name: "api.bitget.com",
        venue: "bitget",
        exchange: "bitget",
        ccxt_class: "bitget",
        time_path: "/api/v2/public/time",
    },
    Host {
        name: "api.kraken.com",
        venue: "kraken",
        exchange: "kraken",
        ccxt_class: "kraken",
        time_path: "/0/public/Time",
    },
    Host {
        name: "futures.kraken.com",
        venue: "kraken-futures",
        exchange: "kraken-futures",
        ccxt_class: "krakenfutures",
        time_path: "/derivatives/api/v3/tickers",
    },
];

impl Host {
    pub(super) fn of(venue: &str) -> Option<&'static Host> {
        HOSTS.iter().find(|host| host.venue == venue)
    }

    /// All the hosts of this one's exchange, itself included.
    pub(super) fn family(&self) -> impl Iterator<Item = &'static Host> {
        HOSTS.iter().filter(|host| host.exchange == self.exchange)
    }

    /// The host that serves `venue`, if it is of this one's exchange.
    pub(super) fn relative(&self, venue: &str) -> Option<&'static Host> {
        self.family().find(|host| host.venue == venue)
    }

    /// On Binance alone, ccxt picks its error table by the URL.
    pub(super) fn is_binance(&self) -> bool {
        self.exchange.starts_with("binance")
    }

    /// What a recipe for this host leaves alone.
    pub(super) fn left_direct(&self) -> &'static str {
        match self.exchange {
            "binance" => "options (eapi), portfolio margin (papi), testnets and WebSockets",
            _ => "other hosts and WebSockets",
        }
    }
}
