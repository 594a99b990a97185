//! The Rust library's bot in `tests/storm.py`: `storm_bot VENUE STORE UPSTREAM TARGET` reads until it is killed.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use tidegate::{Call, Limiter, Prepared, Reply, Store};
use tokio::task::JoinSet;

const AT_ONCE: usize = 4;
/// Some reads are free, and would be answered at any rate.
const REST: Duration = Duration::from_millis(50);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [venue, store, upstream, target] = &arguments[..] else {
        return Err("usage: storm_bot VENUE STORE UPSTREAM TARGET".into());
    };
    let limiter =
        Limiter::builder(venue).store(Store::open(store)?).upstream(upstream).bot("library").build()?;
    let read = limiter.prepare(&Call::get(target))?;
    let request = http::Request::get(format!("{upstream}{target}")).header("x-sim-bot", "library");
    let (request, client) = (request.body(Empty::new())?, Client::builder(TokioExecutor::new()).build_http());
    println!("ready");
    let loops = (0..AT_ONCE).map(|_| keep_reading(read.clone(), client.clone(), request.clone()));
    loops.collect::<JoinSet<()>>().join_all().await;
    Ok(())
}

async fn keep_reading(
    read: Prepared,
    client: Client<HttpConnector, Empty<Bytes>>,
    request: http::Request<Empty<Bytes>>,
) {
    loop {
        tokio::time::sleep(REST).await;
        let Ok(permit) = read.acquire().await else { continue };
        let Ok((head, body)) = client.request(request.clone()).await.map(http::Response::into_parts) else {
            permit.lost();
            continue;
        };
        match body.collect().await {
            Ok(body) => {
                drop(permit.finish(Reply::new(head.status.as_u16(), &head.headers, &body.to_bytes())))
            }
            Err(_) => permit.lost(),
        }
    }
}
