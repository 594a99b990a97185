//! `tidegate serve`: the gateway.

mod log;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::path::PathBuf;

use tidegate::Config;
use tidegate::embed::GatewaySettings;
use tidegate_gateway::{Gateway, Reloader};

use self::log::Log;
use crate::output::{print_line, table};
use crate::settings::{Settings, listen_address, parse_listen, variable, venue_name};
use crate::{Failure, stop_signal};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The address to listen on; port 0 picks a free one [env: TIDEGATE_LISTEN] [default: 127.0.0.1:8418]
    #[arg(long, value_name = "ADDR", value_parser = parse_listen)]
    listen: Option<SocketAddr>,

    /// Send a venue's calls to another host: a URL, or a name such as testnet
    #[arg(long, value_name = "VENUE=URL")]
    upstream: Vec<String>,

    /// Add a line of JSON to this file for each call [env: TIDEGATE_AUDIT]
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,

    /// Send every call at once, and only count what would have been delayed or refused
    #[arg(long)]
    observe: bool,

    /// Send each read by itself, even if an identical one has just gone
    #[arg(long)]
    no_share: bool,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<(), Failure> {
    let config = configure(&args, settings)?;
    // Opening a store can create it, so whatever can be checked without one comes first.
    config.settings().gateway.check_exposure()?;
    tidegate_gateway::check(&config)?;
    let _log = Log::start();
    // A limit on the size of files then fails a write, as a full disk does, instead of ending the process.
    #[cfg(unix)]
    let _ = tokio::signal::unix::signal(rustix::process::Signal::XFSZ.as_raw().into());

    let store = settings.store(&config)?;
    let gateway = Gateway::bind(&config, store.clone())?;
    let (stop, first_signal) = (stop_signal(), stop_signal());
    let reloading = reload_on_hangup(gateway.reloader(), &args, settings);
    let url = format!("http://{}", gateway.address());
    print_line(format!("Tidegate {} listening on {url}", env!("CARGO_PKG_VERSION")));
    let routes = gateway.upstreams().map(|(venue, upstream)| [format!("{url}/{venue}"), upstream.to_owned()]);
    print_line(format!("\n{}\n", table(&["Base URL", "Goes to"], routes)));
    print_line(format!("State is kept in {store}. For a client's settings, run `tidegate setup`."));
    print_line(format!("The dashboard is at {url}/"));
    if config.settings().gateway.observe {
        print_line("Only observing: nothing is delayed or refused, so leave your bots' own limiters on.");
    }

    let second_signal = async {
        first_signal.await;
        stop_signal().await;
    };
    let draining = async {
        stop.await;
        tracing::info!("stopping: calls that are out will finish, and those that wait are refused");
    };
    tokio::select! {
        () = gateway.serve(draining) => Ok(()),
        never = reloading => match never {},
        () = second_signal => Err(Failure::failed("stopped before the calls that were out had finished")),
    }
}

/// Reads the config again at each SIGHUP. It listens from the call, not from the first poll.
fn reload_on_hangup(
    reloader: Reloader,
    args: &Args,
    settings: &Settings,
) -> impl Future<Output = Infallible> {
    #[cfg(unix)]
    let mut hangups = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup());
    #[cfg(windows)]
    let mut hangups = tokio::signal::windows::ctrl_break();
    async move {
        while let Ok(hangups) = &mut hangups
            && hangups.recv().await.is_some()
        {
            match reload(reloader.clone(), args, settings).await {
                Ok(kept) if kept.is_empty() => tracing::info!("the config has been reloaded"),
                Ok(kept) => tracing::warn!(
                    "the config has been reloaded, but for `{}`: that needs a restart",
                    kept.join("`, `")
                ),
                Err(failure) => {
                    tracing::error!("the config was not reloaded, and the old one stays: {failure}")
                }
            }
        }
        std::future::pending().await
    }
}

async fn reload(reloader: Reloader, args: &Args, settings: &Settings) -> Result<Vec<&'static str>, Failure> {
    let config = configure(args, settings)?;
    Ok(tokio::task::spawn_blocking(move || reloader.reload(&config)).await.map_err(Failure::failed)??)
}

/// The file's settings, under the variables and the flags.
fn configure(args: &Args, settings: &Settings) -> Result<Config, Failure> {
    let mut config = settings.config()?;
    for pair in &args.upstream {
        let no_venue = || Failure::usage("--upstream: write VENUE=URL, as in binance=http://127.0.0.1:8419");
        let (venue, url) = pair.split_once('=').ok_or_else(no_venue)?;
        let venue = venue_name(&config, venue)?;
        config.settings_mut().set(&venue, "upstream", url)?;
        config.settings().venue(&venue).map_err(|error| Failure::usage(format!("--upstream: {error}")))?;
    }
    if let Some(file) = args.audit.clone().or_else(|| variable("TIDEGATE_AUDIT").map(PathBuf::from)) {
        config.settings_mut().audit.file = Some(file);
    }
    let gateway = &mut config.settings_mut().gateway;
    gateway.observe |= args.observe;
    gateway.share &= !args.no_share;
    gateway.listen = args.listen.map_or_else(|| listen_address(gateway), Ok)?;
    // A variable, not a flag: other users can read a process's arguments.
    if let Some(token) = variable("TIDEGATE_TOKEN") {
        let checked = GatewaySettings::check_token(&token);
        gateway.token = Some(checked.map_err(|error| Failure::usage(format!("TIDEGATE_TOKEN: {error}")))?);
    }
    Ok(config)
}
