//! The `tidegate` program: parses the command line and runs a subcommand, each of which has a module here. This library
//! is internal to Tidegate, with no promise of stability.

mod companion;
mod demo;
mod doctor;
mod events;
mod failure;
mod guard;
mod inspect;
mod local;
mod log;
mod os;
mod output;
mod proxy;
mod run;
mod serve;
mod settings;
mod setup;
mod sim;
mod status;

use std::ffi::OsString;

use clap::{Parser, Subcommand};

use crate::failure::Failure;
pub use crate::local::bot_name::BotName;
pub use crate::local::presence::Introduction;
pub use crate::local::registry::Registry;
use crate::os::process::stop_signal;
use crate::settings::Settings;

/// The command that starts this program again: its own file, or the interpreter that has loaded it.
#[derive(Debug)]
pub struct Program(pub Vec<OsString>);

/// Keeps trading bots inside an exchange's API limits while they use nearly all of the budget.
#[derive(Debug, Parser)]
#[command(name = "tidegate", version, after_help = "Try `tidegate demo`: it needs no network and no keys.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run a bot, in any language, with its calls to the exchanges protected
    Run(run::Args),
    /// Run the gateway
    Serve(serve::Args),
    #[command(hide = true)]
    Companion(companion::Args),
    /// Watch simulated bots on a simulated exchange, without and then with Tidegate
    Demo(demo::Args),
    /// Print how to point a client at the gateway
    Setup(setup::Args),
    /// Show what is wrong now, the budgets and bots, and why calls are waiting
    Status(status::Args),
    /// List the bans, outages, orphans and other events of the last 30 days
    Events(events::Args),
    /// Check the set-up, and say how to cure what is wrong
    Doctor(doctor::Args),
    /// Lift a venue's pauses and bans by hand
    Resume {
        /// A venue, or one of its hosts as `status` names it, such as binance@testnet
        venue: String,
    },
    /// List, show and settle orders in doubt and blocked retries
    #[command(subcommand)]
    Guard(guard::Command),
    /// Show what a call costs
    Cost(inspect::CostArgs),
    /// List the venues, or show one's limits and routes
    Venues {
        /// The venue to show
        venue: Option<String>,
    },
    /// Check a config or venue file
    Check {
        /// The file to check
        file: std::path::PathBuf,
    },
    /// Run a simulated exchange to test a bot against
    Sim(sim::Args),
}

/// Runs the program and returns its exit status. The first argument is the program's name.
pub fn main(arguments: impl IntoIterator<Item = OsString>, program: &Program) -> u8 {
    let Arguments { command, settings } = Arguments::parse_from(arguments);
    let Err(failure) = run(command, &settings, program) else { return 0 };
    output::eprint_line(format!("error: {failure}"));
    failure.status
}

fn run(command: Command, settings: &Settings, program: &Program) -> Result<(), Failure> {
    match command {
        Command::Serve(args) => block_on(serve::run(args, settings)),
        Command::Run(args) => run::run(args, settings, program),
        Command::Companion(args) => companion::run(args, program),
        Command::Demo(args) => block_on(demo::run(args)),
        Command::Setup(args) => setup::run(&args, &settings.config()?),
        Command::Status(args) => status::show(&args, settings),
        Command::Events(args) => events::list(&args, settings),
        Command::Doctor(args) => doctor::run(&args, settings, program),
        Command::Resume { venue } => status::resume(settings, &venue),
        Command::Guard(command) => guard::run(command, settings),
        Command::Cost(args) => inspect::cost(args, &settings.config()?),
        Command::Venues { venue } => inspect::venues(venue.as_deref(), &settings.config()?),
        Command::Check { file } => inspect::check(&file),
        Command::Sim(args) => block_on(sim::run(args)),
    }
}

/// Runs an async command on a new runtime.
fn block_on(command: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    os::files::raise_open_file_limit();
    tokio::runtime::Runtime::new().map_err(Failure::failed)?.block_on(command)
}
