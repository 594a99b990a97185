//! `tidegate demo`: runs the same bots against a simulated exchange twice, first directly and then through the gateway,
//! and compares the results. Each of the two runs is called a trial.

mod bot;
mod progress;
mod report;
mod running;
mod scenario;
mod trial;

use self::running::Registration;
pub(crate) use self::running::directions;
use self::scenario::Scenario;
use crate::output::{eprint_line, print_line};
use crate::{Failure, stop_signal};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Keep the bots and the dashboard running after the results, until Ctrl-C
    #[arg(long)]
    stay: bool,

    /// Measure one very short window, as the tests do
    #[arg(long, hide = true)]
    quick: bool,
}

pub(crate) async fn run(args: Args) -> Result<(), Failure> {
    let stop = stop_signal();
    let scenario = if args.quick { Scenario::QUICK } else { Scenario::FULL };
    // The gateway serves from the start, so that the user has time to open its dashboard.
    let simulator = scenario.simulator().await?;
    let gateway = scenario.gateway(&simulator)?;
    let url = format!("http://{}", gateway.address());
    let _registration = args.stay.then(|| Registration::new(&url));
    print_line(report::introduction(scenario, &url));
    let mut has_results = false;
    let trials = async {
        let direct = trial::direct(scenario).await?;
        print_line(report::comparison(&direct, &trial::through_gateway(scenario, &simulator, &url).await?));
        has_results = true;
        if args.stay {
            print_line(format!(
                "\nThe bots go on, and now ask for the same candles too. Watch them at {url}/\n\
                 or in another terminal: tidegate status --watch --gateway {url}"
            ));
            trial::keep_running(&url).await;
        }
        Ok(())
    };
    let mut ended = Ok(());
    let until_ended = async {
        tokio::select! {
            result = trials => ended = result,
            () = stop => {}
        }
    };
    gateway.serve(until_ended).await;
    if ended.is_ok() && !has_results {
        eprint_line("Stopped before the end, so there are no results.");
    }
    ended
}
