//! An entry and a stop that is trailed, at a simulated Binance that answers every placement with a timeout.

use std::time::Duration;

use tidegate::adapter::{Binance, Keys};
use tidegate::{Limiter, OrderEdit, OrderRequest, Orders, Side, Store};
use tidegate_sim::{Exchange, Product, Request, Response, SECRET, Server, ServerOptions, Stats};

struct LosesReplies(tidegate_sim::Binance);

impl Exchange for LosesReplies {
    fn handle(&mut self, now: Duration, request: &Request) -> Response {
        let mut reply = self.0.handle(now, request);
        if request.method() == "POST" {
            println!("the venue takes an order, and answers 504");
            *reply.status_mut() = http::StatusCode::GATEWAY_TIMEOUT;
            reply.body_mut().clear();
        }
        reply
    }

    fn stats(&self) -> Stats {
        self.0.stats()
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let venue = LosesReplies(tidegate_sim::Binance::new(Product::Spot));
    let venue = Server::start(venue, ServerOptions::default()).await?;

    // A real bot uses `Store::shared()?`, so that its journal outlives it.
    let store = Store::memory();
    let limiter = Limiter::builder("binance").upstream(venue.url()).store(store.clone()).build()?;
    let adapter = Binance::new(limiter)?.keys(|| Ok::<_, String>(Keys::new("example", SECRET)));
    let orders = Orders::builder(adapter, store).start().await?;

    let background = orders.clone();
    tokio::spawn(async move { background.keep_reconciled(Duration::from_secs(30)).await });

    for _ in 0..2 {
        let order =
            orders.place("signal-42", OrderRequest::market("BTCUSDT", Side::Buy, "0.01".parse()?)).await?;
        println!("signal-42 is {}: {} traded as {}", order.state(), order.filled(), order.client_id());
    }

    let stop = OrderRequest::stop_loss("BTCUSDT", Side::Sell, "0.01".parse()?, 10_000.into());
    orders.place("signal-42-stop", stop).await?;
    let trail = OrderEdit::new().with_trigger_price(11_000.into());
    let stop = orders.edit("signal-42-stop", "trail-1", trail).await?;
    println!("its stop is {}, and triggers at {:?}", stop.state(), stop.request().trigger_price());
    Ok(())
}
