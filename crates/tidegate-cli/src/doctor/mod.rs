//! `tidegate doctor`, which checks the set-up and prints each finding with its cure. It changes nothing, and calls no
//! exchange unless it is given `--live`.

mod alerts;
mod bots;
mod ccxt;
mod clock;
mod container;
mod finding;
mod health;
mod live;
mod room;
mod setup;

use self::finding::{Finding, Report};
use crate::local::roster;
use crate::settings::Settings;
use crate::{Failure, Program};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Instead, make a few cheap public calls to this venue, and compare its replies with Tidegate's file
    #[arg(long, value_name = "VENUE")]
    live: Option<String>,

    /// Send a test alert to each receiver
    #[arg(long, conflicts_with = "live")]
    test_alert: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args, settings: &Settings, program: &Program) -> Result<(), Failure> {
    let report = match &args.live {
        Some(venue) => live::report(venue, settings)?,
        None => Report { heading: None, findings: check_all(args, settings, program) },
    };
    report.print(args.json)
}

/// A check that cannot be made is left out, and the finding before it says why.
fn check_all(args: &Args, settings: &Settings, program: &Program) -> Vec<Finding> {
    let (read, bots) = (settings.config(), roster::list());
    let mut findings = vec![setup::config(read.as_ref())];
    let (has_config, config) = (read.is_ok(), read.unwrap_or_default());
    findings.extend(setup::taken_hosts(&config));

    let store = setup::store(settings, &config, &mut findings);
    findings.extend(store.as_ref().and_then(|found| container::check(&found.store)));
    let mut conflicts = Vec::new();
    findings.extend(bots::check(&bots, store.as_ref(), &mut conflicts));
    findings.extend(ccxt::check(&bots, program));
    if let Some(found) = store.filter(|found| found.is_readable) {
        findings.extend(health::check(&found.store, &config, &conflicts));
    }
    if has_config {
        findings.extend(alerts::check(&config, args.test_alert));
    }
    findings
}
