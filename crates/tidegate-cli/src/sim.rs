//! The `tidegate sim` command, which serves a simulated exchange to test a bot against.

use std::net::SocketAddr;
use std::time::Duration;

use clap::value_parser;
use tidegate::Config;
use tidegate_sim::{Fault, Network, Server, ServerOptions, Shape, VenueOptions, simulators};

use crate::Failure;
use crate::output::print_line;
use crate::settings::venue_name;

const DAY_SECONDS: u64 = 86_400;
const DAY_MS: i64 = 86_400_000;
const MAX_DELAY_MS: u64 = 60_000;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[arg(help = venue_names())]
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

    /// Every account's tier, on a venue that has tiers [default: the lowest]
    #[arg(long, value_name = "NAME")]
    tier: Option<String>,

    /// Compress the replies to calls that accept gzip
    #[arg(long)]
    gzip: bool,

    /// The share of a weight budget that someone else on the same address uses
    #[arg(long, value_name = "PERCENT", default_value_t = 0, value_parser = value_parser!(u64).range(..=100))]
    outsider: u64,

    /// The weight allowed in one window of a weight budget [default: the venue's limit for a minute]
    #[arg(long, value_name = "WEIGHT", value_parser = value_parser!(u64).range(1..=1_000_000_000))]
    weight_limit: Option<u64>,

    /// The length of a weight budget's window [default: 60]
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

fn venue_names() -> String {
    simulators().map(|simulator| simulator.name).collect::<Vec<_>>().join(", ")
}

fn parse_delay(text: &str) -> Result<(Duration, Duration), String> {
    let (min, max) = text.split_once('-').unwrap_or((text, text));
    match (min.trim().parse(), max.trim().parse()) {
        (Ok(min), Ok(max)) if min <= max && max <= MAX_DELAY_MS => {
            Ok((Duration::from_millis(min), Duration::from_millis(max)))
        }
        _ => Err(format!("give milliseconds up to {MAX_DELAY_MS}, the shorter first, as in 5-80")),
    }
}

fn parse_shape(text: &str) -> Result<Shape, &'static str> {
    match text {
        "fixed" => Ok(Shape::Fixed),
        "sliding" => Ok(Shape::Sliding),
        _ => Err("give fixed or sliding"),
    }
}

/// Serves the venue until Ctrl-C or SIGTERM.
pub(crate) async fn run(args: Args) -> Result<(), Failure> {
    let venue = venue_name(&Config::default(), &args.venue)?;
    let Some(simulator) = simulators().find(|simulator| simulator.name == venue) else {
        return Err(Failure::usage(format!(
            "there is no simulator for {venue}; choose from {}",
            venue_names()
        )));
    };
    let limits = VenueOptions {
        shape: args.shape,
        tier: args.tier,
        weight_limit: args.weight_limit,
        weight_window: args.window.map(Duration::from_secs),
        outsider_percent: args.outsider,
    };
    let exchange = (simulator.build)(&limits).map_err(Failure::usage)?;
    let options = ServerOptions {
        listen: args.listen,
        network: args.delay.map(|(min, max)| Network::new(args.seed, min, max)),
        clock_offset_ms: args.clock_offset,
        gzip: args.gzip,
    };
    let server = Server::start_boxed(exchange, options).await.map_err(|error| {
        Failure::failed(format!(
            "cannot listen on {}: {error}; choose another address with --listen",
            args.listen
        ))
    })?;
    for fault in args.fault {
        server.add_fault(fault).map_err(Failure::usage)?;
    }

    let (url, secret) = (server.url(), simulator.secret);
    print_line(format!(
        "Simulated {venue} listening on {url}\n\
         Use any API key with the secret \"{secret}\". What the venue has seen: {url}/_sim/stats"
    ));
    crate::stop_signal().await;
    Ok(())
}
