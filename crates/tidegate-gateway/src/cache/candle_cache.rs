//! Keeps a venue's closed candles, so that a long read costs only a call for its newest few.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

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
/// A series is read whole again after once to twice this time, in case the venue has corrected an old candle. Whole
/// reads are costly, so each series has a time of its own.
const SHORTEST_LIFE: Duration = Duration::from_secs(12 * 3_600);

#[derive(Debug, Default)]
pub(crate) struct CandleCache(Mutex<HashMap<[u8; 32], Entry>>);

#[derive(Debug)]
struct Entry {
    candles: Arc<KeptCandles>,
    size: usize,
    used_at: Instant,
    expires: Instant,
}

#[derive(Clone, Copy)]
enum Source {
    WholeRead,
    /// Only the newest candles have just come from the venue.
    Tail,
}

impl CandleCache {
    fn get(&self, series: &Series, now: Instant) -> Option<Arc<KeptCandles>> {
        let mut entries = self.0.lock();
        let entry = entries.get_mut(&series.identity).filter(|entry| now < entry.expires)?;
        entry.used_at = now;
        Some(Arc::clone(&entry.candles))
    }

    fn offer(&self, series: &Series, candles: KeptCandles, source: Source, now: Instant) {
        let (size, mut entries) = (candles.size(), self.0.lock());
        let old = entries.get(&series.identity).filter(|old| now < old.expires);
        let expires = match source {
            Source::WholeRead => Some(now + SHORTEST_LIFE + SHORTEST_LIFE * series.identity[0].into() / 256),
            Source::Tail => old.map(|old| old.expires),
        };
        if let Some(expires) = expires.filter(|_| old.is_none_or(|old| candles.supersedes(&old.candles))) {
            entries
                .insert(series.identity, Entry { candles: Arc::new(candles), size, used_at: now, expires });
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
        let tail = series.tail(&backend.candles.get(series, Instant::now())?)?;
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
        backend.candles.offer(&self.series, candles, Source::Tail, Instant::now());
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
        backend.candles.offer(series, candles, Source::WholeRead, Instant::now());
    }
}

fn successful_reply(answered: &Answered) -> Option<(HeaderMap, Bytes)> {
    answered.outcome.as_ref().filter(|outcome| outcome.verdict() == Verdict::Ok)?;
    Some((answered.response.headers().clone(), answered.response.body().clone().into_inner()?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tidegate::{Call, Config, Limiter};

    use super::*;

    #[test]
    fn candles_are_kept_for_half_a_day_to_a_day_after_a_whole_read_however_many_tails_follow() {
        let venue = r#"
            [venues.acme]
            pools.calls = { limit = 10, period = "1s" }
            [venues.acme.routes."POST /candles"]
            mutating = false
            share = { keep = "2s", interval = "size", range = ["from", "to"], candles = "t", newest = 5000 }"#;
        let limiter = Limiter::builder("acme").config(&Config::parse(venue).unwrap()).build().unwrap();
        let range = json!({ "size": "1m", "from": 0, "to": 1_800_000_000_000_u64 });
        let (call, headers) = (Call::post("/candles").body(range.to_string()), HeaderMap::new());
        let series = limiter.quote(&call).unwrap().sharing(&call, &headers).unwrap().series.unwrap();
        let reply =
            json!(Vec::from_iter((0..9).map(|at| json!({ "t": 1_799_999_400_000_u64 + at * 60_000 }))));
        let (cache, start) = (CandleCache::default(), Instant::now());
        let is_kept_after = |(hours, source): (u64, Source)| {
            let now = start + Duration::from_secs(hours * 3_600);
            cache.offer(
                &series,
                series.candles_in(&headers, reply.to_string().as_bytes()).unwrap(),
                source,
                now,
            );
            cache.get(&series, now).is_some()
        };
        let reads = [(0, Source::WholeRead), (11, Source::Tail), (24, Source::Tail), (24, Source::WholeRead)];
        assert_eq!(reads.map(is_kept_after), [true, true, false, true]);
    }
}
