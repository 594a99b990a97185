//! `tidegate sim`: a simulated exchange to test a bot against.

use std::io::Write;
use std::net::SocketAddr;
use std::time::Duration;

use clap::value_parser;
use tidegate_sim::{Binance, Network, Product, SECRET, Server, ServerOptions};

use crate::Failure;

const DAY_SECONDS: u64 = 86_400;
const DAY_MS: i64 = 86_400_000;
const LONGEST_DELAY_MS: u64 = 60_000;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// binance, binance-usdm, binance-coinm or binance-us
    pub(crate) venue: String,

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

    /// The share of the weight that someone else on the same address uses
    #[arg(long, value_name = "PERCENT", default_value_t = 0, value_parser = value_parser!(u64).range(..=100))]
    outsider: u64,

    /// The weight allowed in one window [default: the venue's limit for a minute]
    #[arg(long, value_name = "WEIGHT", value_parser = value_parser!(u64).range(1..=1_000_000_000))]
    weight_limit: Option<u64>,

    /// The length of the weight window
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = value_parser!(u64).range(1..=DAY_SECONDS))]
    window: u64,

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

/// Serves `venue`, a canonical name, until Ctrl-C or SIGTERM.
pub(crate) async fn run(venue: &str, args: Args) -> Result<(), Failure> {
    let product = match venue {
        "binance" => Product::Spot,
        "binance-usdm" | "binance-coinm" => Product::Futures,
        "binance-us" => Product::Us,
        _ => {
            return Err(Failure::usage(format!(
                "there is no simulator for {venue}; try binance, binance-usdm, binance-coinm or binance-us"
            )));
        }
    };
    let limit = args.weight_limit.unwrap_or(product.weight_per_minute());
    let exchange = Binance::new(product)
        .weight_limit(limit, Duration::from_secs(args.window))
        .outsider(limit * args.outsider / 100);
    let options = ServerOptions {
        listen: args.listen,
        network: args.delay.map(|(min, max)| Network::new(args.seed, min, max)),
        clock_offset_ms: args.clock_offset,
    };
    let server = Server::start(exchange, options).await.map_err(|error| {
        Failure::failed(format!(
            "cannot listen on {}: {error}; choose another address with --listen",
            args.listen
        ))
    })?;

    // A script may read the first line and close the pipe, which is no reason to stop.
    let url = server.url();
    let _ = writeln!(
        std::io::stdout(),
        "Simulated {venue} listening on {url}\n\
         Use any API key with the secret \"{SECRET}\". What the venue has seen: {url}/_sim/stats"
    );
    crate::stop_signal().await;
    Ok(())
}
