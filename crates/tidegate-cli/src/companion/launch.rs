//! Starts a companion under a supervisor.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::time::Duration;

use tidegate::Config;
use tidegate::embed::{Mark, RunFolder, URL_VARIABLE};
use tidegate_gateway::{Certificate, random_secret};

use super::{INFO_FILE, RUNS, RunInfo, Secrets};
use crate::local::registry::url_of;
use crate::local::user_folder::{self, Readers};
use crate::output::eprint_line;
use crate::proxy::environment::{Environment, Variables};
use crate::proxy::{ProxyInfo, url_with_login};
use crate::settings::variable;
use crate::{Failure, Program, os};

/// A companion that is slower than this to answer is taken to be on its way, since its supervisor has not given up.
const START_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct RunningCompanion {
    /// Where its own dashboard is.
    pub(crate) url: String,
    /// What leads a bot to it.
    pub(crate) variables: Variables,
}

/// Starts a companion for this process. `settings` are the variables that name its config and store.
pub(crate) fn start(
    tidegate: &Program,
    bot: &str,
    takes_usual_port: bool,
    config: &Config,
    user: &Environment,
    settings: &Variables,
) -> Result<RunningCompanion, Failure> {
    let listener =
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|bound| Ok((bound.local_addr()?, bound)));
    let (address, listener) =
        listener.map_err(|error| Failure::failed(format!("cannot listen on loopback: {error}")))?;
    let (hosts, secret, id) = (config.settings().hosts()?, random_secret()?, random_secret()?);
    let mut certificate = Certificate::issue(hosts.tls_names())?;
    let key = Some(std::mem::take(&mut certificate.key));
    let run = RunInfo {
        bot: bot.to_owned(),
        takes_usual_port,
        bot_process: std::process::id(),
        address,
        hosts,
        certificate,
        ca_files: user.ca_files(),
    };

    let url = url_with_login(&address.to_string(), bot, &secret);
    let (folder, mut variables) = user_folder::where_a_bot_can_read(|parent| {
        let folder = parent.join(RUNS).join(&id[..16]);
        let written = write_folder(&folder, &run, &url, tidegate, user);
        written.inspect_err(|_| drop(std::fs::remove_dir_all(&folder))).map(|variables| (folder, variables))
    })
    .map_err(Failure::failed)?;
    user.note_replaced(&mut variables);
    // Python's setproctitle then leaves the variables where the companion can see them.
    variables.insert("SPT_NOENV", "1".into());

    let started = spawn(tidegate, &folder, listener, &Secrets { secret, key }, user, settings)
        .and_then(|()| await_answer(address));
    started.map_err(|error| {
        let _ = std::fs::remove_dir_all(&folder);
        Failure::failed(format!("its process did not start ({error})"))
    })?;
    Ok(RunningCompanion { url: url_of(address), variables })
}

fn write_folder(
    folder: &Path,
    run: &RunInfo,
    url: &str,
    tidegate: &Program,
    user: &Environment,
) -> io::Result<Variables> {
    for mark in Mark::ALL {
        user_folder::make_folder(&RunFolder(folder.to_owned()).subfolder(mark), Readers::All)?;
    }
    user_folder::write(&folder.join(INFO_FILE), serde_json::to_vec(run)?)?;
    let revive = command_for(tidegate, folder).into_iter().map(|word| word.to_string_lossy().into_owned());
    let revive = Some(revive.chain(["--revive".to_owned()]).collect());
    let info =
        ProxyInfo { url: url.to_owned(), authority: &run.certificate.authority, hosts: &run.hosts, revive };
    info.write(folder, folder, user)
}

/// Starts a run's companion again, from inside the bot, after the supervisor too has been killed. The certificate's key
/// was lost with them, so the new one can only tunnel.
pub(super) fn revive(tidegate: &Program, folder: &Path) -> Result<(), Failure> {
    let url = variable(URL_VARIABLE).unwrap_or_default();
    let secret = url.rsplit_once('@').and_then(|(login, _)| login.rsplit_once(':'));
    let (_, secret) = secret.ok_or_else(|| Failure::usage(format!("{URL_VARIABLE} is not set")))?;
    let address = RunInfo::read(folder)?.0.address;
    if os::companion::await_restart(folder, address) {
        return Ok(());
    }
    let listener = match TcpListener::bind(address) {
        Ok(listener) => listener,
        // Another of the bot's threads or processes has been quicker.
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Ok(()),
        Err(error) => return Err(Failure::failed(error)),
    };
    eprint_line(
        "Tidegate: the bot's proxy was killed, with its supervisor. The bot goes on, but only ccxt in Python is still \
         protected: all other calls are UNPROTECTED until it is restarted.",
    );
    let secrets = Secrets { secret: secret.to_owned(), key: None };
    spawn(tidegate, folder, listener, &secrets, &Environment::of_user(), &Variables::new())
        .map_err(Failure::failed)
}

fn command_for(tidegate: &Program, folder: &Path) -> Vec<OsString> {
    tidegate.0.iter().cloned().chain(["companion".into(), folder.into()]).collect()
}

fn spawn(
    tidegate: &Program,
    folder: &Path,
    listener: TcpListener,
    secrets: &Secrets,
    user: &Environment,
    settings: &Variables,
) -> io::Result<()> {
    let command = |program: &OsString| {
        let mut command = user.command(program);
        command.envs(settings);
        command
    };
    let line = serde_json::to_string(secrets)? + "\n";
    os::companion::spawn(command, &command_for(tidegate, folder), folder, listener, line)
}

/// A bot that is sent to a proxy which never starts could reach nothing at all.
fn await_answer(address: SocketAddr) -> io::Result<()> {
    let mut connection = TcpStream::connect(address)?;
    connection.set_read_timeout(Some(START_TIMEOUT))?;
    connection.write_all(b"GET /healthz HTTP/1.0\r\n\r\n")?;
    match connection.read_exact(&mut [0]) {
        Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => Ok(()),
        answered => answered,
    }
}
