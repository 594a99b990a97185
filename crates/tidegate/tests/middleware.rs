//! The promises of the tower layer and the reqwest middleware. Those that both make are put to both.
#![allow(clippy::unwrap_used)]

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpListener;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use http::{Extensions, HeaderMap, Request, Response};
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Middleware, Next};
use tidegate::middleware::{AdjustCall, LimitLayer, LimitMiddleware};
use tidegate::{Call, ErrorKind, Limiter, ManualClock, Outcome, Priority, Reply, Verdict};
use tidegate_sim::{Binance, Product, Server, ServerOptions};
use tower::{BoxError, Layer, Service, ServiceBuilder, ServiceExt, service_fn};

#[derive(Clone, Copy, Debug)]
enum Frontend {
    Tower,
    Reqwest,
}

const FRONTENDS: [Frontend; 2] = [Frontend::Tower, Frontend::Reqwest];

/// A limiter whose time stands still, and the number of requests that have got past it.
struct Rig {
    limiter: Limiter,
    clock: ManualClock,
    passed: Arc<AtomicUsize>,
}

/// Stands where a signer would.
struct Count(Arc<AtomicUsize>);

#[async_trait::async_trait]
impl Middleware for Count {
    async fn handle(
        &self,
        request: reqwest::Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        self.0.fetch_add(1, Ordering::SeqCst);
        next.run(request, extensions).await
    }
}

impl Rig {
    fn new() -> Rig {
        let clock = ManualClock::new();
        let limiter = Limiter::builder("binance").clock(&clock).build().unwrap();
        Rig { limiter, clock, passed: Arc::default() }
    }

    fn layer(&self) -> LimitLayer {
        LimitLayer::new(self.limiter.clone())
    }

    fn reqwest(&self) -> ClientWithMiddleware {
        let client = ClientBuilder::new(reqwest::Client::builder().no_proxy().build().unwrap());
        client.with(LimitMiddleware::new(self.limiter.clone())).with(Count(Arc::clone(&self.passed))).build()
    }

    async fn send(&self, frontend: Frontend, request: Request<String>) -> Result<Response<Bytes>, BoxError> {
        match frontend {
            Frontend::Tower => {
                let passed = Arc::clone(&self.passed);
                let stack = ServiceBuilder::new().layer(self.layer()).map_request(move |request| {
                    passed.fetch_add(1, Ordering::SeqCst);
                    request
                });
                let client = stack.service(Client::builder(TokioExecutor::new()).build_http::<String>());
                let (head, body) = client.oneshot(request).await?.into_parts();
                Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
            }
            Frontend::Reqwest => {
                let mut extensions = request.extensions().clone();
                match self.reqwest().execute_with_extensions(request.try_into()?, &mut extensions).await {
                    Ok(response) => {
                        let (head, body) = Response::from(response).into_parts();
                        Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
                    }
                    Err(reqwest_middleware::Error::Middleware(error)) => {
                        Err(error.downcast::<tidegate::Error>().unwrap().into())
                    }
                    Err(error) => Err(error.into()),
                }
            }
        }
    }

    fn passed(&self) -> usize {
        self.passed.load(Ordering::SeqCst)
    }

    /// What is used and what is held of the weight.
    fn weight(&self) -> (f64, f64) {
        self.limiter.snapshot().unwrap().pool("weight").map(|pool| (pool.used, pool.held)).unwrap()
    }

    fn pause(&self, seconds: u64) {
        let refusal = Reply::of(Verdict::RateLimited).retry_after(Duration::from_secs(seconds));
        self.limiter.report(&Call::any(), refusal).unwrap();
    }
}

fn get(url: impl AsRef<str>) -> Request<String> {
    Request::get(url.as_ref()).body(String::new()).unwrap()
}

fn poll_once<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

async fn simulator() -> Server {
    Server::start(Binance::new(Product::Spot), ServerOptions::default()).await.unwrap()
}

/// The URL of a ping that is answered with these bytes and a hang-up.
fn answered_with(reply: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/api/v3/ping", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        stream.write_all(reply.as_bytes()).unwrap();
    });
    url
}

#[tokio::test]
async fn a_request_is_charged_by_its_query_and_its_reply_comes_back_with_an_outcome() {
    for frontend in FRONTENDS {
        let rig = Rig::new();
        let url = answered_with("HTTP/1.1 200 OK\r\nX-Kept: yes\r\n\r\n{\"bids\":[]}");
        let response = rig.send(frontend, get(url.replace("ping", "depth?limit=500"))).await.unwrap();
        assert_eq!(response.extensions().get().map(Outcome::verdict), Some(Verdict::Ok), "{frontend:?}");
        assert_eq!(
            (&response.headers()["x-kept"], &response.body()[..]),
            (&"yes".parse().unwrap(), &b"{\"bids\":[]}"[..])
        );
        assert_eq!(rig.weight(), (25.0, 0.0), "{frontend:?}");
    }
}

#[tokio::test]
async fn the_body_the_key_and_the_extension_shape_the_call() {
    let exchange = simulator().await;
    for frontend in FRONTENDS {
        let rig = Rig::new();
        let request = Request::post(format!("{}/api/v3/order/test", exchange.url()))
            .header("X-MBX-APIKEY", "key")
            .extension(AdjustCall::new(|call| call.bot("grid").cost("orders_1d", 3)))
            .body("computeCommissionRates=true".to_owned());
        rig.send(frontend, request.unwrap()).await.unwrap();

        let snapshot = rig.limiter.snapshot().unwrap();
        let orders = snapshot.pool("orders_1d").unwrap();
        assert!(rig.weight().0 >= 20.0 && orders.scope.starts_with("account=key-"), "{frontend:?}");
        assert_eq!((orders.used, snapshot.bots[0].name.as_str()), (3.0, "grid"), "{frontend:?}");
    }
}

#[tokio::test]
async fn what_is_inside_runs_only_after_the_wait() {
    for frontend in FRONTENDS {
        let rig = Rig::new();
        rig.pause(10);
        let mut sending = std::pin::pin!(rig.send(frontend, get(answered_with("HTTP/1.1 200 OK\r\n\r\n{}"))));
        assert!(poll_once(sending.as_mut()).is_pending());
        assert_eq!(rig.passed(), 0, "{frontend:?}");
        rig.clock.advance(Duration::from_secs(11));
        assert_eq!((sending.await.unwrap().status().as_u16(), rig.passed()), (200, 1));
    }
}

#[tokio::test]
async fn a_refusal_is_the_limiters_own_error_and_is_not_sent() {
    let exchange = simulator().await;
    for frontend in FRONTENDS {
        let rig = Rig::new();
        rig.pause(100);
        let mut request = get(exchange.url());
        // An order may not wait as long as a read.
        request.extensions_mut().insert(AdjustCall::new(|call| call.priority(Priority::Order)));
        let error = rig.send(frontend, request).await.unwrap_err().downcast::<tidegate::Error>().unwrap();
        assert_eq!((error.kind(), rig.passed()), (ErrorKind::Paused, 0), "{frontend:?}");
    }
}

#[tokio::test]
async fn a_refusal_stated_only_in_the_body_pauses_the_limiter() {
    for frontend in FRONTENDS {
        let rig = Rig::new();
        let response =
            rig.send(frontend, get(answered_with("HTTP/1.1 200 OK\r\n\r\n{\"code\":-1003}"))).await.unwrap();
        assert_eq!(response.extensions().get().map(Outcome::verdict), Some(Verdict::RateLimited));
        assert_eq!(rig.limiter.try_acquire(Call::get("/api/v3/ping")).unwrap_err().kind(), ErrorKind::Paused);
    }
}

#[tokio::test]
async fn a_connection_that_is_refused_is_refunded() {
    // Bound, so that no other test takes the port, but not listening.
    let deaf = tokio::net::TcpSocket::new_v4().unwrap();
    deaf.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    for frontend in FRONTENDS {
        let rig = Rig::new();
        rig.send(frontend, get(format!("http://{}/api/v3/ping", deaf.local_addr().unwrap())))
            .await
            .unwrap_err();
        assert_eq!((rig.passed(), rig.weight()), (1, (0.0, 0.0)), "{frontend:?}");
    }
}

#[tokio::test]
async fn a_lost_reply_is_maybe_sent() {
    for frontend in FRONTENDS {
        let rig = Rig::new();
        rig.send(frontend, get(answered_with(""))).await.unwrap_err();
        assert_eq!(rig.weight(), (0.0, 1.0), "{frontend:?}");
    }
}

#[tokio::test]
async fn a_drop_is_free_while_waiting_and_maybe_sent_afterwards() {
    let exchange = simulator().await;
    for frontend in FRONTENDS {
        let rig = Rig::new();
        let start_and_drop = || {
            let sending = rig.send(frontend, get(format!("{}/api/v3/ping", exchange.url())));
            assert!(poll_once(std::pin::pin!(sending)).is_pending());
        };
        rig.pause(10);
        start_and_drop();
        rig.clock.advance(Duration::from_secs(11));
        assert_eq!((rig.passed(), rig.weight()), (0, (0.0, 0.0)), "{frontend:?}");
        start_and_drop();
        assert_eq!((rig.passed(), rig.weight()), (1, (0.0, 1.0)), "{frontend:?}");
    }
}

#[tokio::test]
async fn a_ban_is_learned_from_a_reply_that_is_cut_off() {
    for frontend in FRONTENDS {
        let rig = Rig::new();
        let url = answered_with("HTTP/1.1 418 Teapot\r\nRetry-After: 900\r\nContent-Length: 9\r\n\r\n{");
        rig.send(frontend, get(url)).await.unwrap_err();
        assert_eq!(rig.limiter.snapshot().unwrap().bans.len(), 1, "{frontend:?}");
    }
}

#[tokio::test]
async fn a_reqwest_response_keeps_its_url_and_length() {
    let url = answered_with("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}");
    let response = Rig::new().reqwest().get(&url).send().await.unwrap();
    assert_eq!((response.url().as_str(), response.content_length()), (url.as_str(), Some(2)));
}

#[tokio::test]
async fn the_layer_refunds_the_errors_that_it_is_told_of() {
    let failing = service_fn(|_: Request<String>| {
        std::future::ready(Err::<Response<String>, _>(io::Error::from(io::ErrorKind::TimedOut)))
    });
    let rig = Rig::new();
    let told = rig.layer().not_sent_if(|error| error.is::<io::Error>());
    told.layer(failing).oneshot(get("/api/v3/ping")).await.unwrap_err();
    assert_eq!(rig.weight(), (0.0, 0.0));
    rig.layer().layer(failing).oneshot(get("/api/v3/ping")).await.unwrap_err();
    assert_eq!(rig.weight(), (0.0, 1.0));
}

#[derive(Clone)]
struct NeverReady;

impl Service<Request<String>> for NeverReady {
    type Response = Response<String>;
    type Error = BoxError;
    type Future = std::future::Pending<Result<Response<String>, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Pending
    }

    fn call(&mut self, _: Request<String>) -> Self::Future {
        panic!("called before it was ready")
    }
}

#[test]
fn a_request_that_the_inner_service_never_took_is_refunded() {
    let rig = Rig::new();
    let mut sending = Box::pin(rig.layer().layer(NeverReady).oneshot(get("/api/v3/ping")));
    assert!(poll_once(sending.as_mut()).is_pending());
    assert_eq!(rig.weight(), (0.0, 1.0));
    drop(sending);
    assert_eq!(rig.weight(), (0.0, 0.0));
}

/// A body that counts the frames taken from it.
struct Frames(VecDeque<Frame<Bytes>>, Arc<AtomicUsize>);

impl Body for Frames {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        self.1.fetch_add(1, Ordering::SeqCst);
        Poll::Ready(self.0.pop_front().map(Ok))
    }
}

#[tokio::test]
async fn a_long_reply_is_buffered_only_in_part_and_comes_back_whole() {
    const MIB: usize = 1 << 20;
    for mibs in [0, 2, 24] {
        let (rig, taken) = (Rig::new(), Arc::new(AtomicUsize::new(0)));
        let trailers = HeaderMap::from_iter([(http::header::ETAG, 7.into())]);
        let (counter, last) = (Arc::clone(&taken), trailers.clone());
        let venue = service_fn(move |_| {
            let data = (0..mibs).map(|at| Frame::data(vec![at; MIB].into()));
            let frames = data.chain([Frame::trailers(last.clone())]).collect();
            std::future::ready(Ok::<_, BoxError>(Response::new(Frames(frames, Arc::clone(&counter)))))
        });
        let response = rig.layer().layer(venue).oneshot(get("/api/v3/ping")).await.unwrap();
        assert!(taken.load(Ordering::SeqCst) <= 17);
        assert_eq!(rig.weight(), (1.0, 0.0));

        let whole = response.into_body().collect().await.unwrap();
        assert_eq!(whole.trailers(), Some(&trailers));
        assert!(whole.to_bytes() == (0..mibs).map(|at| vec![at; MIB]).collect::<Vec<_>>().concat());
    }
}
