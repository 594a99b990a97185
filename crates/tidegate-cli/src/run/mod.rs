//! `tidegate run`: runs any program with its calls to known venues protected.
//!
//! It starts a companion, sets the variables that lead the program to it and that attach the ccxt hook, and then runs the
//! program in this process's place. Whatever cannot be set up is left out with a warning, and the bot still starts.
//!
//! A bot that root starts as another user still works through the proxy, but its hook cannot use root's store.

mod gaps;
mod isolation;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use tidegate::embed::checked_name;
use tidegate::{Config, Store};
use tidegate_gateway::RunNotes;

use self::isolation::Isolation;
use crate::companion::launch;
use crate::local::bot_name::BotName;
use crate::local::presence::Introduction;
use crate::local::registry::Registry;
use crate::local::user_folder;
use crate::os::{process, shell};
use crate::output::{eprint_line, escaped};
use crate::proxy::environment::{Environment, Variables};
use crate::proxy::shims;
use crate::settings::{Settings, variable};
use crate::{Failure, Program};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The bot's name in `status` and on the dashboard [env: TIDEGATE_BOT] [default: from the command]
    #[arg(long, value_name = "NAME")]
    bot: Option<String>,

    /// Hold nothing, leave the bot's own limiter on, and only count what would have been delayed or refused
    #[arg(long)]
    observe: bool,

    /// Send ccxt's unsigned reads through this gateway [default: one on the same store, if there is one]
    #[arg(long, value_name = "URL", env = "TIDEGATE_GATEWAY", hide_env_values = true, value_parser = parse_gateway)]
    gateway: Option<String>,

    /// Add a line of JSON to this file for each call [env: TIDEGATE_AUDIT]
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,

    /// Has no effect, since any command can be run
    #[arg(long)]
    unchecked: bool,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub(crate) fn parse_gateway(text: &str) -> Result<String, &'static str> {
    let is_valid =
        text.parse::<http::Uri>().is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https")));
    is_valid.then(|| text.to_owned()).ok_or("give a URL, such as http://127.0.0.1:8418")
}

pub(crate) fn run(args: Args, settings: &Settings, tidegate: &Program) -> Result<(), Failure> {
    let (program, arguments) = (Path::new(&args.command[0]), &args.command[1..]);
    let cannot_run = |cause: io::Error| Failure::failed(format!("cannot run {}: {cause}", program.display()));
    let file = find(program).map_err(cannot_run)?;
    let mut config = settings.config()?;
    let store = settings.locate_store(&config)?;
    let mut variables = shared_settings(&args, settings, &mut config, &store)?;
    let bot = match args.bot.clone().or_else(|| variable("TIDEGATE_BOT")) {
        Some(name) => checked_name("bot", &name).map_err(Failure::usage)?.to_owned(),
        None => BotName::choose(&args.command, &store).name,
    };

    let (user, isolation) = (Environment::of_user(), isolation::find(program, &file, arguments));
    let mut for_companion = variables.clone();
    let introduction = serde_json::to_string(&Introduction::new(Some(&bot), &config));
    for_companion.extend(introduction.map(|json| (Introduction::VARIABLE, json.into())));
    let companion = launch::start(tidegate, &bot, args.gateway.is_none(), &config, &user, &for_companion);
    let install = |folder: &Path| shims::variables(&folder.join(shims::install(folder)?), &user);
    let mut shims = user_folder::where_a_bot_can_read(install);
    if let (Ok(shims), Some(Isolation::NodePermissions)) = (&mut shims, isolation) {
        shims.remove("NODE_OPTIONS");
    }

    if let Ok(companion) = &companion {
        let dashboard = Registry::of(&store, &config).and_then(|registry| registry.dashboard());
        eprint_line(start_line(&bot, &store, dashboard.as_ref().unwrap_or(&companion.url), &config));
    }
    let gaps = gaps::find(companion.as_ref().err(), shims.as_ref().err(), &user, isolation);
    gaps::warn_of(&RunNotes { bot, gaps }, companion.as_ref().ok(), &store);
    for warning in warnings_for(&config) {
        eprint_line(format!("warning: {warning}"));
    }
    variables.extend(
        companion.into_iter().flat_map(|companion| companion.variables).chain(shims.into_iter().flatten()),
    );
    let mut command = user.command(process::word_to_start(program, &file));
    Err(cannot_run(process::run_in_place(command.args(arguments).envs(variables))))
}

fn start_line(bot: &str, store: &Store, dashboard: &str, config: &Config) -> String {
    let (bot, store) = (escaped(bot), escaped(&store.to_string()));
    let doing = if config.settings().gateway.observe { "only observing" } else { "protecting" };
    format!("Tidegate is {doing} bot {bot}, with the store {store}. The dashboard is at {dashboard}/")
}

/// What the user would not expect of this run.
fn warnings_for(config: &Config) -> Vec<String> {
    let mut warnings = Vec::new();
    let settings = config.settings();
    for venue in settings.configured_venues().filter_map(|name| settings.venue(name).ok()) {
        let (name, access) = (&venue.name, &venue.access);
        let Some(url) =
            access.upstream.as_ref().filter(|url| access.live_host().is_some_and(|live| live != *url))
        else {
            continue;
        };
        warnings.push(match access.stand_in() {
            Some(_) => format!("calls to {name} go to {url}, as its `upstream` says."),
            None => format!(
                "the `upstream` of {name} does not apply here. The bot calls the host that its own settings name, which \
                 may be the LIVE one, and not {url}."
            ),
        });
    }
    warnings
}

/// The variables that give the hook and the companion this command's settings, which are also applied to `config`. Each
/// is checked now, and paths are made absolute so that a bot which changes its folder finds the same ones.
fn shared_settings(
    args: &Args,
    settings: &Settings,
    config: &mut Config,
    store: &Store,
) -> Result<Variables, Failure> {
    let absolute = |path: &Path| std::path::absolute(path).map_err(Failure::failed);
    let mut variables = Variables::from([("TIDEGATE_STORE", store.secret_url().into())]);
    if let Some(file) = settings.config.clone().or_else(Config::local_file) {
        variables.insert("TIDEGATE_CONFIG", absolute(&file)?.into());
    }
    config.receivers()?;
    let audit = args.audit.clone().or_else(|| variable("TIDEGATE_AUDIT").map(PathBuf::from));
    config.open_audit_at(audit.clone())?;
    if let Some(file) = audit {
        variables.insert("TIDEGATE_AUDIT", absolute(&file)?.into());
    }
    config.settings_mut().gateway.observe |= args.observe || Config::is_in_observed_run();
    variables.extend(args.observe.then(|| ("TIDEGATE_OBSERVE", "1".into())));
    variables.extend(args.gateway.as_ref().map(|url| ("TIDEGATE_GATEWAY", url.into())));
    variables.extend(args.bot.as_ref().map(|name| ("TIDEGATE_BOT", name.into())));
    Ok(variables)
}

/// Finds the program's file as a shell would, through `PATH` if it is a bare name.
fn find(program: &Path) -> io::Result<PathBuf> {
    let files: Vec<PathBuf> = shell::candidates(program).into_iter().filter(|file| file.is_file()).collect();
    let problem = if files.is_empty() { "there is no such program" } else { "it is not executable" };
    files.into_iter().find(|file| shell::is_executable(file)).ok_or_else(|| io::Error::other(problem))
}
