//! `tidegate setup`: how to point a client at the gateway. The recipe goes to stdout, and advice to stderr.

mod address;
mod code;
mod freqtrade;
mod proxy;

use clap::ValueEnum;
use tidegate::Config;
use tidegate::embed::Venue;

use self::address::Address;
use crate::Failure;
use crate::output::{eprint_line, print_line};
use crate::settings::venue_name;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The library or program that calls the exchange
    #[arg(ignore_case = true)]
    client: Client,

    /// Such as binance, okx or hyperliquid; `tidegate venues` lists them. `proxy` needs none
    venue: Option<String>,

    /// The bot's name. Bots with different names take turns, and `status` lists each
    #[arg(long, value_name = "NAME")]
    bot: Option<String>,

    /// Where the bot finds the gateway [default: the address that `serve` would listen on]
    #[arg(long, value_name = "URL")]
    gateway: Option<String>,

    #[command(flatten)]
    proxy: proxy::Args,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Client {
    /// Any program, with its URLs unchanged: the variables that make the gateway its HTTPS proxy
    Proxy,
    /// ccxt in Python, sync or async
    #[value(aliases = ["ccxt-python", "ccxt_python", "ccxt-py"])]
    Ccxt,
    /// ccxt in JavaScript
    #[value(aliases = ["ccxt_js", "ccxt-javascript", "ccxt-node"])]
    CcxtJs,
    /// A config file; on Binance it routes public calls only
    Freqtrade,
    /// Its Client and AsyncClient
    #[value(alias = "python_binance")]
    PythonBinance,
    /// Its HTTP session, for Bybit
    Pybit,
    /// One call from the shell
    Curl,
}

struct Recipe {
    text: String,
    advice: Vec<String>,
}

/// The venue that a recipe is for, and the gateway that it points at.
struct Target<'a> {
    venue: &'a Venue,
    all: &'a [Venue],
    address: Address,
}

impl Target<'_> {
    /// One client object calls all the venues of a family, so a recipe must route them all.
    fn family(&self) -> impl Iterator<Item = &Venue> {
        self.all.iter().filter(|venue| venue.clients.family == self.venue.clients.family)
    }

    fn still_direct(&self) -> &str {
        self.venue.clients.still_direct.as_deref().unwrap_or("other hosts and WebSockets")
    }

    /// ccxt's class for the venue, provided that it can use the gateway's URL.
    fn ccxt_class(&self) -> Result<&str, Failure> {
        let (name, ccxt) = (&self.venue.name, &self.venue.clients.ccxt);
        if let Some(text) =
            ccxt.forbidden_in_url.as_ref().filter(|text| self.address.base_url(name).contains(*text))
        {
            let problem = format!("ccxt signs {name}'s calls wrongly if the URL holds `{text}`");
            return Err(Failure::usage(format!("{problem}; change --bot or --gateway")));
        }
        ccxt.class.as_deref().ok_or_else(|| self.no_recipe())
    }

    fn no_recipe(&self) -> Failure {
        let (name, base_url) = (&self.venue.name, self.address.base_url(&self.venue.name));
        Failure::usage(format!("there is no recipe for {name}; set your client's base URL to {base_url}"))
    }
}

pub(crate) fn run(args: &Args, config: &Config) -> Result<(), Failure> {
    let address = Address::new(args.gateway.as_deref(), args.bot.as_deref(), config)?;
    let mut recipe = match (args.client, &args.venue) {
        (Client::Proxy, _) => proxy::recipe(&args.proxy, &address, args.bot.as_deref(), config)?,
        _ if args.proxy.are_given() => {
            return Err(Failure::usage("--mounted-at and --renew are for `tidegate setup proxy`"));
        }
        (client, Some(venue)) => base_url_recipe(client, venue, address, config)?,
        (_, None) => return Err(Failure::usage("this client needs a <VENUE>; `tidegate venues` lists them")),
    };
    if args.bot.is_none() {
        recipe.advice.push("Give each bot a name with --bot, so that they take turns.".to_owned());
    }
    print_line(recipe.text.trim_end());
    for advice in recipe.advice {
        eprint_line(format!("\n{advice}"));
    }
    Ok(())
}

/// A recipe that changes a client's base URLs.
fn base_url_recipe(
    client: Client,
    venue: &str,
    address: Address,
    config: &Config,
) -> Result<Recipe, Failure> {
    let settings = config.settings();
    let venue = &settings.venue(&venue_name(config, venue)?)?;
    // The recipe for curl makes a call that is not signed.
    if venue.clients.signs_host && !matches!(client, Client::Curl) {
        return Err(Failure::usage(format!(
            "{}'s clients sign their base URL, so it cannot be the gateway's; \
             start a Python bot with `tidegate run`, or use `tidegate setup proxy`",
            venue.name
        )));
    }
    let target = Target { venue, all: &settings.all_venues()?, address };
    let mut recipe = match client {
        Client::Ccxt => code::ccxt(&target, &code::PYTHON),
        Client::CcxtJs => code::ccxt(&target, &code::JAVASCRIPT),
        Client::Freqtrade => freqtrade::recipe(&target),
        Client::Curl => code::curl(&target),
        library => {
            code::library(&target, library.to_possible_value().as_ref().map_or("", |value| value.get_name()))
        }
    }?;
    recipe.advice.extend(venue.clients.advice.clone());
    Ok(recipe)
}
