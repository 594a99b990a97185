//! `tidegate doctor --live`: makes a venue's probes through the limiter and the user's store, so that they count and
//! respect a ban. The first call that fails ends them.

mod findings;

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT};
use http::{Request, Uri};
use http_body_util::Full;
use tidegate::embed::history::Headroom;
use tidegate::embed::http::{ConnectError, ConnectionCount, ConnectionPool, Sent, TIMED_OUT};
use tidegate::embed::{Comparison, Probe};
use tidegate::{Error, Limiter, Reply, Verdict};
use tokio::time::Instant;

use super::finding::Report;
use crate::Failure;
use crate::settings::{Settings, venue_name};

/// Three replies in a row show a call's cost twice. Later probes follow another's reply, and so need only two.
const REPEATS_OF_FIRST: usize = 3;
const REPEATS_OF_OTHERS: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const REPLY_TIMEOUT: Duration = Duration::from_secs(15);
const LARGEST_REPLY: usize = 32 << 20;

/// What the probes have shown.
#[derive(Default)]
struct Results {
    comparison: Comparison,
    /// How long each successful call took, without connecting.
    round_trips: Vec<Duration>,
    /// The route at which the probes ended early, and why.
    failure: Option<(String, ProbeFailure)>,
}

/// The causes that a connection gives can name hosts and addresses, so only their kind is kept.
enum ProbeFailure {
    StoreUnusable,
    NotAdmitted(Error),
    NoConnection { is_tls: bool, is_at_proxy: bool },
    NoReply { is_timeout: bool },
    Rejected { status: u16, verdict: Verdict },
}

pub(super) fn report(given: &str, settings: &Settings) -> Result<Report, Failure> {
    let config = settings.config()?;
    let (name, store) = (venue_name(&config, given)?, settings.locate_store(&config)?);
    let builder = Limiter::builder(&name).config(&config).store(store.clone());
    let mut builder = builder.bot(Headroom::PROBING_BOT).max_wait(LONGEST_WAIT);
    let venue = builder.venue()?.through_its_proxy();
    let no_host = || Failure::usage(format!("{name} has no host to call; give its file a `hosts.live`"));
    let (url, probes) = (venue.access.upstream.clone().ok_or_else(no_host)?, venue.clients.probes.clone());
    if probes.is_empty() {
        return Err(Failure::usage(format!(
            "the file of {name} names no call that is safe to make; under its `[clients]`, add a public one, as in \
             probes = [\"GET /time\"]"
        )));
    }
    let heading = findings::heading(&venue, config.settings().is_customised(&name));
    let connections = ConnectionPool::new(&url, &venue.access, ConnectionCount::default())?;

    let mut results = Results::default();
    if store.check().is_err() {
        results.failure = Some((String::new(), ProbeFailure::StoreUnusable));
    } else {
        let prober = Prober { limiter: builder.build_for(venue)?, connections, url };
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Failure::failed)?;
        runtime.block_on(prober.run(&probes, &mut results));
        prober.limiter.flush_blocking();
    }
    Ok(Report { heading: Some(heading), findings: findings::of(&name, &results) })
}

struct Prober {
    limiter: Limiter,
    connections: ConnectionPool,
    url: Uri,
}

impl Prober {
    async fn run(&self, probes: &[Probe], results: &mut Results) {
        for (at, probe) in probes.iter().enumerate() {
            for _ in 0..if at == 0 { REPEATS_OF_FIRST } else { REPEATS_OF_OTHERS } {
                if let Err(failure) = self.call(probe, results).await {
                    let path = probe.target.split('?').next().unwrap_or_default();
                    results.failure = Some((format!("{} {path}", probe.method), failure));
                    return;
                }
            }
        }
    }

    async fn call(&self, probe: &Probe, results: &mut Results) -> Result<(), ProbeFailure> {
        let quote = self.limiter.quote(&probe.call()).map_err(ProbeFailure::NotAdmitted)?;
        let request = self.request(probe).filter(|_| !quote.price().mutating).ok_or_else(|| {
            ProbeFailure::NotAdmitted(Error::new(tidegate::ErrorKind::Invalid, "a probe must be a read"))
        })?;
        let permit = self.limiter.acquire(probe.call()).await.map_err(ProbeFailure::NotAdmitted)?;
        let connection = match self.connections.idle() {
            Some(connection) => connection,
            None => match self.connections.connect().await {
                Ok(connection) => connection,
                Err(ConnectError { cause, is_tls }) => {
                    permit.unreachable();
                    return Err(ProbeFailure::NoConnection {
                        is_tls,
                        is_at_proxy: cause.starts_with("at the proxy"),
                    });
                }
            },
        };
        let (sent_at, started) = (SystemTime::now(), Instant::now());
        let has_room =
            |size| if size <= LARGEST_REPLY { Ok(()) } else { Err("the reply is too long".to_owned()) };
        let (head, body) =
            match self.connections.send(connection, request, started + REPLY_TIMEOUT, has_room).await {
                Sent::Answered(head, Ok(body)) => (head, body),
                // The head of a refusal still says for how long to stop.
                Sent::Answered(head, Err(_)) if !head.status.is_success() => (head, Bytes::new()),
                Sent::Never(_) => {
                    permit.unreachable();
                    return Err(ProbeFailure::NoConnection { is_tls: false, is_at_proxy: false });
                }
                Sent::Maybe(cause) | Sent::Answered(_, Err(cause)) => {
                    permit.lost();
                    return Err(ProbeFailure::NoReply { is_timeout: cause == TIMED_OUT });
                }
            };
        let (took, status) = (started.elapsed(), head.status.as_u16());
        let verdict = permit.finish(Reply::new(status, &head.headers, &body)).verdict();
        results.comparison.add(
            &quote,
            status,
            &head.headers,
            &body,
            [sent_at, sent_at + took].map(Into::into),
        );
        if verdict != Verdict::Ok {
            return Err(ProbeFailure::Rejected { status, verdict });
        }
        results.round_trips.push(took);
        Ok(())
    }

    fn request(&self, probe: &Probe) -> Option<Request<Full<Bytes>>> {
        let target = [self.url.path().trim_end_matches('/'), &probe.target].concat();
        let mut request =
            Request::builder().method(&probe.method).uri(target).header(ACCEPT, "application/json");
        request = request.header(USER_AGENT, concat!("tidegate/", env!("CARGO_PKG_VERSION")));
        if probe.body.is_some() {
            request = request.header(CONTENT_TYPE, "application/json");
        }
        request.body(Full::from(probe.body.clone().unwrap_or_default())).ok()
    }
}
