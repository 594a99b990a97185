//! `tidegate guard`: lists the journal's blocked retries and orders in doubt, explains how to check one at the venue,
//! and records what the operator found.

use std::collections::BTreeMap;
use std::time::SystemTime;

use tidegate::embed::journal::{JournalItem, JournalItemKind, Resolution};
use tidegate::embed::{UnixTime, printable, shell_word};
use tidegate::{Config, Store};

use crate::Failure;
use crate::output::{escaped, print_line, table};
use crate::settings::Settings;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// List what is blocked, in doubt or orphaned
    List {
        /// Include open orders, and calls that are still out
        #[arg(long)]
        all: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show one entry: why, its history, and how to check it at the venue
    Show {
        /// An operation's id, or a client order id
        id: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Record what you found at the venue
    Resolve {
        /// An operation's id, or a client order id
        id: String,
        /// For an order: open, filled, cancelled or not_placed. For a watched order: placed or not_placed;
        /// placed also acknowledges an orphan.
        /// For a retry: done, retry or abandoned
        #[arg(long = "as", value_name = "OUTCOME")]
        resolution: Resolution,
        /// A remark for the history, such as where you looked
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// Go on with a journal that has lost entries. An order that it has forgotten can be placed again
    AcceptLoss,
}

pub(crate) fn run(command: Command, settings: &Settings) -> Result<(), Failure> {
    let config = settings.config()?;
    let store = settings.store_in_use(&config)?;
    match command {
        Command::List { all, json } => {
            let journal = store.journal_items()?;
            let items: Vec<_> = journal.iter().filter(|item| all || item.needs_attention).collect();
            print_line(if json {
                format!("{:#}", serde_json::json!({ "entries": items }))
            } else {
                list(&items, &journal, &store)
            });
        }
        Command::Show { id, json } => {
            let item = store.journal_item(&id)?;
            print_line(if json {
                format!("{:#}", serde_json::json!(item))
            } else {
                describe(&item, &id, &config, &store)
            });
        }
        Command::Resolve { id, resolution, note } => {
            let item = store.journal_item(&id)?;
            let user = std::env::var("USER").ok().map(|user| format!("by {user}"));
            let remark =
                [user, note.map(|note| format!("({note})"))].into_iter().flatten().collect::<Vec<_>>();
            let refused =
                |error| Failure::failed(format!("{} is not resolved: {error}", printable(&item.id)));
            store.resolve(&item, resolution, &remark.join(" ")).map_err(refused)?;
            print_line(format!("{} is resolved as {resolution}.", printable(&item.id)));
        }
        Command::AcceptLoss => print_line(match store.accept_loss()? {
            true => format!("The journal of {store} is in use again."),
            false => format!("The journal of {store} is not known to have lost anything."),
        }),
    }
    Ok(())
}

fn list(items: &[&JournalItem], journal: &[JournalItem], store: &Store) -> String {
    if items.is_empty() {
        return format!("Nothing on {store} is blocked or in doubt.");
    }
    let mut uses = BTreeMap::<&str, usize>::new();
    for item in journal {
        for name in item.client_id.iter().filter(|id| **id != item.id).chain([&item.id]) {
            *uses.entry(name).or_default() += 1;
        }
    }
    let row = |item: &&JournalItem| {
        let name = argument(item, uses[&*item.id] == 1);
        let age = item.since.map(|since| (now() - since).to_string()).unwrap_or_default();
        let [venue, order] = [&item.venue, &item.order].map(|text| text.as_deref().unwrap_or_default());
        [name].into_iter().chain([item.state, &age, venue, order, &item.reason].map(printable))
    };
    let rows = table(&["Id", "State", "Age", "Venue", "Order", "Why"], items.iter().map(row));
    let command = store.history().command_here("tidegate guard show ID");
    format!("{rows}\n\nTo see how to check one, and how to settle it, run:\n  {command}")
}

/// An entry's name, ready for a shell. Its key stands in for an id that another entry may have, or that looks like a flag.
fn argument(item: &JournalItem, is_id_unique: bool) -> String {
    shell_word(&escaped(if is_id_unique && !item.id.starts_with('-') { &item.id } else { &item.key }))
}

/// `asked` is the name that the user gave, and so is known to belong to this entry alone.
fn describe(item: &JournalItem, asked: &str, config: &Config, store: &Store) -> String {
    let facts = [
        ("Why", Some(&item.reason).filter(|reason| !reason.is_empty())),
        ("Order", item.order.as_ref()),
        ("Venue", item.venue.as_ref()),
        ("Account", item.account.as_ref()),
        ("Bot", item.bot.as_ref()),
        ("Client id", item.client_id.as_ref()),
        ("Order id", item.order_id.as_ref()),
    ];
    let mut lines = vec![format!("{}: {}", escaped(&item.id), item.state)];
    lines.extend(
        facts.into_iter().filter_map(|(name, text)| Some(format!("  {name:<10} {}", escaped(text?)))),
    );
    lines.push("\nHistory".to_owned());
    lines.extend(
        item.history.iter().map(|note| format!("  {}  {}", to_the_second(note.at), escaped(&note.text))),
    );
    if !item.choices.is_empty() {
        lines.push("\nTo check it".to_owned());
        lines.extend(advice(item, config).iter().map(|line| format!("  {line}")));
        lines.push("\nTo settle it".to_owned());
        let name = argument(item, asked == item.id);
        // A remark after a command would break it in zsh, which takes no comments at its prompt.
        let choice = |choice: &Resolution| {
            let command =
                store.history().command_here(&format!("tidegate guard resolve {name} --as {choice}"));
            format!("  If {}:\n    {command}", effect(*choice, item))
        };
        lines.extend(item.choices.iter().map(choice));
    }
    lines.join("\n")
}

/// The steps by which an operator can find out what became of the entry.
fn advice(item: &JournalItem, config: &Config) -> Vec<String> {
    if item.kind == JournalItemKind::Retry {
        return vec![
            "Look at the service for the effect of this operation. Tidegate knows only its id.".to_owned(),
        ];
    }
    if item.state == JournalItem::ORPHAN {
        return [
            "The order is at the venue, but its bot was told of a failure. The bot may have placed another.",
            "Find it in the account by the ids above. If it is not wanted, cancel it, or close what it has traded.",
            "Tidegate does neither by itself. The order stays listed until you acknowledge it.",
        ]
        .map(str::to_owned)
        .into();
    }
    let mut lines = vec![match &item.client_id {
        Some(id) => format!("Search the account's order history for the client id {}.", escaped(id)),
        None => {
            "It has no client id. Search the account's order history for such an order at the time above."
                .to_owned()
        }
    }];
    lines.push("A list of open orders proves nothing: an order that has filled is not in it.".to_owned());
    let venue =
        item.venue.as_deref().and_then(|venue| config.settings().venue(venue.split('@').next()?).ok());
    if let Some((venue, id)) = venue.as_ref().zip(item.client_id.as_ref()) {
        let is_its_own = |(route, _): &(&str, &str)| {
            item.look_ups.is_empty() || item.look_ups.iter().any(|own| own == route)
        };
        let ask = |(route, field)| format!("By API: {route} with {field}={}", escaped(id));
        lines.extend(venue.orders.look_ups().filter(is_its_own).map(ask));
    }
    lines.push(match item.absence_counts_from {
        Some(from) if now() < from => format!("\"Not found\" means nothing for another {}.", from - now()),
        Some(_) => "The request has expired, so it cannot be executed any more.".to_owned(),
        None => "The request has no known expiry, so \"not found\" is evidence but not proof.".to_owned(),
    });
    lines
}

fn effect(choice: Resolution, item: &JournalItem) -> &'static str {
    match choice {
        Resolution::Done => "it took effect",
        Resolution::Retry => "it took no effect, and may be tried again",
        Resolution::Abandoned => "it is given up",
        Resolution::Open => "it is on the book",
        Resolution::Filled => "it has traded in full",
        Resolution::Cancelled => "it has ended otherwise",
        Resolution::Placed if item.state == JournalItem::ORPHAN => "you have dealt with it",
        Resolution::Placed => "it reached the venue",
        Resolution::NotPlaced if item.kind == JournalItemKind::Order => {
            "it is not there (placing it again will then send it)"
        }
        Resolution::NotPlaced => "it is not there",
    }
}

fn to_the_second(time: UnixTime) -> UnixTime {
    UnixTime(time.0 - time.0.rem_euclid(1_000_000))
}

fn now() -> UnixTime {
    SystemTime::now().into()
}
