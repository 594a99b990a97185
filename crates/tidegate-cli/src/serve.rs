//! `tidegate serve`: the gateway.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use tidegate::embed::http::OwnProxy;
use tidegate::{Config, Store};
use tidegate_gateway::{Gateway, ProxySettings, Reloader};

use crate::local::registry::{HEARTBEAT, Kind, Registration, Registry};
use crate::log::Log;
use crate::os::process;
use crate::output::{print_line, table};
use crate::proxy::saved::SavedProxy;
use crate::settings::{Settings, apply_gateway_variables, parse_listen, venue_name};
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
    let receivers = config.receivers()?;
    let _log = Log::start();
    process::survive_file_size_limit();

    let store = settings.store(&config)?;
    let registry = Registry::of(&store, &config);
    let _claim = claim_port(registry.as_ref(), config.settings().gateway.listen).await;
    let gateway = Gateway::bind_with_proxy(&config, store.clone(), proxy_loader(&config))?;
    let registration = registry.map(|registry| registry.register(&gateway, Kind::Server, &config));
    let (stop, first_signal) = (stop_signal(), stop_signal());
    let reloading = reload_on_hangup(gateway.reloader(), &store, &args, settings);
    let url = format!("http://{}", gateway.address());
    print_line(format!("Tidegate {} listening on {url}", env!("CARGO_PKG_VERSION")));
    let routes = gateway.upstreams().map(|(venue, upstream)| [format!("{url}/{venue}"), upstream.to_owned()]);
    print_line(format!("\n{}\n", table(&["Base URL", "Goes to"], routes)));
    print_line(format!("State is kept in {store}. For a client's settings, run `tidegate setup`."));
    print_line(format!("The dashboard is at {url}/"));
    for receiver in receivers {
        print_line(format!("Alerts go to {receiver}."));
    }
    if config.settings().gateway.observe {
        print_line("Only observing: nothing is delayed or refused, so leave your bots' own limiters on.");
    }

    let second_signal = async {
        first_signal.await;
        stop_signal().await;
    };
    let draining = async {
        tokio::select! {
            () = stop => {}
            never = heartbeat(registration) => match never {},
        }
        tracing::info!("stopping: calls that are out will finish, and those that wait are refused");
    };
    tokio::select! {
        () = gateway.serve(draining) => Ok(()),
        never = reloading => match never {},
        () = second_signal => Err(Failure::failed("stopped before the calls that were out had finished")),
    }
}

/// A companion of `tidegate run` may have the port, for the dashboard. It gives way once it has seen the claim.
async fn claim_port(registry: Option<&Registry>, address: SocketAddr) -> Option<std::fs::File> {
    let (claim, is_held) = registry.filter(|_| address.port() != 0)?.claim_port(address.port());
    let released = async {
        while is_held && std::net::TcpListener::bind(address).is_err() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let _ = tokio::time::timeout(Duration::from_secs(3), released).await;
    claim
}

fn proxy_loader(config: &Config) -> impl Fn() -> Option<ProxySettings> + use<> {
    let proxy = config.settings().shared_proxy();
    let own_proxy = OwnProxy { https: proxy.clone(), http: proxy, ..OwnProxy::default() };
    move || {
        let (SavedProxy { secret, certificate }, _) = SavedProxy::find()?;
        let (certificate, own_proxy) = (Some(certificate), own_proxy.clone());
        Some(ProxySettings { secret, certificate, own_proxy, ..ProxySettings::default() })
    }
}

/// Keeps the gateway on the registry until the future is dropped.
async fn heartbeat(mut registration: Option<Registration>) -> Infallible {
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        if let Some(registration) = &mut registration {
            registration.heartbeat();
        }
    }
}

/// Reads the config again at each SIGHUP, or Ctrl-Break on Windows. It listens from the call, not from the first poll.
fn reload_on_hangup(
    reloader: Reloader,
    store: &Store,
    args: &Args,
    settings: &Settings,
) -> impl Future<Output = Infallible> {
    let mut hangups = process::reload_signals();
    async move {
        while let Ok(hangups) = &mut hangups
            && hangups.recv().await.is_some()
        {
            match reload(reloader.clone(), store, args, settings).await {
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

async fn reload(
    reloader: Reloader,
    store: &Store,
    args: &Args,
    settings: &Settings,
) -> Result<Vec<&'static str>, Failure> {
    let config = configure(args, settings)?;
    let reloaded = config.clone();
    let kept =
        tokio::task::spawn_blocking(move || reloader.reload(&reloaded)).await.map_err(Failure::failed)??;
    config.send_alerts(store)?;
    Ok(kept)
}

/// The file's settings, under the variables and the flags.
fn configure(args: &Args, settings: &Settings) -> Result<Config, Failure> {
    let mut config = settings.config()?;
    for pair in &args.upstream {
        let no_venue = || Failure::usage("--upstream: write VENUE=URL, as in binance=http://127.0.0.1:8419");
        let (venue, url) = pair.split_once('=').ok_or_else(no_venue)?;
        let venue = venue_name(&config, venue)?;
        config.settings_mut().set(&venue, "upstream", url)?;
        config.settings().access(&venue).map_err(|error| Failure::usage(format!("--upstream: {error}")))?;
    }
    apply_gateway_variables(&mut config, args.listen)?;
    if let Some(file) = &args.audit {
        config.settings_mut().audit.file = Some(file.clone());
    }
    let gateway = &mut config.settings_mut().gateway;
    gateway.observe |= args.observe;
    gateway.share &= !args.no_share;
    Ok(config)
}
