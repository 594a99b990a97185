//! A tower stack that signs after the wait, against a simulated Binance.
//!
//! `cargo run -p tidegate --example tower --features tower-service-0-3`

use std::time::{Duration, Instant, SystemTime};

use http::{Request, Uri};
use http_body_util::BodyExt;
use hyper_util::client::legacy::{Client, Error};
use hyper_util::rt::TokioExecutor;
use tidegate::middleware::{AdjustCall, LimitLayer};
use tidegate::{Config, Limiter, Outcome, Verdict};
use tidegate_sim::{Binance, Product, Server, ServerOptions};
use tower::{BoxError, ServiceBuilder, ServiceExt};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    // A budget of two account reads in five seconds, so that the third has to wait.
    let exchange = Binance::new(Product::Spot).weight_limit(50, Duration::from_secs(5));
    let exchange = Server::start(exchange, ServerOptions::default()).await?;
    let config = Config::parse("[venues.binance.pools.weight]\nlimit = 50\nperiod = '5s'")?;
    let limiter = Limiter::builder("binance").config(&config).upstream(exchange.url()).build()?;

    let client = ServiceBuilder::new()
        .layer(
            LimitLayer::new(limiter).not_sent_if(|error| error.downcast_ref().is_some_and(Error::is_connect)),
        )
        .map_request(sign)
        .service(Client::builder(TokioExecutor::new()).build_http());

    let start = Instant::now();
    for _ in 0..3 {
        // The signature lasts for less time than the wait does.
        let request = Request::get(format!("{}/api/v3/account?recvWindow=4000", exchange.url()))
            .header("X-MBX-APIKEY", "example-key")
            .extension(AdjustCall::new(|call| call.bot("balances")))
            .body(String::new())?;
        let response = client.clone().oneshot(request).await?;
        let verdict = response.extensions().get().map(Outcome::verdict).ok_or("no outcome")?;
        let body = response.into_body().collect().await?.to_bytes();
        println!("after {:.1} s: {verdict}, {} bytes", start.elapsed().as_secs_f64(), body.len());
        assert_eq!(verdict, Verdict::Ok);
    }
    let stats = exchange.stats();
    println!(
        "The exchange refused {} calls and saw {} stale signatures.",
        stats.refused, stats.stale_signatures
    );
    Ok(())
}

/// Runs inside the limiter's layer, and so after the wait.
fn sign(mut request: Request<String>) -> Request<String> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
    let stamp = format!("&timestamp={now}");
    let query = request.uri().query().unwrap_or_default();
    let signature = tidegate_sim::sign(&format!("{query}{stamp}{}", request.body()));
    let signed = format!("{}{stamp}&signature={signature}", request.uri());
    *request.uri_mut() = Uri::try_from(signed).expect("digits and letters keep a URL valid");
    request
}
