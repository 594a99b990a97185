//! A reqwest client that signs after the wait, against a simulated Binance.
//!
//! `cargo run -p tidegate --example reqwest --features reqwest-middleware-0-5`

use std::time::{Duration, Instant, SystemTime};

use http::Extensions;
use reqwest::{Body, Request, Response};
use reqwest_middleware::{ClientBuilder, Middleware, Next};
use tidegate::middleware::{AdjustCall, LimitMiddleware};
use tidegate::{Config, Limiter, Outcome, Verdict};
use tidegate_sim::{Binance, Product, Server, ServerOptions};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // A budget of two account reads in five seconds, so that the third has to wait.
    let exchange = Binance::new(Product::Spot).weight_limit(50, Duration::from_secs(5));
    let exchange = Server::start(exchange, ServerOptions::default()).await?;
    let config = Config::parse("[venues.binance.pools.weight]\nlimit = 50\nperiod = '5s'")?;
    let limiter = Limiter::builder("binance").config(&config).upstream(exchange.url()).build()?;

    // reqwest's own redirects and retries would go uncounted.
    let client = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .no_proxy()
        .build()?;
    let client = ClientBuilder::new(client).with(LimitMiddleware::new(limiter)).with(Sign).build();

    let start = Instant::now();
    for _ in 0..3 {
        // The signature lasts for less time than the wait does.
        let response = client
            .get(format!("{}/api/v3/account?recvWindow=4000", exchange.url()))
            .header("X-MBX-APIKEY", "example-key")
            .with_extension(AdjustCall::new(|call| call.bot("balances")))
            .send()
            .await?;
        let verdict = response.extensions().get().map(Outcome::verdict).ok_or("no outcome")?;
        let body = response.bytes().await?;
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

/// Added after the limiter's middleware, and so runs after the wait.
struct Sign;

#[async_trait::async_trait]
impl Middleware for Sign {
    async fn handle(
        &self,
        mut request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
        request.url_mut().query_pairs_mut().append_pair("timestamp", &now.to_string());
        let body = String::from_utf8_lossy(request.body().and_then(Body::as_bytes).unwrap_or_default());
        let signature = tidegate_sim::sign(&format!("{}{body}", request.url().query().unwrap_or_default()));
        request.url_mut().query_pairs_mut().append_pair("signature", &signature);
        next.run(request, extensions).await
    }
}
