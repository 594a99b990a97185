//! `tidegate status`, which shows budgets, pauses and waiting calls, and `tidegate resume`, which lifts pauses and
//! bans. Both use the store directly, so no gateway need be running, but `status` can also ask one.

mod remote;
mod screen;

use std::io::{IsTerminal, Write};
use std::time::Duration;

use serde_json::Value;
use tidegate::Store;
use tidegate::embed::printable;
use tidegate_gateway::Status;

use self::screen::count;
use crate::output::{print_line, redraw};
use crate::run::parse_gateway;
use crate::settings::{Settings, venue_name};
use crate::{Failure, block_on, demo, stop_signal};

const WATCH_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Print JSON; with --watch, one line each time
    #[arg(long)]
    json: bool,

    /// Show it again every second, until Ctrl-C
    #[arg(long, short)]
    watch: bool,

    /// Show only this bot's calls
    #[arg(long, value_name = "NAME", conflicts_with = "json")]
    bot: Option<String>,

    /// Ask a gateway instead of the store. Its token is taken from TIDEGATE_TOKEN
    #[arg(long, value_name = "URL", value_parser = parse_gateway)]
    gateway: Option<String>,
}

enum Source<'a> {
    Store(Store),
    Gateway(&'a str),
}

impl Source<'_> {
    async fn read(&self) -> Result<Value, Failure> {
        match self {
            Source::Store(store) => Ok(serde_json::json!(Status::of_store(store)?)),
            Source::Gateway(url) => remote::status(url).await,
        }
    }

    fn describe(&self, status: &Value, args: &Args) -> String {
        let demo = matches!(self, Source::Store(_)).then(demo::directions).flatten();
        screen::describe(status, args.bot.as_deref(), demo)
    }
}

pub(crate) fn show(args: &Args, settings: &Settings) -> Result<(), Failure> {
    let source = match &args.gateway {
        Some(url) if url.to_lowercase().starts_with("https:") => {
            return Err(Failure::usage("--gateway: status speaks only http; give the gateway's own address"));
        }
        Some(url) => Source::Gateway(url),
        None => Source::Store(settings.store_in_use(&settings.config()?)?),
    };
    block_on(async {
        if args.watch {
            tokio::select! {
                biased;
                () = stop_signal() => {}
                () = watch(args, &source) => {}
            }
            return Ok(());
        }
        let status = source.read().await?;
        print_line(if args.json { format!("{status:#}") } else { source.describe(&status, args) });
        Ok(())
    })
}

/// Shows the status every second. It goes on after a failed read, and ends when stdout is closed.
async fn watch(args: &Args, source: &Source<'_>) {
    let is_on_screen = std::io::stdout().is_terminal() && !args.json;
    loop {
        let text = match source.read().await {
            Ok(status) if args.json => status.to_string(),
            Ok(status) => source.describe(&status, args) + "\n",
            Err(failure) if args.json => serde_json::json!({ "error": failure.to_string() }).to_string(),
            Err(failure) => format!("NO STATUS: {failure}\n"),
        };
        let written = if is_on_screen { redraw(&text) } else { writeln!(std::io::stdout(), "{text}") };
        if written.is_err() {
            return;
        }
        tokio::time::sleep(WATCH_EVERY).await;
    }
}

/// `given` is a venue, which stands for all of its hosts, or one host as `venue@host`.
pub(crate) fn resume(settings: &Settings, given: &str) -> Result<(), Failure> {
    let config = settings.config()?;
    let store = settings.store_in_use(&config)?;
    let (venue, host) = given.split_once('@').map_or((given, None), |(venue, host)| (venue, Some(host)));
    let ledgers = store.ledgers()?;
    let budget_of = |ledger: &str| ledger.split('@').next().unwrap_or_default().to_owned();
    // A venue that a library user defined in code is known only to the store.
    let stored = ledgers.iter().map(|ledger| budget_of(ledger)).find(|name| name.eq_ignore_ascii_case(venue));
    let budget = match stored {
        Some(budget) => budget,
        None => config.settings().venue(&venue_name(&config, venue)?)?.budget,
    };
    let is_selected = |ledger: &&String| match host {
        Some(host) => ledger.eq_ignore_ascii_case(&format!("{budget}@{host}")),
        None => budget_of(ledger) == budget,
    };
    let mut total = 0;
    for ledger in ledgers.iter().filter(is_selected) {
        let lifted = store.resume(ledger)?;
        if lifted > 0 {
            print_line(format!(
                "{}: lifted {}. One call goes first, then the rest.",
                printable(ledger),
                count(lifted as u64, "pause", "pauses")
            ));
        }
        total += lifted;
    }
    if total == 0 {
        print_line(format!("{} is not paused on {store}.", printable(given)));
    }
    Ok(())
}
