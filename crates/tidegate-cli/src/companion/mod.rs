//! `tidegate companion`: the gateway that `tidegate run` starts beside a bot, as that bot's HTTPS proxy. Users do not run
//! it themselves.

pub(crate) mod launch;
mod lifetime;
mod usual_port;

use std::fs::{self, File};
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tidegate::embed::http::load_usual_roots;
use tidegate::embed::{Hosts, RunFolder};
use tidegate::{Config, Store};
use tidegate_gateway::{Certificate, Companion, FindSharingGateway, Gateway, ProxySettings};

use self::usual_port::UsualPort;
use crate::local::age_of;
use crate::local::bot_name::BotName;
use crate::local::registry::{Kind, Registry, url_of};
use crate::log::Log;
use crate::proxy::environment::Environment;
use crate::settings::apply_gateway_variables;
use crate::{Failure, Program, os};

/// The subfolder of the user's folder in which each run has one of its own.
const RUNS: &str = "runs";
const INFO_FILE: &str = "companion.json";
/// A younger folder may be that of a run which is just starting.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The run's folder
    folder: PathBuf,

    /// Start a companion that only tunnels, in place of one that has been lost
    #[arg(long)]
    revive: bool,

    /// The last one was killed
    #[arg(long)]
    restarted: bool,
}

/// A companion's settings, which `tidegate run` writes into the run's folder.
#[derive(Serialize, Deserialize)]
struct RunInfo {
    bot: String,
    takes_usual_port: bool,
    bot_process: u32,
    address: SocketAddr,
    hosts: Hosts,
    /// It has no key here.
    certificate: Certificate,
    ca_files: Vec<PathBuf>,
}

/// The part of a companion's settings that goes through a pipe, so that it is never on disk.
#[derive(Serialize, Deserialize)]
struct Secrets {
    secret: String,
    key: Option<String>,
}

impl RunInfo {
    /// Also returns the open file, whose lock shows that the run's folder is in use.
    fn read(folder: &Path) -> Result<(RunInfo, File), Failure> {
        let read = || {
            let file = File::open(folder.join(INFO_FILE))?;
            let _ = file.try_lock_shared();
            Ok::<_, io::Error>((serde_json::from_reader(io::BufReader::new(&file))?, file))
        };
        read()
            .map_err(|error| Failure::failed(format!("{} is not a run's folder: {error}", folder.display())))
    }
}

pub(crate) fn run(Args { folder, revive, restarted }: Args, tidegate: &Program) -> Result<(), Failure> {
    if revive {
        return launch::revive(tidegate, &folder);
    }
    let (run, in_use) = RunInfo::read(&folder)?;
    let mut line = String::new();
    io::stdin().read_line(&mut line).map_err(Failure::failed)?;
    let secrets = serde_json::from_str(&line).map_err(Failure::failed)?;
    let listener = os::companion::take_listener(run.address).map_err(Failure::failed)?;
    os::files::raise_open_file_limit();
    let _log = Log::beside_a_bot();
    if restarted {
        let others = lifetime::processes_of(&folder);
        os::companion::write_errors_like(Some(others.iter().min().map_or(run.bot_process, |id| id.as_u32())));
        tracing::warn!("the bot's proxy was killed, and has started again.");
    }
    // One thread is enough for one bot, and takes the least memory.
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Failure::failed)?;
    runtime.block_on(serve(run, secrets, listener, &folder))?;
    runtime.shutdown_background();
    drop(in_use);
    let _ = fs::remove_dir_all(&folder);
    Ok(())
}

async fn serve(
    run: RunInfo,
    Secrets { secret, key }: Secrets,
    listener: TcpListener,
    folder: &Path,
) -> Result<(), Failure> {
    let certificate = key.map(|key| Certificate { key, ..run.certificate.clone() });
    let own_proxy = Environment::of_user().own_proxy().unwrap_or_default();
    let proxy = ProxySettings {
        secret,
        certificate,
        own_proxy,
        ca_files: run.ca_files.clone(),
        run: Some(RunFolder(folder.to_owned())),
    };
    let companion = |proxy, find_sharing_gateway: FindSharingGateway| {
        let listener = listener.try_clone().map_err(Failure::failed)?;
        Ok::<_, Failure>(Companion { listener, hosts: run.hosts.clone(), proxy, find_sharing_gateway })
    };
    let protect = || {
        let mut config = Config::discover()?;
        // A mistake in the dashboard's settings must not cost the bot its protection.
        let is_valid = apply_gateway_variables(&mut config, None).inspect_err(|failure| {
            tracing::warn!("the dashboard does not take its usual address: {failure}")
        });
        let store = config.open_store()?;
        let registry = Registry::of(&store, &config);
        let (others, own_url) = (registry.clone(), url_of(run.address));
        let find = move |ip_label: Option<&str>| {
            others.as_ref()?.sharing_gateway(ip_label).filter(|found| found.url != own_url)
        };
        let gateway = Gateway::companion(&config, store.clone(), companion(proxy.clone(), Box::new(find))?)?;
        let usual_port = registry
            .map(|registry| join(registry, &gateway, run.takes_usual_port && is_valid.is_ok(), &config));
        Ok::<_, Failure>((gateway, usual_port, Some(BotName::keep(run.bot.clone(), &store))))
    };
    // The bot can reach nothing without its proxy, so even a config that has been spoilt since must not stop that.
    let (gateway, usual_port, _name) = protect().or_else(|failure| {
        tracing::error!("the proxy only tunnels, so calls that use it are UNPROTECTED: {failure}");
        let companion = companion(
            ProxySettings { certificate: None, ..proxy.clone() },
            Box::new(|_: Option<&str>| None),
        )?;
        // `run` has put the store in a variable, so `status` and the other processes' alerts still hear of this.
        let store = Config::default().open_store().unwrap_or_else(|_| Store::memory());
        Ok::<_, Failure>((Gateway::companion(&Config::default(), store, companion)?, None, None))
    })?;

    tokio::task::spawn_blocking(load_usual_roots);
    let (bot_process, folder) = (run.bot_process, folder.to_owned());
    let bot_ends = tokio::task::spawn_blocking(move || {
        remove_abandoned_runs(&folder);
        lifetime::wait_for_end(bot_process, &folder);
    });
    let usual_port = usual_port.map(|usual_port| tokio::spawn(usual_port.keep_up()));
    let stop = async {
        let _ = bot_ends.await;
        usual_port.inspect(tokio::task::JoinHandle::abort);
    };
    gateway.serve(stop).await;
    Ok(())
}

fn join(registry: Registry, gateway: &Gateway, wants_port: bool, config: &Config) -> UsualPort {
    let settings = &config.settings().gateway;
    let may_listen = wants_port && settings.listen.port() != 0 && settings.check_exposure().is_ok();
    let registration = registry.register(gateway, Kind::Companion, config);
    let wanted = may_listen.then_some(settings.listen);
    let mut usual_port =
        UsualPort { registry, registration, ports: gateway.extra_ports(), wanted, held: None };
    usual_port.take_or_give_up_port();
    usual_port
}

/// A companion that is killed with its bot, as when a container stops, leaves its folder behind.
fn remove_abandoned_runs(own_folder: &Path) {
    let is_abandoned = |folder: &PathBuf| {
        let Ok(run) = File::open(folder.join(INFO_FILE)) else { return false };
        age_of(&run) > ABANDONED_AFTER && run.try_lock().is_ok() && lifetime::processes_of(folder).is_empty()
    };
    let runs = own_folder.parent().and_then(|runs| fs::read_dir(runs).ok()).into_iter().flatten().flatten();
    for folder in runs.map(|run| run.path()).filter(is_abandoned) {
        let _ = fs::remove_dir_all(folder);
    }
}
