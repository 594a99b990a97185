//! `tidegate cost`, `venues` and `check`, which print what the venue files say.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tidegate::embed::{Cost, Defaults, Span};
use tidegate::{Call, Config};

use crate::Failure;
use crate::output::{print_line, table};
use crate::settings::venue_name;

#[derive(Debug, clap::Args)]
pub(crate) struct CostArgs {
    /// Such as binance
    venue: String,
    /// Such as GET; or the name of a route that has no path
    method: String,
    /// The path and query, such as '/api/v3/depth?symbol=BTCUSDT&limit=500'
    target: Option<String>,
    /// The form or JSON body
    #[arg(long, value_name = "TEXT")]
    body: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn cost(args: CostArgs, config: &Config) -> Result<(), Failure> {
    let venue = Arc::new(config.settings().venue(&venue_name(config, &args.venue)?)?);
    let is_named = args.target.is_none();
    let call = match args.target {
        Some(target) => Call::new(args.method, target),
        None => Call::named(args.method),
    };
    let quote = venue
        .quote(&call.body(args.body.unwrap_or_default()), &Defaults::default())
        .map_err(Failure::usage)?;
    let price = quote.price();
    if is_named && !price.known {
        return Err(Failure::usage(
            "give a method and a target, as in: tidegate cost binance GET /api/v3/depth",
        ));
    }
    if args.json {
        print_line(serde_json::to_string_pretty(&price).map_err(Failure::failed)?);
        return Ok(());
    }
    let effect = if price.mutating { "changes something" } else { "changes nothing" };
    print_line(format!("{}: {} priority, {effect}\n", price.route, price.priority));
    let row = |cost: &Cost| {
        let per = cost.period_ms.map(|millis| format!(" per {}", Span::from(Duration::from_millis(millis))));
        [
            cost.pool.clone(),
            cost.cost.to_string(),
            format!("{}{}", cost.limit, per.unwrap_or_default()),
            cost.scope.clone(),
        ]
    };
    print_line(table(&["Pool", "Cost", "Limit", "Scope"], price.costs.iter().map(row)));
    if !price.known {
        print_line(format!("\nThis route is not in {}'s file, so these are cautious defaults.", venue.name));
    }
    if let Err(error) = quote.check_fits() {
        print_line(format!("\nIt can never be sent: {error}."));
    }
    Ok(())
}

pub(crate) fn venues(name: Option<&str>, config: &Config) -> Result<(), Failure> {
    let Some(name) = name else { return list(config) };
    let venue = config.settings().venue(&venue_name(config, name)?)?;
    let outline = venue.outline()?;
    let host =
        venue.access.upstream.as_ref().map(|url| format!(", at {}", url.to_string().trim_end_matches('/')));
    print_line(format!("{}: {}{}\n", venue.name, outline.title, host.unwrap_or_default()));
    print_line(table(&["Pool", "Size", "Counted by", "Source", "Checked"], outline.pools));
    print_line(format!("\n{}", table(&["Route", "Priority", "Cost"], outline.routes)));
    Ok(())
}

fn list(config: &Config) -> Result<(), Failure> {
    let mut rows = Vec::new();
    for venue in config.settings().all_venues()? {
        let outline = venue.outline()?;
        rows.push([venue.name, outline.title, outline.routes.len().to_string(), outline.aliases.join(", ")]);
    }
    print_line(table(&["Venue", "Covers", "Routes", "Also known as"], rows));
    Ok(())
}

pub(crate) fn check(file: &Path) -> Result<(), Failure> {
    let config = Config::discover_with(Some(file))?;
    tidegate_gateway::check(&config)?;
    print_line(format!("{} is fine.", file.display()));
    if let [lower, _] = config.files() {
        print_line(format!("  It goes over {}, whose settings are included here.", lower.display()));
    }
    for receiver in &config.settings().notify {
        print_line(format!("  Alerts go to {receiver}."));
    }
    // This is only a note, because the token may come from a variable that is not set here.
    if let Err(error) = config.settings().gateway.check_exposure() {
        print_line(format!("  Note: {error}."));
    }
    for name in config.settings().configured_venues() {
        let outline = config.settings().venue(name)?.outline()?;
        print_line(format!("\n{name}, with {} routes:", outline.routes.len()));
        print_line(table(&["Pool", "Size", "Counted by"], outline.pools.iter().map(|pool| &pool[..3])));
        for route in outline.unaffordable {
            print_line(format!("  Note: {route} can cost more than its pool holds; such a call is refused."));
        }
    }
    Ok(())
}
