//! Keeps a venue's closed candles, so that a long read costs only a call for its newest few.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, ETAG};
use http::{HeaderMap, Request};
use http_body_util::Full;
use parking_lot::Mutex;
use tidegate::Verdict;
use tidegate::embed::{KeptCandles, Quote, Series, Tail};
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use crate::proxy::round_trip::Answered;
use crate::server::backends::Backend;

/// The memory for one venue's candles. The series that were read longest ago are dropped first.
const CANDLE_BYTES: usize = 128 << 20;

#[derive(Debug, Default)]
pub(crate) struct CandleCache(Mutex<HashMap<[u8; 32], Entry>>);

#[derive(Debug)]
struct Entry {
    candles: Arc<KeptCandles>,
    size: usize,
    used_at: Instant,
}

impl CandleCache {
    fn get(&self, series: &Series) -> Option<Arc<KeptCandles>> {
        let mut entries = self.0.lock();
        let entry = entries.get_mut(&series.identity)?;
        entry.used_at = Instant::now();
        Some(Arc::clone(&entry.candles))
    }

    fn offer(&self, series: &Series, candles: KeptCandles) {
        let (size, mut entries) = (candles.size(), self.0.lock());
        if entries.get(&series.identity).is_none_or(|old| candles.supersedes(&old.candles)) {
            entries
                .insert(series.identity, Entry { candles: Arc::new(candles), size, used_at: Instant::now() });
        }
        while entries.values().map(|entry| entry.size).sum::<usize>() > CANDLE_BYTES
            && let Some((&oldest, _)) = entries.iter().min_by_key(|(_, entry)| entry.used_at)
        {
            entries.remove(&oldest);
        }
    }

    fn forget(&self, series: &Series) {
        self.0.lock().remove(&series.identity);
    }
}

/// The call that is made in place of a read whose older candles are kept.
pub(super) struct TailCall {
    pub(super) request: Request<Full<Bytes>>,
    pub(super) quote: Quote,
    tail: Tail,
    series: Arc<Series>,
}

impl TailCall {
    /// `None` if the venue must be asked for the whole range.
    pub(super) fn plan(
        series: &Arc<Series>,
        request: &Request<Full<Bytes>>,
        read: &Quote,
        backend: &Backend,
    ) -> Option<TailCall> {
        let tail = series.tail(&backend.candles.get(series)?)?;
        let quote = backend.limiter.quote(&tail.call).ok()?.in_place_of(read);
        let mut request = request.clone().map(|_| Full::from(tail.body.clone()));
        request.headers_mut().insert(CONTENT_LENGTH, tail.body.len().into());
        Some(TailCall { request, quote, tail, series: Arc::clone(series) })
    }

    /// Turns the answer to the tail into the answer to the read. A failure stays as it is. `None` if the reply
    /// contradicts the kept candles, which are then dropped.
    pub(super) async fn complete(self, mut answered: Answered, backend: &Backend) -> Option<Answered> {
        let Some((headers, body)) = successful_reply(&answered) else { return Some(answered) };
        let (series, tail) = (Arc::clone(&self.series), self.tail);
        let Ok(Some((body, candles))) = spawn_blocking(move || series.join(&tail, &headers, &body)).await
        else {
            backend.candles.forget(&self.series);
            return None;
        };
        backend.candles.offer(&self.series, candles);
        let headers = answered.response.headers_mut();
        headers.remove(CONTENT_ENCODING);
        headers.remove(ETAG);
        headers.insert(CONTENT_LENGTH, body.len().into());
        *answered.response.body_mut() = body.into();
        Some(answered)
    }
}

/// Keeps the candles in the answer to a whole read. They are parsed on another thread, so that no cancel waits for it.
pub(super) async fn keep(series: &Arc<Series>, answered: &Answered, backend: &Backend) {
    let (Some((headers, body)), read) = (successful_reply(answered), Arc::clone(series)) else { return };
    if let Ok(Some(candles)) = spawn_blocking(move || read.candles_in(&headers, &body)).await {
        backend.candles.offer(series, candles);
    }
}

fn successful_reply(answered: &Answered) -> Option<(HeaderMap, Bytes)> {
    answered.outcome.as_ref().filter(|outcome| outcome.verdict() == Verdict::Ok)?;
    Some((answered.response.headers().clone(), answered.response.body().clone().into_inner()?))
}
