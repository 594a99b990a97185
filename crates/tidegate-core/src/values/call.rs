//! Describes a request that a caller wants to send, and its priority.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::names::named;
use super::units::Units;

/// Which calls go first when budget is short: cancels, exits, orders, and then account, market and history reads.
// The discriminants give the rank. Stores record a priority by its position in this list, so a new one must go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Priority {
    /// Takes an order off the book.
    Cancel = 0,
    /// Places or changes an order.
    Order = 2,
    /// Reads balances, positions or open orders.
    Account = 3,
    /// Reads present prices, the latest candles included.
    Market = 4,
    /// Reads a past range.
    History = 5,
    /// Places an order that leaves a position: a reduce-only or closing order, a stop, or a spot market sell.
    Exit = 1,
}

named!(pub Priority, "priority", {
    Cancel => "cancel",
    Exit => "exit",
    Order => "order",
    Account => "account",
    Market => "market",
    History => "history",
});

impl Priority {
    /// From the most urgent to the least.
    pub(crate) const ALL: [Priority; 6] = [
        Priority::Cancel,
        Priority::Exit,
        Priority::Order,
        Priority::Account,
        Priority::Market,
        Priority::History,
    ];

    pub(crate) fn outranks(self, other: Priority) -> bool {
        self < other
    }

    /// Cancels and exits wait only briefly for a store, and the scheduler considers them on every pass.
    pub(crate) fn is_urgent(self) -> bool {
        self <= Priority::Exit
    }

    /// Whether a call of this priority reads a price that an exit needs, such as one symbol's ticker or book.
    pub(crate) fn is_price(self, serves_exit: bool) -> bool {
        serves_exit && self == Priority::Market
    }

    pub(crate) fn places(self) -> bool {
        matches!(self, Priority::Exit | Priority::Order)
    }

    /// Cancels, exits and orders. These never yield to a read, even one that has waited long.
    pub(crate) fn trades(self) -> bool {
        self <= Priority::Order
    }

    /// The percentage of a fixed window that this priority must leave to higher ones at the start of the window.
    pub(crate) fn share(self) -> u64 {
        match self {
            Priority::Cancel | Priority::Exit => 0,
            Priority::Order | Priority::Account => 5,
            Priority::Market => 15,
            Priority::History => 40,
        }
    }
}

/// A description of a request, with enough of it to work out its cost. Nothing in it is sent or stored.
#[derive(Clone)]
#[must_use]
pub struct Call {
    pub(crate) subject: Subject,
    pub(crate) body: Vec<u8>,
    pub(crate) params: Vec<(String, String)>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) account: Option<Account>,
    pub(crate) bot: Option<String>,
    pub(crate) priority: Option<Priority>,
    pub(crate) costs: Vec<(String, f64)>,
    pub(crate) max_wait: Option<Duration>,
    pub(crate) client_timeout: Option<Duration>,
    pub(crate) signed: bool,
    pub(crate) serves_exit: bool,
    pub(crate) is_send_deferred: bool,
    pub(crate) is_operation: bool,
    pub(crate) on_socket: Option<Box<OnSocket>>,
}

/// What a call has besides its route when it is made on a socket.
#[derive(Clone)]
pub(crate) struct OnSocket {
    pub(crate) connection: u64,
    /// Whether the call stands for a REST route. A dial or a subscription does not.
    pub(crate) has_rest_route: bool,
    /// The socket's own costs, by the names of their pools.
    pub(crate) costs: Vec<(String, Units)>,
    /// Whether the call renews a hold that is still in place, and so needs no room.
    pub(crate) is_renewal: bool,
}

#[derive(Clone)]
pub(crate) enum Subject {
    Http { method: String, target: String },
    Named(String),
    Any,
}

#[derive(Clone)]
pub(crate) enum Account {
    Named(String),
    Key(String),
    /// A key that has been hashed already.
    Fingerprint(String),
}

impl Call {
    /// An HTTP request. `target` is the path and any query, such as `/api/v3/depth?symbol=BTCUSDT`.
    pub fn new(method: impl Into<String>, target: impl Into<String>) -> Call {
        Call::about(Subject::Http { method: method.into(), target: target.into() })
    }

    /// A `GET` request.
    pub fn get(target: impl Into<String>) -> Call {
        Call::new("GET", target)
    }

    /// A `POST` request.
    pub fn post(target: impl Into<String>) -> Call {
        Call::new("POST", target)
    }

    /// A `PUT` request.
    pub fn put(target: impl Into<String>) -> Call {
        Call::new("PUT", target)
    }

    /// A `DELETE` request.
    pub fn delete(target: impl Into<String>) -> Call {
        Call::new("DELETE", target)
    }

    /// A call to a route that has a name instead of a path, for APIs that are not HTTP.
    /// A name such as `GET /depth?limit=5` is taken as a method and a target.
    pub fn named(route: impl Into<String>) -> Call {
        let route = route.into();
        match route.trim().split_once(' ').map(|(method, target)| (method, target.trim_start())) {
            Some((method, target)) if target.starts_with('/') && method != "*" => Call::new(method, target),
            _ => Call::about(Subject::Named(route)),
        }
    }

    /// A call with no route. It touches, at no cost, every pool that is counted by IP or account alone. Use it to
    /// report a reply that answers no request.
    pub fn any() -> Call {
        Call::about(Subject::Any)
    }

    fn about(subject: Subject) -> Call {
        Call {
            subject,
            body: Vec::new(),
            params: Vec::new(),
            headers: Vec::new(),
            account: None,
            bot: None,
            priority: None,
            costs: Vec::new(),
            max_wait: None,
            client_timeout: None,
            signed: false,
            serves_exit: false,
            is_send_deferred: false,
            is_operation: false,
            on_socket: None,
        }
    }

    /// The form or JSON body, whose fields may change the cost.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Call {
        self.body = body.into();
        self
    }

    /// A parameter that is in neither the target nor the body.
    pub fn param(mut self, name: impl Into<String>, value: impl ToString) -> Call {
        self.params.push((name.into(), value.to_string()));
        self
    }

    /// A request header. Only those that name the account or date the signature matter.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Call {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// The account whose budgets the call spends, by name. Without a name or a key it is `default`.
    pub fn account(mut self, name: impl Into<String>) -> Call {
        self.account = Some(Account::Named(name.into()));
        self
    }

    /// Names the account by its API key, as the gateway does. Only a hash of the key is kept.
    pub fn api_key(mut self, key: impl Into<String>) -> Call {
        self.account = Some(Account::Key(key.into()));
        self
    }

    /// The name of the bot that makes the call. Bots take turns when budget is short.
    pub fn bot(mut self, name: impl Into<String>) -> Call {
        self.bot = Some(name.into());
        self
    }

    /// Replaces the route's priority.
    pub fn priority(mut self, priority: Priority) -> Call {
        self.priority = Some(priority);
        self
    }

    /// Replaces the route's cost in one pool, or adds that pool to the call.
    pub fn cost(mut self, pool: impl Into<String>, cost: impl Into<f64>) -> Call {
        self.costs.push((pool.into(), cost.into()));
        self
    }

    /// How long the call may wait. The default is 30 seconds for an order or an exit, and 5 minutes for anything else.
    pub fn max_wait(mut self, wait: Duration) -> Call {
        self.max_wait = Some(wait);
        self
    }

    /// Marks the request as already signed, so that it does not wait until its signature has expired. Prefer to sign
    /// after the wait.
    pub fn signed(mut self) -> Call {
        self.signed = true;
        self
    }

    /// Marks the call as one that an exit may depend on, where the venue's file cannot tell.
    #[doc(hidden)]
    pub fn serving_exit(mut self) -> Call {
        self.serves_exit = true;
        self
    }

    /// The client's own timeout. A ban or a pause that would hold the call for longer refuses it at once.
    #[doc(hidden)]
    pub fn client_timeout(mut self, timeout: Duration) -> Call {
        self.client_timeout = Some(timeout);
        self
    }

    /// For a frontend that may delay a call after its permit, and that reports when the call is really sent.
    #[doc(hidden)]
    pub fn deferred_send(mut self) -> Call {
        self.is_send_deferred = true;
        self
    }

    /// Marks a call that must take effect at most once. It then counts as a read only if its route is known to be one.
    #[doc(hidden)]
    pub fn operation(mut self) -> Call {
        self.is_operation = true;
        self
    }
}

/// Debug output omits the query, body and headers, which may hold keys and signatures.
impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subject {
            Subject::Http { method, target } => write!(f, "Call({method} {})", split_target(target).0),
            Subject::Named(route) => write!(f, "Call({route})"),
            Subject::Any => f.write_str("Call(any)"),
        }
    }
}

/// The path and the query of a target, or of a whole URL.
pub(crate) fn split_target(target: &str) -> (&str, &str) {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    match path.split_once("://") {
        Some((scheme, rest)) if !scheme.contains('/') => {
            (rest.find('/').map_or("/", |at| &rest[at..]), query)
        }
        _ => (path, query),
    }
}
