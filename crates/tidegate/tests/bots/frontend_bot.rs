//! Places one Binance order through one of the Rust frontends, for `tests/hook/test_send_faults.py`.
//!
//! Its arguments are the frontend, the store's URL or `shared`, and the venue's URL. It prints whether the order was
//! confirmed.
//! With `die` as a fourth, it then ends without writing anything more to the store, as a bot that is killed would.

use std::time::Duration;

use http::{Request, Response};
use http_body_util::BodyExt;
use hyper_util::client::legacy::{Client, Error};
use hyper_util::rt::TokioExecutor;
use tidegate::adapter::{Binance, Keys};
use tidegate::middleware::{LimitLayer, LimitMiddleware};
use tidegate::{Call, Guard, Limiter, NoReply, OrderRequest, Orders, Retry, Side, Store};
use tower::{BoxError, ServiceBuilder, ServiceExt};

const ORDER: &str = "/api/v3/order?symbol=BTCUSDT&side=BUY&type=MARKET&quantity=0.01";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [frontend, store, venue, rest @ ..] = &arguments[..] else { return Err("too few arguments".into()) };
    let store = if store == "shared" { Store::shared()? } else { Store::open(store)? };
    let limiter = Limiter::builder("binance").upstream(venue).store(store).build()?;
    let (own, url) = (limiter.clone(), format!("{venue}{ORDER}"));
    let confirmed = match frontend.as_str() {
        "tower" => tower(own, &url).await,
        "reqwest" => reqwest(own, &url).await,
        "rust-retry" => retry(own, &url).await,
        "binance-adapter" => adapter(own).await,
        other => return Err(format!("{other} is no frontend").into()),
    };
    println!("{}", confirmed.unwrap_or(false));
    if !rest.is_empty() {
        std::process::exit(0)
    }
    limiter.flush_blocking();
    Ok(())
}

async fn tower(limiter: Limiter, url: &str) -> Result<bool, BoxError> {
    let layer =
        LimitLayer::new(limiter).not_sent_if(|error| error.downcast_ref().is_some_and(Error::is_connect));
    let client =
        ServiceBuilder::new().layer(layer).service(Client::builder(TokioExecutor::new()).build_http());
    Ok(client.oneshot(Request::post(url).body(String::new())?).await?.status().is_success())
}

async fn reqwest(limiter: Limiter, url: &str) -> Result<bool, BoxError> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    let client = reqwest_middleware::ClientBuilder::new(client).with(LimitMiddleware::new(limiter)).build();
    Ok(client.post(url).send().await?.status().is_success())
}

async fn retry(limiter: Limiter, url: &str) -> Result<bool, BoxError> {
    let client = Client::builder(TokioExecutor::new()).build_http::<String>();
    let send = || async {
        let request = Request::post(url).body(String::new()).map_err(NoReply::not_sent)?;
        let failed = |error: Error| {
            if error.is_connect() { NoReply::unreachable(error) } else { NoReply::lost(error) }
        };
        let (head, body) = client.request(request).await.map_err(failed)?.into_parts();
        match body.collect().await {
            Ok(body) => Ok(Response::from_parts(head, body.to_bytes())),
            Err(_) if !head.status.is_success() => Ok(Response::from_parts(head, Default::default())),
            Err(error) => Err(NoReply::lost(error)),
        }
    };
    let retry = Retry::new(limiter, Guard::builder().max_attempts(1).build()?);
    Ok(retry.call(Call::post(ORDER), send).await?.is_ok())
}

async fn adapter(limiter: Limiter) -> Result<bool, BoxError> {
    let adapter = Binance::new(limiter)?.keys(|| Ok::<_, String>(Keys::new("key", "secret")));
    let orders = Orders::builder(adapter, Store::memory()).timeout(Duration::from_secs(2)).start().await?;
    let order = orders.place("one", OrderRequest::market("BTCUSDT", Side::Buy, "0.01".parse()?)).await?;
    Ok(order.order_id().is_some())
}
