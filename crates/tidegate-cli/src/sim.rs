//! `tidegate sim`: a simulated exchange to test a bot against.

use std::io::Write;
use std::net::SocketAddr;
use std::time::Duration;

use clap::value_parser;
use tidegate::Config;
use tidegate_sim::{
    Binance, Bitget, Bybit, Exchange, Fault, Gzip, Kraken, KrakenFutures, Network, Okx, Product, SECRET,
    SECRET_BASE64, Server, ServerOptions, Shape, UnknownTier,
};

use crate::Failure;
use crate::settings::venue_name;

const DAY_SECONDS: u64 = 86_400;
const DAY_MS: i64 = 86_400_000;
const LONGEST_DELAY_MS: u64 = 60_000;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// binance, binance-usdm, binance-coinm, binance-us, okx, bybit, bitget, kraken or kraken-futures
    venue: String,

    /// The address to listen on; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8419")]
    listen: SocketAddr,

    /// The delay each way in milliseconds, such as 5-80 or 20 [default: none]
    #[arg(long, value_name = "MIN-MAX", value_parser = parse_delay)]
    delay: Option<(Duration, Duration)>,

    /// How many milliseconds the venue's clock is ahead of this machine's; negative for behind
    #[arg(long, value_name = "MS", default_value_t = 0, allow_negative_numbers = true)]
    #[arg(value_parser = value_parser!(i64).range(-DAY_MS..=DAY_MS))]
    clock_offset: i64,

    /// How to count a window whose shape the venue does not publish
    #[arg(long, value_name = "fixed|sliding", default_value = "sliding", value_parser = parse_shape)]
    shape: Shape,

    /// Every account's tier on okx, bybit, bitget or kraken [default: the lowest]
    #[arg(long, value_name = "NAME")]
    tier: Option<String>,

    /// Compress the replies to calls that accept gzip
    #[arg(long)]
    gzip: bool,

    /// Binance only: the share of the weight that someone else on the same address uses
    #[arg(long, value_name = "PERCENT", default_value_t = 0, value_parser = value_parser!(u64).range(..=100))]
    outsider: u64,

    /// Binance only: the weight allowed in one window [default: the venue's limit for a minute]
    #[arg(long, value_name = "WEIGHT", value_parser = value_parser!(u64).range(1..=1_000_000_000))]
    weight_limit: Option<u64>,

    /// Binance only: the length of the weight window [default: 60]
    #[arg(long, value_name = "SECONDS")]
    #[arg(value_parser = value_parser!(u64).range(1..=DAY_SECONDS))]
    window: Option<u64>,

    /// A fault to inject, such as '{"status": 502, "share": 0.1}'; may be repeated
    #[arg(long, value_name = "JSON")]
    fault: Vec<Fault>,

    /// Seeds the delays
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn parse_delay(text: &str) -> Result<(Duration, Duration), String> {
    let (min, max) = text.split_once('-').unwrap_or((text, text));
    match (min.trim().parse(), max.trim().parse()) {
        (Ok(min), Ok(max)) if min <= max && max <= LONGEST_DELAY_MS => {
            Ok((Duration::from_millis(min), Duration::from_millis(max)))
        }
        _ => Err(format!("give milliseconds up to {LONGEST_DELAY_MS}, the shorter first, as in 5-80")),
    }
}

fn parse_shape(text: &str) -> Result<Shape, &'static str> {
    match text {
        "fixed" => Ok(Shape::Fixed),
        "sliding" => Ok(Shape::Sliding),
        _ => Err("give fixed or sliding"),
    }
}

impl Args {
    fn binance(&self, product: Product) -> Result<Binance, Failure> {
        let limit = self.weight_limit.unwrap_or(product.weight_per_minute());
        let window = Duration::from_secs(self.window.unwrap_or(60));
        self.untiered(Binance::new(product).weight_limit(limit, window).outsider(limit * self.outsider / 100))
    }

    fn tiered<E>(&self, exchange: E, tier: fn(E, &str) -> Result<E, UnknownTier>) -> Result<E, Failure> {
        match &self.tier {
            Some(name) => tier(exchange, name).map_err(Failure::usage),
            None => Ok(exchange),
        }
    }

    fn untiered<E>(&self, exchange: E) -> Result<E, Failure> {
        match &self.tier {
            Some(name) => {
                Err(Failure::usage(format!("{} has no tiers; leave out --tier {name}", self.venue)))
            }
            None => Ok(exchange),
        }
    }
}

/// Serves the venue until Ctrl-C or SIGTERM.
pub(crate) async fn run(args: Args) -> Result<(), Failure> {
    let venue = &*venue_name(&Config::default(), &args.venue)?;
    if !venue.starts_with("binance") && (args.outsider > 0 || args.weight_limit.or(args.window).is_some()) {
        return Err(Failure::usage(format!(
            "--outsider, --weight-limit and --window do not apply to {venue}"
        )));
    }
    let shape = args.shape;
    match venue {
        "okx" => serve(venue, args.tiered(Okx::new().shape(shape), Okx::tier)?, &args).await,
        "bybit" => serve(venue, args.tiered(Bybit::new().shape(shape), Bybit::tier)?, &args).await,
        "bitget" => serve(venue, args.tiered(Bitget::new().shape(shape), Bitget::tier)?, &args).await,
        "kraken" => serve(venue, args.tiered(Kraken::new(), Kraken::tier)?, &args).await,
        "kraken-futures" => serve(venue, args.untiered(KrakenFutures::new().shape(shape))?, &args).await,
        "binance" => serve(venue, args.binance(Product::Spot)?, &args).await,
        "binance-us" => serve(venue, args.binance(Product::Us)?, &args).await,
        "binance-usdm" | "binance-coinm" => serve(venue, args.binance(Product::Futures)?, &args).await,
        _ => Err(Failure::usage(format!("there is no simulator for {venue}"))),
    }
}

async fn serve(venue: &str, exchange: impl Exchange + 'static, args: &Args) -> Result<(), Failure> {
    let options = ServerOptions {
        listen: args.listen,
        network: args.delay.map(|(min, max)| Network::new(args.seed, min, max)),
        clock_offset_ms: args.clock_offset,
    };
    let started = if args.gzip {
        Server::start(Gzip(exchange), options).await
    } else {
        Server::start(exchange, options).await
    };
    let server = started.map_err(|error| {
        Failure::failed(format!(
            "cannot listen on {}: {error}; choose another address with --listen",
            args.listen
        ))
    })?;
    args.fault.iter().try_for_each(|fault| server.add_fault(fault.clone())).map_err(Failure::usage)?;

    // A script may read the first line and close the pipe, which is no reason to stop.
    let url = server.url();
    let secret = if venue.starts_with("kraken") { SECRET_BASE64 } else { SECRET };
    let _ = writeln!(
        std::io::stdout(),
        "Simulated {venue} listening on {url}\n\
         Use any API key with the secret \"{secret}\". What the venue has seen: {url}/_sim/stats"
    );
    crate::stop_signal().await;
    Ok(())
}
