//! Each busy pool's use over the last minutes, for the dashboard's live ranges. It is sampled from the store, so
//! it includes every process, and is kept only in the gateway's memory.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tidegate::{PoolSnapshot, Priority, Snapshot};

use super::history::unix_ms;
use super::status::Status;
use crate::server::State;

const SAMPLE_EVERY: Duration = Duration::from_secs(1);
/// A sample reads every pool, so a store with very many is sampled less often. These pauses cost about a twentieth of a
/// core while the dashboard is open, and a thousandth while it is not.
const PAUSE_PER_POOL_WATCHED: Duration = Duration::from_micros(100);
const PAUSE_PER_POOL_UNWATCHED: Duration = Duration::from_millis(5);
const WATCHED_FOR: Duration = Duration::from_secs(30);
const KEPT_MS: u64 = 15 * 60_000;
const MOST_CHARTS: usize = 64;

/// A venue, a pool and a scope.
type Name = (String, String, String);

#[derive(Clone, Copy, Debug)]
struct Point {
    at_ms: u64,
    fullness: f64,
    /// Used or held, outside traffic, the ceiling of market reads, and the limit.
    amounts: [f64; 4],
}

#[derive(Debug)]
pub(crate) struct LiveCharts {
    started: Instant,
    last_asked: Mutex<Option<Instant>>,
    charts: Mutex<BTreeMap<Name, VecDeque<Point>>>,
}

impl Default for LiveCharts {
    fn default() -> LiveCharts {
        LiveCharts { started: Instant::now(), last_asked: Mutex::default(), charts: Mutex::default() }
    }
}

/// Samples the store until the future is dropped.
pub(crate) async fn sample(state: &Arc<State>) {
    // Most companions' dashboards are never opened, and each would read the whole store every second.
    while state.role.companion().is_some() && state.live_charts.last_asked.lock().is_none() {
        tokio::time::sleep(SAMPLE_EVERY).await;
    }
    loop {
        let (live, state) = (&state.live_charts, state.latest());
        let sampling = move || {
            let venues = state.store.snapshots().unwrap_or_else(|_| Status::of_gateway(&state).venues);
            state.live_charts.add(&venues, state.live_charts.now_ms());
            venues.iter().map(|venue| venue.pools.len()).sum::<usize>()
        };
        let pools = tokio::task::spawn_blocking(sampling).await.unwrap_or_default();
        let sampled = Instant::now();
        tokio::time::sleep(SAMPLE_EVERY).await;
        while sampled.elapsed() < live.pause_after(pools) {
            tokio::time::sleep(SAMPLE_EVERY).await;
        }
    }
}

impl LiveCharts {
    /// Makes a companion begin to sample.
    pub(crate) fn expect_viewers(&self) {
        *self.last_asked.lock() = Some(Instant::now());
    }

    fn now_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }

    fn pause_after(&self, pools: usize) -> Duration {
        let is_watched = self.last_asked.lock().is_some_and(|asked| asked.elapsed() < WATCHED_FOR);
        (if is_watched { PAUSE_PER_POOL_WATCHED } else { PAUSE_PER_POOL_UNWATCHED })
            * u32::try_from(pools).unwrap_or(u32::MAX)
    }

    fn add(&self, venues: &[Snapshot], at_ms: u64) {
        let mut pools: Vec<_> =
            venues.iter().flat_map(|venue| venue.pools.iter().map(|pool| (&venue.name, pool))).collect();
        pools.sort_by(|(_, a), (_, b)| b.fullness().total_cmp(&a.fullness()));
        let mut charts = self.charts.lock();
        for (rank, (venue, pool)) in pools.into_iter().enumerate() {
            let (name, point) =
                ((venue.clone(), pool.name.clone(), pool.scope.clone()), Point::of(pool, at_ms));
            if let Some(points) = charts.get_mut(&name) {
                points.push_back(point);
            } else if rank < MOST_CHARTS && point.fullness > 0.0 {
                charts.insert(name, [point].into());
            }
        }
        for points in charts.values_mut() {
            points.drain(..points.partition_point(|point| point.at_ms + KEPT_MS < at_ms));
        }
        // The charts of the pools that came closest to their limits are kept.
        let peak = |points: &VecDeque<Point>| points.iter().map(|point| point.fullness).fold(0.0, f64::max);
        let mut peaks: Vec<_> = charts.iter().map(|(name, points)| (peak(points), name.clone())).collect();
        peaks.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (rank, (peak, name)) in peaks.iter().enumerate() {
            if rank >= MOST_CHARTS || *peak == 0.0 {
                charts.remove(name);
            }
        }
    }

    /// The points from `since_ms` on. Times are in milliseconds since the gateway started.
    pub(crate) fn json(&self, since_ms: u64) -> Value {
        *self.last_asked.lock() = Some(Instant::now());
        let chart = |((venue, pool, scope), points): (&Name, &VecDeque<Point>)| {
            let fresh = points.iter().filter(|point| point.at_ms >= since_ms);
            let points: Vec<_> = fresh.map(|point| (point.at_ms, point.amounts)).collect();
            json!({ "venue": venue, "pool": pool, "scope": scope, "points": points })
        };
        let charts: Value = self.charts.lock().iter().map(chart).collect();
        json!({ "now_ms": self.now_ms(), "unix_ms": unix_ms(), "charts": charts })
    }
}

impl Point {
    fn of(pool: &PoolSnapshot, at_ms: u64) -> Point {
        let ceiling = pool.ceilings.get(&Priority::Market).copied().unwrap_or(pool.limit);
        Point {
            at_ms,
            fullness: pool.fullness(),
            amounts: [pool.used + pool.held, pool.outside, ceiling, pool.limit],
        }
    }
}

#[cfg(test)]
mod tests {
    use tidegate::{Call, Limiter, Pool, Reply, Verdict};

    use super::*;

    #[test]
    fn only_the_fullest_pools_are_charted_and_only_for_a_while() {
        let pool = Pool::sliding(1_000, Duration::from_secs(3_600));
        let names: Vec<_> = (1..=100).map(|cost| (format!("pool{cost}"), cost)).collect();
        let builder =
            names.iter().fold(Limiter::builder("api"), |builder, (name, _)| builder.pool(name, pool.clone()));
        let limiter = builder.build().unwrap();
        let call = names.iter().fold(Call::get("/"), |call, (name, cost)| call.cost(name, *cost));
        limiter.try_acquire(call).unwrap().finish(Reply::of(Verdict::Ok));

        let (live, venues) = (LiveCharts::default(), [limiter.snapshot().unwrap()]);
        for minute in 0..30 {
            live.add(&venues, minute * 60_000);
        }
        let charts = live.charts.lock().clone();
        assert_eq!(charts.len(), MOST_CHARTS);
        assert!(charts.values().all(|points| points.len() == 16 && points[0].amounts[0] > 36.0));
        live.add(&[], 50 * 60_000);
        assert_eq!(live.json(0)["charts"], json!([]));
    }
}
