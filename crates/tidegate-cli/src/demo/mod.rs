//! `tidegate demo`: the same bots on a simulated exchange, without and then through the gateway.

mod bot;
mod progress;
mod report;
mod scenario;
mod trial;

use std::io::Write;

use self::scenario::Scenario;
use crate::output::say;
use crate::{Failure, stop_signal};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Measure one very short window, as the tests do
    #[arg(long, hide = true)]
    quick: bool,
}

pub(crate) async fn run(args: Args) -> Result<(), Failure> {
    let stop = stop_signal();
    let scenario = if args.quick { Scenario::QUICK } else { Scenario::FULL };
    say(report::introduction(scenario));
    let both = async { Ok::<_, Failure>((trial::direct(scenario).await?, trial::gated(scenario).await?)) };
    tokio::select! {
        measured = both => {
            let (direct, gated) = measured?;
            say(report::comparison(&direct, &gated));
        }
        () = stop => {
            let _ = writeln!(std::io::stderr(), "Stopped before the end, so there are no results.");
        }
    }
    Ok(())
}
