//! The `[clients]` of a venue file: what the ccxt hook, Python's `Orders` and `tidegate setup` need to know about
//! the libraries that call the venue.

use super::abilities::Abilities;
use super::document::Node;
use super::orders::OrderRules;
use super::probes::Probe;
use super::route_table::RouteTable;
use super::signature::SignatureRule;
use crate::values::Error;

const KEYS: &[&str] =
    &["family", "signs_host", "time_path", "probes", "still_direct", "advice", "ccxt", "freqtrade"];
const CCXT_KEYS: &[&str] = &[
    "class",
    "urls",
    "order_urls",
    "errors_by_url",
    "forbidden_in_url",
    "searches",
    "stop_searches",
    "triggered_order_id",
    "search_by_symbol",
    "costly_searches",
    "add_client_id",
    "id_format",
    "id_prefix",
    "id_param",
    "no_client_id_with",
    "reserved_params",
    "market_buy_needs_price",
    "symbol_param",
    "deadline_format",
    "window_option",
    "stop_lifetime",
    "spot",
    "futures",
];

/// Facts about a venue's client libraries. docs/venue-files.md describes each key.
#[derive(Debug)]
pub struct Clients {
    /// Venues with the same family are called by one client object, such as an exchange's spot and futures hosts.
    pub family: String,
    /// Whether clients sign the base URL that they are given, so that the gateway's URL would spoil their signatures.
    pub signs_host: bool,
    /// A path that needs no key, and whose reply has the venue's time.
    pub time_path: Option<String>,
    /// The calls that `tidegate doctor --live` makes.
    pub probes: Vec<Probe>,
    /// The traffic that a recipe does not send through the gateway.
    pub still_direct: Option<String>,
    /// Printed with every recipe.
    pub advice: Option<String>,
    /// Facts about ccxt.
    pub ccxt: Ccxt,
    /// The exchange's name in freqtrade, if that is not ccxt's class.
    pub freqtrade_name: Option<String>,
    /// Why freqtrade cannot trade here, if it cannot.
    pub freqtrade_unsupported: Option<String>,
    libraries: Vec<Library>,
}

/// A library that calls only one exchange, and its recipe.
#[derive(Debug)]
pub struct Library {
    /// Its name in `tidegate setup`.
    pub name: String,
    /// The recipe, with `{{name}}` placeholders.
    pub template: String,
    /// Each variable that holds one of this venue's base URLs, with that URL's path.
    pub urls: Vec<(String, String)>,
}

/// The `[clients.ccxt]` of a venue file.
#[derive(Debug)]
pub struct Ccxt {
    /// ccxt's class for the venue. Its subclasses count too.
    pub class: Option<String>,
    /// The keys of ccxt's `urls["api"]` that freqtrade's recipe replaces, each with its path.
    pub urls: Vec<(String, String)>,
    /// The keys of `urls["api"]` that orders go to. Empty if the file does not say.
    pub order_urls: Vec<String>,
    /// Whether ccxt chooses its exception classes by the request's URL.
    pub errors_by_url: bool,
    /// Text that makes ccxt sign wrongly if a base URL has it.
    pub forbidden_in_url: Option<String>,
    /// The searches that ask the `found_at` routes of an ordinary order, in order.
    pub searches: Vec<Search>,
    /// The same for a stop. Empty if stops have no routes of their own.
    pub stop_searches: Vec<Search>,
    /// The placement routes that take only stops, or only orders that `searches` finds, with `true` for the former.
    pub is_stop_at: Vec<(String, bool)>,
    /// The field in which a stop that has triggered names the order that it became.
    pub triggered_order_id: Option<String>,
    /// Whether those methods are given the order's symbol.
    pub search_by_symbol: bool,
    /// Whether a search takes so much of the budget that the hook should not repeat it.
    pub costly_searches: bool,
    /// Whether the hook gives a client id to an order that has none.
    pub add_client_id: bool,
    /// The form of the client ids that the hook and `Orders` make: `text`, `digits`, `uuid` or `hex`.
    pub id_format: String,
    /// The text with which those ids start.
    pub id_prefix: String,
    /// The param in which `create_order` takes a client id.
    pub id_param: String,
    /// The params that cannot be combined with a client id.
    pub no_client_id_with: Vec<String>,
    /// The params that `Orders` refuses, besides an order's own fields.
    pub reserved_params: Vec<String>,
    /// Whether ccxt needs a price with a market buy, where its own options do not say.
    pub market_buy_needs_price: bool,
    /// The parameter under which the bot's symbol is priced, for calls whose request does not name it.
    pub symbol_param: Option<String>,
    /// The `deadline` field of the venue's `signature`, which `Orders` sets, and the format of its value.
    pub deadline: Option<(String, String)>,
    /// The ccxt option that has the signature's window in milliseconds.
    pub window_option: Option<String>,
    /// How long a stop's request lives, if it takes no `deadline` and so expires only with its signature.
    pub stop_lifetime: Option<std::time::Duration>,
    /// What `Orders` can send in a spot market besides plain orders.
    pub spot: Option<Abilities>,
    /// The same for contracts.
    pub futures: Option<Abilities>,
}

/// One way to look for an order through ccxt.
#[derive(Clone, Debug)]
pub struct Search {
    /// The name of ccxt's method.
    pub method: String,
    /// The parameter that takes the client id, if the route has one.
    pub id_param: Option<String>,
    /// Whether the route has only stops. ccxt calls such a route when it is given `trigger`.
    pub is_for_stops: bool,
}

impl Clients {
    /// The library of that name, if it calls this venue.
    pub fn library(&self, name: &str) -> Option<&Library> {
        self.libraries.iter().find(|library| library.name == name)
    }

    pub(super) fn read(
        venue: &Node,
        name: &str,
        routes: &RouteTable,
        orders: &OrderRules,
        signatures: &[SignatureRule],
    ) -> Result<Clients, Error> {
        let node = venue.table_or_empty("clients");
        node.only_or_built_in(KEYS, &["libraries"])?;
        let (ccxt, freqtrade) = (node.table_or_empty("ccxt"), node.table_or_empty("freqtrade"));
        freqtrade.only(&["name", "unsupported"])?;
        let library = |entry: &Node| {
            entry.only(&["template", "urls"])?;
            let template = entry.require("template", "'''…'''")?.string()?;
            Ok(Library { name: entry.name.clone(), template, urls: urls(entry)? })
        };
        let time_path = node.read("time_path", path)?;
        Ok(Clients {
            family: node.read("family", super::plain_name)?.unwrap_or_else(|| name.to_owned()),
            signs_host: node.read("signs_host", Node::flag)?.unwrap_or(false),
            probes: Probe::read_all(node, time_path.as_deref())?,
            time_path,
            still_direct: node.read("still_direct", one_line)?,
            advice: node.read("advice", Node::string)?,
            ccxt: Ccxt::read(ccxt, routes, orders, signatures)?,
            freqtrade_name: freqtrade.read("name", Node::string)?,
            freqtrade_unsupported: freqtrade.read("unsupported", Node::string)?,
            libraries: node.read_entries("libraries", library)?,
        })
    }
}

impl Ccxt {
    fn read(
        node: &Node,
        routes: &RouteTable,
        orders: &OrderRules,
        signatures: &[SignatureRule],
    ) -> Result<Ccxt, Error> {
        node.only(CCXT_KEYS)?;
        let flag = |key, default| Ok::<_, Error>(node.read(key, Node::flag)?.unwrap_or(default));
        let deadline = |format: &Node| {
            let field = signatures.iter().find_map(SignatureRule::deadline_field);
            let field = field.ok_or_else(|| format.error("this needs a `signature` with a `deadline`"))?;
            let known = |text: &str| matches!(text, "iso8601" | "milliseconds").then(|| text.to_owned());
            Ok((field.to_owned(), format.convert("\"iso8601\" or \"milliseconds\"", known)?))
        };
        let mut ccxt = Ccxt {
            class: node.read("class", identifier)?,
            urls: urls(node)?,
            order_urls: node.strings_of("order_urls")?,
            errors_by_url: flag("errors_by_url", false)?,
            forbidden_in_url: node.read("forbidden_in_url", Node::string)?,
            searches: Vec::new(),
            stop_searches: Vec::new(),
            is_stop_at: Vec::new(),
            triggered_order_id: node.read("triggered_order_id", Node::string)?,
            search_by_symbol: flag("search_by_symbol", true)?,
            costly_searches: flag("costly_searches", false)?,
            add_client_id: flag("add_client_id", false)?,
            id_format: node.read("id_format", id_format)?.unwrap_or_else(|| "text".to_owned()),
            id_prefix: node.read("id_prefix", id_prefix)?.unwrap_or_default(),
            id_param: node.read("id_param", Node::string)?.unwrap_or_else(|| "clientOrderId".to_owned()),
            no_client_id_with: node.strings_of("no_client_id_with")?,
            reserved_params: node.strings_of("reserved_params")?,
            market_buy_needs_price: flag("market_buy_needs_price", true)?,
            symbol_param: node.read("symbol_param", Node::string)?,
            deadline: node.read("deadline_format", deadline)?,
            window_option: node.read("window_option", Node::string)?,
            stop_lifetime: node.read("stop_lifetime", Node::positive_duration)?.map(|span| span.duration()),
            spot: node.read("spot", Abilities::read)?,
            futures: node.read("futures", Abilities::read)?,
        };
        if node.get("searches").or(node.get("stop_searches")).is_some() {
            ccxt.read_searches(node, routes, orders)?;
        }
        Ok(ccxt)
    }

    /// `found_at` decides which routes are asked and in what order. The tables only say which ccxt method asks each.
    fn read_searches(&mut self, node: &Node, routes: &RouteTable, orders: &OrderRules) -> Result<(), Error> {
        let (ordinary, stops) = (node.table_or_empty("searches"), node.table_or_empty("stop_searches"));
        for table in [ordinary, stops] {
            for entry in table.entries()? {
                routes.listed_name(&entry.name, entry)?;
            }
        }
        let search_at = |route: &String| {
            let missing = || {
                let table = node.get("searches").unwrap_or(node);
                table.error(format!("`found_at` has \"{route}\"; add the ccxt method that asks it"))
            };
            Ok(Search {
                method: identifier(stops.get(route).or(ordinary.get(route)).ok_or_else(missing)?)?,
                id_param: orders.look_up(route).map(|rule| rule.client_id.clone()),
                is_for_stops: stops.get(route).is_some(),
            })
        };
        for placement in &orders.placements {
            let searches: Vec<Search> =
                placement.found_at.iter().map(search_at).collect::<Result<_, Error>>()?;
            let Some(first) = searches.first() else { continue };
            let has_stop_search = searches.iter().any(|search| search.is_for_stops);
            // A route whose searches begin with an ordinary one and go on to the stops takes both kinds of order.
            if first.is_for_stops || !has_stop_search {
                self.is_stop_at.push((placement.route.clone(), has_stop_search));
            }
            for search in &searches {
                if has_stop_search {
                    search.add_to(&mut self.stop_searches);
                }
                if !first.is_for_stops && !search.is_for_stops {
                    search.add_to(&mut self.searches);
                }
            }
        }
        Ok(())
    }
}

impl Search {
    /// One ccxt method serves several routes, since it chooses among them by the market. So it is listed once.
    fn add_to(&self, searches: &mut Vec<Search>) {
        if !searches
            .iter()
            .any(|known| known.method == self.method && known.is_for_stops == self.is_for_stops)
        {
            searches.push(self.clone());
        }
    }
}

fn id_format(node: &Node) -> Result<String, Error> {
    node.convert("\"text\", \"digits\", \"uuid\" or \"hex\"", |text| {
        matches!(text, "text" | "digits" | "uuid" | "hex").then(|| text.to_owned())
    })
}

fn id_prefix(node: &Node) -> Result<String, Error> {
    node.convert("up to 16 letters, digits, dashes and underscores", |text| {
        (text.len() <= 16 && is_plain(text, "-_")).then(|| text.to_owned())
    })
}

fn urls(node: &Node) -> Result<Vec<(String, String)>, Error> {
    node.read_entries("urls", |entry| Ok((entry.name.clone(), path(entry)?)))
}

// `tidegate setup` pastes the next three kinds of value into source code, so none may hold text that needs escaping.

fn identifier(node: &Node) -> Result<String, Error> {
    node.convert("a name of letters, digits and underscores", |text| {
        (!text.is_empty() && is_plain(text, "_")).then(|| text.to_owned())
    })
}

fn path(node: &Node) -> Result<String, Error> {
    node.convert("a path such as \"/api/time\"", |text| {
        ((text.is_empty() || text.starts_with('/')) && is_plain(text, "/-_.?=&")).then(|| text.to_owned())
    })
}

fn one_line(node: &Node) -> Result<String, Error> {
    node.convert("one line of plain words", |text| is_plain(text, " ,.-/()").then(|| text.to_owned()))
}

fn is_plain(text: &str, marks: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}
