//! `tidegate setup`: how to point a client at the gateway. The recipe goes to stdout, and advice to stderr.

mod address;
mod code;
mod freqtrade;
mod hosts;

use std::io::Write;

use tidegate::Config;

use self::address::Address;
use self::hosts::Host;
use crate::Failure;
use crate::output::say;
use crate::settings::venue_name;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The library or program that calls the exchange
    #[arg(ignore_case = true)]
    client: Client,

    /// Such as binance, okx, bybit, bitget or kraken; `tidegate venues` lists them
    venue: String,

    /// The bot's name. Bots with different names take turns, and `status` lists each
    #[arg(long, value_name = "NAME")]
    bot: Option<String>,

    /// Where the bot finds the gateway [default: the address that `serve` would listen on]
    #[arg(long, value_name = "URL")]
    gateway: Option<String>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Client {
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

const OVERTAKEN_ADVICE: &str = "\
Kraken takes a key's calls only in the order of their nonces, and the gateway
cannot sign again. Of calls signed at the same moment, or of reads that a cancel
passes, some may be refused as `overtaken`: a rate-limit error to the client.
Such a call was not sent, so it is safe to make again. Give each bot its own key.";

struct Recipe {
    text: String,
    advice: Vec<String>,
}

pub(crate) fn run(args: &Args, config: &Config) -> Result<(), Failure> {
    let venue = venue_name(config, &args.venue)?;
    let address = Address::new(args.gateway.as_deref(), args.bot.as_deref(), config)?;
    let host = Host::of(&venue).ok_or_else(|| {
        let base_url = address.base_url(&venue);
        Failure::usage(format!("there is no recipe for {venue}; set your client's base URL to {base_url}"))
    })?;
    check_pairing(args.client, host, &address)?;
    let mut recipe = match args.client {
        Client::Ccxt => code::ccxt_python(host, &address),
        Client::CcxtJs => code::ccxt_js(host, &address),
        Client::Freqtrade => freqtrade::recipe(host, &address)?,
        Client::PythonBinance => code::python_binance(host, &address),
        Client::Pybit => code::pybit(host, &address),
        Client::Curl => code::curl(host, &address),
    };
    if host.venue == "kraken" {
        recipe.advice.push(OVERTAKEN_ADVICE.to_owned());
    }
    if args.bot.is_none() {
        recipe.advice.push("Give each bot a name with --bot, so that they take turns.".to_owned());
    }
    say(recipe.text.trim_end());
    for advice in recipe.advice {
        let _ = writeln!(std::io::stderr(), "\n{advice}");
    }
    Ok(())
}

fn check_pairing(client: Client, host: &Host, address: &Address) -> Result<(), Failure> {
    let fault = match (client, host.venue) {
        (Client::PythonBinance, _) if !host.is_binance() => "python-binance calls only Binance; try ccxt",
        (Client::Pybit, venue) if venue != "bybit" => "pybit calls only Bybit; try ccxt",
        (Client::Ccxt | Client::CcxtJs | Client::Freqtrade, "bybit")
            if address.base_url(host.venue).contains("openapi") =>
        {
            "ccxt signs Bybit's calls wrongly if the URL holds `openapi`; change --bot or --gateway"
        }
        _ => return Ok(()),
    };
    Err(Failure::usage(fault))
}
