//! Thirty tasks read order books from a simulated Binance as fast as its limit allows.
//!
//! `cargo run -p tidegate --example binance`

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tidegate::{Call, Config, Limiter, Reply};
use tidegate_sim::{Binance, Exchange, Product};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

const BOOK: &str = "/api/v3/depth?symbol=BTCUSDT&limit=5";

type Failure = Box<dyn Error + Send + Sync>;

#[tokio::main]
async fn main() -> Result<(), Failure> {
    // A window of one second instead of a minute, so that there is something to see.
    let venue = Arc::new(Mutex::new(Binance::new(Product::Spot).weight_limit(500, Duration::from_secs(1))));
    let config = Config::parse("[venues.binance.pools.weight]\nlimit = 500\nperiod = '1s'")?;
    let limiter = Limiter::builder("binance").config(&config).build()?;

    let mut tasks = JoinSet::new();
    for _ in 0..30 {
        tasks.spawn(read_books(limiter.clone(), Arc::clone(&venue)));
    }
    tasks.join_all().await.into_iter().collect::<Result<(), _>>()?;

    for window in venue.lock().await.stats().windows {
        println!("weight {:>3} of {}, {} calls refused", window.used, window.limit, window.refused);
    }
    Ok(())
}

async fn read_books(limiter: Limiter, venue: Arc<Mutex<Binance>>) -> Result<(), Failure> {
    for _ in 0..12 {
        let permit = limiter.acquire(Call::get(BOOK)).await?;

        // This is where a real bot signs, and sends with its own HTTP client.
        let request = http::Request::get(BOOK).body(Vec::new())?;
        let reply = venue.lock().await.handle(SystemTime::now().duration_since(UNIX_EPOCH)?, &request);

        permit.finish(Reply::new(reply.status().as_u16(), reply.headers(), reply.body()));
    }
    Ok(())
}
