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
use tidegate::embed::{Hosts, RunFolder};
use tidegate::{Config, Store};
use tidegate_gateway::{Certificate, Companion, Gateway, ProxySettings};

use self::usual_port::Presence;
use crate::local::bot_name::BotName;
use crate::local::registry::{Kind, Registry, url_of};
use crate::log::Log;
use crate::proxy::environment::Environment;
use crate::settings::apply_gateway_variables;
use crate::{Failure, Program};

/// The subfolder of the user's folder in which each run has one of its own.
const RUNS: &str = "runs";
const PLAN_FILE: &str = "companion.json";
/// The folder of a run whose companion was killed is kept this long, since its bot may still be using it.
const ABANDONED_AFTER: Duration = Duration::from_secs(30 * 24 * 3_600);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The run's folder
    folder: PathBuf,

    /// Start a companion that only tunnels, in place of one that has been lost
    #[arg(long)]
    revive: bool,
}

/// What a companion does for its run.
#[derive(Serialize, Deserialize)]
pub(crate) struct Role {
    pub(crate) bot: String,
    pub(crate) takes_usual_port: bool,
}

/// What `tidegate run` tells its companion in a file.
#[derive(Serialize, Deserialize)]
struct Plan {
    role: Role,
    bot_process: u32,
    address: SocketAddr,
    hosts: Hosts,
    /// It has no key here.
    certificate: Certificate,
    ca_files: Vec<PathBuf>,
}

/// What it tells it through a pipe, so that it is never on disk.
#[derive(Serialize, Deserialize)]
struct Secrets {
    secret: String,
    key: Option<String>,
}

impl Plan {
    /// Also returns the open file, whose lock shows that the run's folder is in use.
    fn read(folder: &Path) -> Result<(Plan, File), Failure> {
        let read = || {
            let file = File::open(folder.join(PLAN_FILE))?;
            let _ = file.try_lock_shared();
            Ok::<_, io::Error>((serde_json::from_reader(io::BufReader::new(&file))?, file))
        };
        read()
            .map_err(|error| Failure::failed(format!("{} is not a run's folder: {error}", folder.display())))
    }
}

pub(crate) fn run(Args { folder, revive }: Args, tidegate: &Program) -> Result<(), Failure> {
    if revive {
        return launch::revive(tidegate, &folder);
    }
    let (plan, _in_use) = Plan::read(&folder)?;
    let secrets = serde_json::from_reader(io::stdin().lock()).map_err(Failure::failed)?;
    let listener = inherited_listener().map_err(Failure::failed)?;
    crate::raise_file_limit();
    let _log = Log::beside_a_bot();
    // One thread is enough for one bot, and takes the least memory.
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Failure::failed)?;
    runtime.block_on(serve(plan, secrets, listener, &folder))?;
    runtime.shutdown_background();
    let _ = fs::remove_dir_all(&folder);
    remove_abandoned_runs(&folder);
    Ok(())
}

async fn serve(
    plan: Plan,
    Secrets { secret, key }: Secrets,
    listener: TcpListener,
    folder: &Path,
) -> Result<(), Failure> {
    let certificate = key.map(|key| Certificate { key, ..plan.certificate.clone() });
    let own_proxy = Environment::of_user().own_proxy().unwrap_or_default();
    let run = Some(RunFolder(folder.to_owned()));
    let proxy = ProxySettings { secret, certificate, own_proxy, ca_files: plan.ca_files.clone(), run };
    let companion = |proxy, find_sharing_gateway| {
        let listener = listener.try_clone().map_err(Failure::failed)?;
        Ok::<_, Failure>(Companion { listener, hosts: plan.hosts.clone(), proxy, find_sharing_gateway })
    };
    let protect = || {
        let mut config = Config::discover()?;
        apply_gateway_variables(&mut config, None)?;
        let store = config.open_store()?;
        let registry = Registry::of(&store, &config);
        let (others, own_url) = (registry.clone(), url_of(plan.address));
        let find = move || others.as_ref()?.sharing_gateway().filter(|found| found.url != own_url);
        let gateway = Gateway::companion(&config, store.clone(), companion(proxy.clone(), Box::new(find))?)?;
        let presence = registry.map(|registry| join(registry, &gateway, &plan.role, &config));
        Ok::<_, Failure>((gateway, presence, Some(BotName::keep(plan.role.bot.clone(), &store))))
    };
    // The bot can reach nothing without its proxy, so even a config that has been spoilt since must not stop that.
    let (gateway, presence, _name) = protect().or_else(|failure| {
        tracing::error!("the proxy only tunnels, so calls that use it are UNPROTECTED: {failure}");
        let companion = companion(ProxySettings { certificate: None, ..proxy.clone() }, Box::new(|| None))?;
        Ok::<_, Failure>((Gateway::companion(&Config::default(), Store::memory(), companion)?, None, None))
    })?;

    let (bot_process, folder) = (plan.bot_process, folder.to_owned());
    let bot_ends = tokio::task::spawn_blocking(move || lifetime::wait_for_end(bot_process, &folder));
    let presence = presence.map(|presence| tokio::spawn(presence.keep_up()));
    let stop = async {
        let _ = bot_ends.await;
        presence.inspect(tokio::task::JoinHandle::abort);
    };
    gateway.serve(stop).await;
    Ok(())
}

fn join(registry: Registry, gateway: &Gateway, role: &Role, config: &Config) -> Presence {
    let settings = &config.settings().gateway;
    let may_listen =
        role.takes_usual_port && settings.listen.port() != 0 && settings.check_exposure().is_ok();
    let registration = registry.register(gateway, Kind::Companion, config);
    let wanted = may_listen.then_some(settings.listen);
    let mut presence = Presence { registry, registration, ports: gateway.extra_ports(), wanted, held: None };
    presence.take_or_give_up_port();
    presence
}

/// The supervisor passes the socket as standard output, since that is a descriptor which safe Rust can take over.
fn inherited_listener() -> io::Result<TcpListener> {
    #[cfg(unix)]
    return std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned().map(TcpListener::from);
    #[cfg(not(unix))]
    Err(io::ErrorKind::Unsupported.into())
}

fn remove_abandoned_runs(own_folder: &Path) {
    let is_abandoned = |folder: &PathBuf| {
        let Ok(plan) = File::open(folder.join(PLAN_FILE)) else { return false };
        let age = plan.metadata().and_then(|found| found.modified()).ok().and_then(|at| at.elapsed().ok());
        age.is_some_and(|age| age > ABANDONED_AFTER) && plan.try_lock().is_ok()
    };
    let runs = own_folder.parent().and_then(|runs| fs::read_dir(runs).ok()).into_iter().flatten().flatten();
    for folder in runs.map(|run| run.path()).filter(is_abandoned) {
        let _ = fs::remove_dir_all(folder);
    }
}
