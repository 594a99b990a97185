//! Orders at Binance spot and USD-M.

mod keys;

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{Method, Request};
use serde_json::Value;
use tidegate_core::journal::{Decimal, OrderAction, OrderKind, OrderRequest};
use tidegate_core::{Call, Error, ErrorKind, Verdict};
use tokio::time::Instant;

pub use self::keys::Keys;
use super::{Adapter, Capabilities, Errand, Setback, Sighting};
use crate::Limiter;
use crate::embed::Dispatch;
use crate::embed::http::{ConnectionCount, ConnectionPool, Sent};

/// What a request other than a placement states as its `recvWindow`.
const USUAL_WINDOW: Duration = Duration::from_secs(5);
const LONGEST_WINDOW: Duration = Duration::from_secs(60);
/// Binance itself gives up on its matching engine after 10 seconds, and says so.
const REPLY_TIMEOUT: Duration = Duration::from_secs(15);
const LARGEST_REPLY: usize = 4 << 20;
/// The parameters that the adapter writes itself.
const OWN_PARAMS: &[&str] = &[
    "symbol",
    "side",
    "type",
    "quantity",
    "price",
    "reduceOnly",
    "newClientOrderId",
    "newOrderRespType",
    "timestamp",
    "recvWindow",
    "signature",
];

type KeySource = Box<dyn Fn() -> Result<Keys, String> + Send + Sync>;

/// The [`Adapter`] for Binance spot, Binance.US and USD-M futures. It needs a Tokio runtime.
///
/// Symbols are Binance's own, such as `BTCUSDT`. The order types are `market`, `limit` and `post_only`. A limit order
/// is good till cancelled unless it has a `timeInForce` param.
///
/// ```no_run
/// use tidegate::adapter::Binance;
/// use tidegate::{Limiter, Orders, Store};
///
/// # async fn run() -> Result<(), tidegate::Error> {
/// let store = Store::shared()?;
/// let limiter = Limiter::builder("binance-usdm").upstream("testnet").store(store.clone()).build()?;
/// let orders = Orders::builder(Binance::new(limiter)?, store).start().await?;
/// # Ok(())
/// # }
/// ```
pub struct Binance {
    limiter: Limiter,
    is_spot: bool,
    /// The upstream's own path, with no slash at its end.
    base_path: String,
    keys: KeySource,
    connections: ConnectionPool,
}

impl Binance {
    /// Calls the limiter's venue at the limiter's upstream, inside its budgets. The keys are read for each call from
    /// `BINANCE_API_KEY` and `BINANCE_API_SECRET`.
    ///
    /// # Errors
    /// [`ErrorKind::Config`] for another venue, or a wrong `proxy` or `ca_file`.
    pub fn new(limiter: Limiter) -> Result<Binance, Error> {
        let (venue, wrong) = (limiter.venue(), |message: String| Error::new(ErrorKind::Config, message));
        let (name, access) = (venue.name.as_str(), &venue.access);
        if !matches!(name, "binance" | "binance-us" | "binance-usdm") {
            return Err(wrong(format!(
                "this adapter is for binance, binance-us and binance-usdm, not {name}"
            )));
        }
        let upstream = access.upstream.as_ref().ok_or_else(|| wrong(format!("{name} has no upstream")))?;
        Ok(Binance {
            base_path: upstream.path().trim_end_matches('/').to_owned(),
            connections: ConnectionPool::new(upstream, access, ConnectionCount::default())?,
            keys: Box::new(Keys::from_environment),
            is_spot: name != "binance-usdm",
            limiter,
        })
    }

    /// Takes the keys from a callback, which is asked for each call, so they can rotate. It must not block for long.
    #[must_use]
    pub fn keys<E: fmt::Display>(
        self,
        source: impl Fn() -> Result<Keys, E> + Send + Sync + 'static,
    ) -> Binance {
        Binance { keys: Box::new(move || source().map_err(|error| error.to_string())), ..self }
    }

    fn placement(&self, request: &OrderRequest, client_id: &str) -> Vec<(String, String)> {
        let (order_type, time_in_force) = match request.order_type() {
            "market" => ("MARKET", None),
            "post_only" if self.is_spot => ("LIMIT_MAKER", None),
            "post_only" => ("LIMIT", Some("GTX")),
            _ => ("LIMIT", Some("GTC")),
        };
        let time_in_force = time_in_force.filter(|_| request.params().all(|(name, _)| name != "timeInForce"));
        let own = [
            ("side", Some(request.side().as_str().to_ascii_uppercase())),
            ("type", Some(order_type.to_owned())),
            ("quantity", Some(request.amount().to_string())),
            ("price", request.price().map(|price| price.to_string())),
            ("timeInForce", time_in_force.map(str::to_owned)),
            ("reduceOnly", request.is_reduce_only().then(|| "true".to_owned())),
            ("newClientOrderId", Some(client_id.to_owned())),
            ("newOrderRespType", Some("RESULT".to_owned())),
        ];
        let own = own.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        own.chain(request.params().map(|(name, value)| (name.to_owned(), value.to_owned()))).collect()
    }

    fn path(&self) -> &'static str {
        if self.is_spot { "/api/v3/order" } else { "/fapi/v1/order" }
    }

    /// What the venue's file makes of the order.
    fn kind_of(&self, request: &OrderRequest) -> Option<OrderKind> {
        let call = Call::post(format!("{}?{}", self.path(), query_of(request, self.placement(request, ""))));
        match self.limiter.quote(&call).ok()?.order_action(&call)? {
            OrderAction::Placement(placement) => Some(placement.kind()),
            OrderAction::Lookup(_) | OrderAction::Inquiry(_) => None,
        }
    }

    /// Binance gives an order a new client id when it is amended or cancelled, so its own id is the surer.
    async fn by_id(&self, method: Method, errand: &Errand) -> Result<Sighting, Setback> {
        let order = errand.order();
        let (name, id) =
            order.order_id().map_or(("origClientOrderId", order.client_id()), |id| ("orderId", id));
        self.call(method, vec![(name.to_owned(), id.to_owned())], errand).await
    }

    /// Waits for a permit, and only then signs.
    async fn call(
        &self,
        method: Method,
        params: Vec<(String, String)>,
        errand: &Errand,
    ) -> Result<Sighting, Setback> {
        let not_sent =
            |cause: &dyn fmt::Display| Setback::new(Verdict::Transient, format!("not sent: {cause}"));
        let keys =
            (self.keys)().map_err(|cause| Setback::new(Verdict::Auth, format!("not sent: {cause}")))?;
        let (path, query) = (self.path(), query_of(errand.order().request(), params));
        let call = Call::new(method.as_str(), format!("{path}?{query}")).api_key(&keys.api_key);
        let call = call.max_wait(errand.max_wait());
        let mut dispatch =
            Dispatch::begin_call(&self.limiter, call).await.map_err(|error| not_sent(&error))?;
        let connection = match self.connections.idle() {
            Some(connection) => Ok(connection),
            None => self.connections.connect().await,
        };
        let sent = match connection {
            Err(cause) => Sent::Never(cause),
            Ok(connection) => {
                let query = stamp(errand.deadline()).and_then(|stamp| keys.sign(&format!("{query}&{stamp}")));
                let request = Request::builder()
                    .method(method)
                    .uri(format!("{}{path}?{}", self.base_path, query.map_err(|cause| not_sent(&cause))?))
                    .header("X-MBX-APIKEY", &keys.api_key)
                    .body(Default::default())
                    .map_err(|error| not_sent(&error))?;
                dispatch.commit().await.map_err(|error| not_sent(&error))?;
                self.connections.send(connection, request, Instant::now() + REPLY_TIMEOUT, make_room).await
            }
        };
        let outcome = dispatch.complete(sent.end()).await;
        let ambiguous = |cause| Err(Setback::new(Verdict::Ambiguous, cause));
        match sent {
            Sent::Answered(head, Ok(body)) => {
                let verdict = outcome.map_or(Verdict::Ambiguous, |outcome| outcome.verdict());
                read(verdict, &http::Response::from_parts(head, body))
            }
            Sent::Answered(_, Err(cause)) => ambiguous(format!("no whole reply: {cause}")),
            Sent::Maybe(cause) => ambiguous(format!("no reply: {cause}")),
            Sent::Never(cause) => Err(not_sent(&cause)),
        }
    }
}

fn make_room(size: usize) -> Result<(), String> {
    if size <= LARGEST_REPLY { Ok(()) } else { Err("it is over 4 MiB".to_owned()) }
}

fn query_of(request: &OrderRequest, params: Vec<(String, String)>) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.append_pair("symbol", request.symbol()).extend_pairs(params).finish()
}

/// The timestamp and the window come from one reading of the clock, so together they never pass the deadline.
fn stamp(deadline: Option<SystemTime>) -> Result<String, String> {
    let now = SystemTime::now();
    let window = deadline.map_or(USUAL_WINDOW, |deadline| deadline.duration_since(now).unwrap_or_default());
    let now = now.duration_since(UNIX_EPOCH).unwrap_or_default();
    match window.min(LONGEST_WINDOW).as_millis() {
        0 => Err("its deadline has passed".to_owned()),
        window => Ok(format!("recvWindow={window}&timestamp={}", now.as_millis())),
    }
}

fn read(verdict: Verdict, reply: &http::Response<bytes::Bytes>) -> Result<Sighting, Setback> {
    let json: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
    if verdict == Verdict::Ok && json["orderId"].is_u64() {
        let sighting = match json["status"].as_str() {
            Some("NEW" | "PENDING_NEW" | "PARTIALLY_FILLED" | "PENDING_CANCEL") => Sighting::open(),
            Some("FILLED") => Sighting::filled(),
            Some("CANCELED" | "EXPIRED" | "EXPIRED_IN_MATCH") => Sighting::cancelled(),
            Some("REJECTED") => Sighting::rejected(),
            _ => Sighting::accepted(),
        };
        let filled = json["executedQty"].as_str().and_then(|text| Decimal::from_str_exact(text).ok());
        return Ok(filled.into_iter().fold(sighting.with_order_id(&json["orderId"]), Sighting::with_filled));
    }
    let verdict = match verdict {
        _ if reply.headers().contains_key("tidegate-refused") => Verdict::Transient,
        Verdict::Ok => Verdict::Ambiguous,
        other => other,
    };
    let said =
        json["msg"].as_str().map(|message| format!(", {}: {message}", json["code"])).unwrap_or_default();
    let date = reply
        .headers()
        .get(http::header::DATE)
        .and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
    Err(date.into_iter().fold(
        Setback::new(verdict, format!("HTTP {}{said}", reply.status().as_u16())),
        Setback::at_venue_time,
    ))
}

impl Adapter for Binance {
    fn capabilities(&self) -> Capabilities {
        let venue = self.limiter.venue();
        let name = venue.ledger_name().replacen(&venue.budget, &venue.name, 1);
        venue.orders.capabilities(&name).order_types(["market", "limit", "post_only"])
    }

    async fn place(&self, errand: &Errand) -> Result<Sighting, Setback> {
        self.call(Method::POST, self.placement(errand.order().request(), errand.order().client_id()), errand)
            .await
    }

    async fn cancel(&self, errand: &Errand) -> Result<Sighting, Setback> {
        self.by_id(Method::DELETE, errand).await
    }

    async fn look_up(&self, errand: &Errand) -> Result<Sighting, Setback> {
        self.by_id(Method::GET, errand).await
    }

    fn prepare(&self, request: OrderRequest) -> Result<OrderRequest, String> {
        if let Some((name, _)) = request.params().find(|(name, _)| OWN_PARAMS.contains(name)) {
            return Err(format!("the adapter sets `{name}` itself"));
        }
        match (request.order_type(), request.price()) {
            ("market", Some(_)) => return Err("a market order takes no price".to_owned()),
            ("post_only", None) => return Err("a post_only order needs a price".to_owned()),
            _ if self.is_spot && request.is_reduce_only() => {
                return Err("spot has no reduce-only orders".to_owned());
            }
            _ => {}
        }
        Ok(match self.kind_of(&request) {
            Some(OrderKind::Entry) => request,
            Some(OrderKind::PossibleExit) | None if !self.is_spot => request.possible_exit(),
            // Spot cannot go short, so whatever may be an exit is one.
            Some(_) => request.exit(),
            None => request,
        })
    }

    fn api_key(&self) -> Option<String> {
        (self.keys)().ok().map(|keys| keys.api_key)
    }
}

impl fmt::Debug for Binance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Binance").field("limiter", &self.limiter).finish_non_exhaustive()
    }
}
