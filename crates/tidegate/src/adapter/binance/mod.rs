//! Orders at Binance spot and USD-M.

mod keys;
mod params;
mod reply;

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{Method, Request};
use serde_json::Value;
use tidegate_core::journal::{OrderAction, OrderEdit, OrderKind, OrderRequest, Side};
use tidegate_core::{Call, Error, ErrorKind, Verdict};
use tokio::time::Instant;

pub use self::keys::Keys;
use self::params::{Api, OWN_PARAMS, Params};
use self::reply::OrderReply;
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
const BATCH_PATH: &str = "/fapi/v1/batchOrders";
const LARGEST_BATCH: usize = 5;

type KeySource = Box<dyn Fn() -> Result<Keys, String> + Send + Sync>;

/// The [`Adapter`] for Binance spot, Binance.US and USD-M futures. It needs a Tokio runtime.
///
/// Symbols are Binance's own, such as `BTCUSDT`. The order types are `market`, `limit`, `post_only`, `stop_loss` and
/// `take_profit`. A limit order is good till cancelled unless it has a `timeInForce` param. Only USD-M has batches, and
/// amends limit orders in place. Any other edit cancels and replaces the order.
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

    fn api_of(&self, request: &OrderRequest) -> Api {
        match request.trigger_price() {
            _ if self.is_spot => Api::Spot,
            Some(_) => Api::Algo,
            None => Api::Futures,
        }
    }

    /// What the venue's file makes of the order.
    fn kind_of(&self, request: &OrderRequest) -> Option<OrderKind> {
        let api = self.api_of(request);
        let call = Call::post(format!("{}?{}", api.path(), params::query(&api.placement(request, ""))));
        match self.limiter.quote(&call).ok()?.order_action(&call)? {
            OrderAction::Placement(placement) => Some(placement.kind()),
            OrderAction::Lookup(_) | OrderAction::Inquiry(_) => None,
        }
    }

    /// Looks up or cancels the errand's order.
    async fn by_id(&self, method: Method, errand: &Errand) -> Result<OrderReply, Setback> {
        let (order, api) = (errand.order(), self.api_of(errand.order().request()));
        let symbol = ("symbol".to_owned(), order.request().symbol().to_owned());
        self.call(method, api.path(), &vec![symbol, api.id(order)], errand).await
    }

    /// Looks up or cancels the ordinary order that an algo order has placed, given the algo order's look-up. It gives
    /// `None` if there is no such order to ask for.
    async fn follow(
        &self,
        method: Method,
        algo: &OrderReply,
        errand: &Errand,
    ) -> Option<Result<Sighting, Setback>> {
        let order = errand.order();
        let is_missing = algo.order().is_err_and(|setback| setback.verdict() == Verdict::NotFound);
        let id = match algo.triggered_order_id() {
            _ if self.api_of(order.request()) != Api::Algo => return None,
            Some(id) => ("orderId".to_owned(), id),
            // The algo route may miss a stop that has triggered. Its ordinary order has the same client id.
            None if is_missing => ("origClientOrderId".to_owned(), order.client_id().to_owned()),
            None => return None,
        };
        let params = vec![("symbol".to_owned(), order.request().symbol().to_owned()), id];
        let result =
            self.call(method, Api::Futures.path(), &params, errand).await.and_then(|reply| reply.order());
        // The journal must keep the stop's own id, since later calls ask the algo route for it.
        let own_id = algo.algo_id().map(|id| id.to_string()).unwrap_or_default();
        Some(result.map(|sighting| sighting.with_order_id(own_id)))
    }

    /// Waits for a permit, and only then signs.
    async fn call(
        &self,
        method: Method,
        path: &str,
        params: &Params,
        errand: &Errand,
    ) -> Result<OrderReply, Setback> {
        let not_sent =
            |cause: &dyn fmt::Display| Setback::new(Verdict::Transient, format!("not sent: {cause}"));
        let keys =
            (self.keys)().map_err(|cause| Setback::new(Verdict::Auth, format!("not sent: {cause}")))?;
        let query = params::query(params);
        let call = Call::new(method.as_str(), format!("{path}?{query}")).api_key(&keys.api_key);
        let call = call.max_wait(errand.max_wait());
        let mut dispatch =
            Dispatch::begin_call(&self.limiter, call).await.map_err(|error| not_sent(&error))?;
        let connection = match self.connections.idle() {
            Some(connection) => Ok(connection),
            None => self.connections.connect().await.map_err(|error| error.cause),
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
            Sent::Answered(head, Ok(body)) => Ok(OrderReply::new(outcome.as_ref(), &head, &body)),
            Sent::Answered(_, Err(cause)) => ambiguous(format!("no whole reply: {cause}")),
            Sent::Maybe(cause) => ambiguous(format!("no reply: {cause}")),
            Sent::Never(cause) => Err(not_sent(&cause)),
        }
    }
}

fn make_room(size: usize) -> Result<(), String> {
    if size <= LARGEST_REPLY { Ok(()) } else { Err("it is over 4 MiB".to_owned()) }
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

impl Adapter for Binance {
    fn capabilities(&self) -> Capabilities {
        let venue = self.limiter.venue();
        let name = venue.ledger_name().replacen(&venue.budget, &venue.name, 1);
        venue
            .orders
            .capabilities(&name)
            .order_types(["market", "limit", "post_only", "stop_loss", "take_profit"])
            .edits()
    }

    async fn place(&self, errand: &Errand) -> Result<Sighting, Setback> {
        let (order, api) = (errand.order(), self.api_of(errand.order().request()));
        self.call(Method::POST, api.path(), &api.placement(order.request(), order.client_id()), errand)
            .await?
            .order()
    }

    async fn cancel(&self, errand: &Errand) -> Result<Sighting, Setback> {
        let request = errand.order().request();
        let is_limit_stop = request.trigger_price().is_some() && request.price().is_some();
        if errand.is_for_replacement()
            && is_limit_stop
            && self.by_id(Method::GET, errand).await.is_ok_and(|reply| reply.has_triggered())
        {
            return Err(Setback::new(Verdict::Permanent, "the stop has triggered"));
        }
        let result = self.by_id(Method::DELETE, errand).await?.order();
        let is_refused =
            |setback: &Setback| matches!(setback.verdict(), Verdict::NotFound | Verdict::Permanent);
        let may_follow = self.api_of(request) == Api::Algo && !errand.is_for_replacement();
        if !may_follow || !result.as_ref().is_err_and(is_refused) {
            return result;
        }
        // The stop may have triggered, and its limit order may be resting.
        let algo = self.by_id(Method::GET, errand).await;
        let algo = algo.map_err(|setback| Setback::new(Verdict::Transient, setback))?;
        self.follow(Method::DELETE, &algo, errand).await.unwrap_or(result)
    }

    async fn look_up(&self, errand: &Errand) -> Result<Sighting, Setback> {
        let reply = self.by_id(Method::GET, errand).await?;
        match (self.follow(Method::GET, &reply, errand).await, reply.order()) {
            (None, result) => result,
            // The stop itself has been found, whatever keeps its ordinary order from being shown.
            (Some(Err(_)), Ok(_)) => Ok(Sighting::accepted()),
            (Some(result), _) => result,
        }
    }

    fn batch_size(&self, request: &OrderRequest) -> usize {
        match self.api_of(request) {
            Api::Spot => 0,
            Api::Algo => 1,
            Api::Futures => LARGEST_BATCH,
        }
    }

    async fn place_batch(&self, errands: &[Errand]) -> Vec<Result<Sighting, Setback>> {
        let Some(first) = errands.first() else { return Vec::new() };
        let item = |errand: &Errand| {
            Value::from_iter(Api::Futures.placement(errand.order().request(), errand.order().client_id()))
        };
        let params = vec![("batchOrders".to_owned(), Value::from_iter(errands.iter().map(item)).to_string())];
        match self.call(Method::POST, BATCH_PATH, &params, first).await {
            Ok(reply) => reply.batch(errands.len()),
            Err(setback) => vec![Err(setback); errands.len()],
        }
    }

    fn can_amend(&self, request: &OrderRequest, _: &OrderEdit) -> bool {
        self.api_of(request) == Api::Futures
    }

    async fn amend(&self, errand: &Errand) -> Result<Sighting, Setback> {
        let mut params = params::terms(errand.order().request());
        params.push(Api::Futures.id(errand.order()));
        self.call(Method::PUT, Api::Futures.path(), &params, errand).await?.order()
    }

    fn prepare(&self, request: OrderRequest) -> Result<OrderRequest, String> {
        if let Some((name, _)) = request.params().find(|(name, _)| OWN_PARAMS.contains(name)) {
            return Err(format!("the adapter sets `{name}` itself"));
        }
        match (request.order_type(), request.price()) {
            ("market", Some(_)) => return Err("a market order takes no price".to_owned()),
            ("post_only", None) => return Err("a post_only order needs a price".to_owned()),
            (kind @ ("stop_loss" | "take_profit"), _) if request.trigger_price().is_none() => {
                return Err(format!("a {kind} order needs a trigger price"));
            }
            _ if self.is_spot && request.is_reduce_only() => {
                return Err("spot has no reduce-only orders".to_owned());
            }
            _ => {}
        }
        Ok(match self.kind_of(&request) {
            Some(OrderKind::Entry) => request,
            // A spot buy opens a position, even if it is a stop.
            _ if self.is_spot && request.side() == Side::Buy => request,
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
