//! Fuzzes the limits and costs that replies teach, and their stored form. The input has a line each for the venue, the
//! call, and edits to the stored records. Each further line is a run of replies:
//! `STATUS COUNT STEP MILLISECONDS|HEADERS|BODY`. A `$` in the headers is a usage figure that rises by `STEP`.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tidegate_core::{Call, Ledger, Reply, Span, Venue};

use super::rig::{self, Rig};
use super::{Target, lines, seeds_of, text};

pub(super) const TARGET: Target = Target { name: "learned", run, seeds: || seeds_of(&SEEDS) };

/// Lowering a cost takes 48 replies that agree.
const MOST_REPLIES: usize = 64;
/// The limit that the user of the venue `capped` has set.
const CAP: f64 = 3_000.0;
/// No ban or learned figure lasts as long.
const A_LONG_REST: Duration = Duration::from_secs(4 * 86_400);

const SEEDS: [&str; 10] = [
    "capped\nGET /api/v3/exchangeInfo\n\n\
     200 1 0 9||{\"rateLimits\":[{\"rateLimitType\":\"REQUEST_WEIGHT\",\"interval\":\"MINUTE\",\"intervalNum\":1,\"limit\":4000}]}",
    "binance-usdm\nGET /fapi/v1/rateLimit/order\n\x40\x01\n\
     200 1 0 9||[{\"rateLimitType\":\"ORDERS\",\"interval\":\"SECOND\",\"intervalNum\":10,\"limit\":500}]",
    "binance\nGET /api/v3/depth?limit=100\n\n200 12 25 9|x-mbx-used-weight-1m:$|{}\n200 12 25 900|x-mbx-used-weight-1m:$|{}",
    "binance\nGET /api/v3/time\n\n200 2 900 9|x-mbx-used-weight-1m:$|{}\n429 1 1 9|x-mbx-used-weight-1m:$\tretry-after:1|{\"code\":-1003}",
    "bybit\nPOST /v5/order/create {\"category\":\"linear\"}\n\x50\x07\n200 3 1 9|x-bapi-limit:50\tx-bapi-limit-status:$|{\"retCode\":0}",
    "kucoin\nPOST /api/v1/hf/orders {\"side\":\"sell\",\"type\":\"market\"}\n\n\
     200 3 2 9|gw-ratelimit-limit:8000\tgw-ratelimit-remaining:7990\tgw-ratelimit-reset:29000|{\"code\":\"200000\"}",
    "bitvavo\nGET /v2/balance\n\n200 2 5 9|bitvavo-ratelimit-limit:600\tbitvavo-ratelimit-remaining:$\tbitvavo-ratelimit-resetat:1800000060000|[]",
    "hyperliquid\nPOST /info {\"type\":\"userRateLimit\",\"user\":\"0x1\"}\n\n\
     200 1 0 9||{\"nRequestsUsed\":2890,\"nRequestsCap\":2864574,\"nRequestsSurplus\":0}",
    "hyperliquid\nPOST /exchange {\"action\":{\"type\":\"order\",\"orders\":[{\"r\":true}]}}\n\n\
     200 1 0 9||{\"status\":\"err\",\"response\":\"Too many cumulative requests sent (10300 > 10200) for cumulative volume\"}",
    "deribit\nGET /api/v2/private/get_account_summary\n\n\
     200 1 0 9||{\"result\":{\"limits\":{\"matching_engine\":{\"trading\":{\"total\":{\"burst\":50,\"rate\":20}}}}}}",
];

static CAPPED: LazyLock<Arc<Venue>> = LazyLock::new(|| {
    let config = rig::config(&format!("venues.binance.pools.weight.limit = {CAP}"));
    Arc::new(config.unwrap().venue("binance").unwrap())
});

fn run(input: &[u8]) -> bool {
    let [name, call, edits, runs] = lines(input);
    let venue = if name == b"capped" { Some(Arc::clone(&CAPPED)) } else { rig::venue(name) };
    let (Some(venue), call) = (venue, rig::call(call)) else { return false };
    let mut rig = Rig::new(&venue);
    let Some(is_quota_free) = goes_at_once(&venue, &call, Ledger::default(), &rig) else { return false };
    let (mut used, mut left) = (0, MOST_REPLIES);
    for line in runs.split(|byte| *byte == b'\n') {
        let line = text(line);
        let [numbers, headers, body] = line.splitn(3, '|').collect::<Vec<_>>()[..] else { return false };
        let numbers: Vec<u16> = numbers.split(' ').filter_map(|number| number.parse().ok()).collect();
        let [status, count, step, millis] = numbers[..] else { return false };
        for _ in 0..usize::from(count).min(left) {
            (used, left) = (used + u32::from(step), left - 1);
            let date = httpdate::fmt_http_date(rig.now.wall.into());
            let headers = format!("date:{date}\t{}", headers.replace('$', &used.to_string()));
            rig.send(&call, Some(&Reply::new(status, &rig::headers(headers.as_bytes()), body)));
            rig.pass(Span(i64::from(millis) * 1_000));
        }
    }

    let learned = |mut ledger: Ledger| ledger.snapshot("ledger", Some(&venue), rig.now).pools;
    let pools = learned(rig.ledger.clone());
    for pool in &pools {
        let most = if pool.shape == "earned" { 1e12 } else { pool.configured_limit * 500.0 };
        assert!(pool.limit > 0.0 && pool.limit <= most, "an absurd limit is believed: {pool:?}");
        assert!(
            name != b"capped" || pool.name != "weight" || pool.limit <= CAP,
            "the user's limit is passed"
        );
    }
    assert_eq!(learned(stored(&rig, &[])), pools, "another process sees other limits");

    let edited = stored(&rig, edits);
    let (ledger, at) = (std::mem::replace(&mut rig.ledger, edited), rig.now);
    for status in [200, 429] {
        rig.send(&call, Some(&Reply::new(status, &rig::headers(b"x-mbx-used-weight-1m:900"), "{}")));
    }
    rig.wind_up();

    rig.now = at;
    rig.now.time = at.time + Span::from(A_LONG_REST);
    assert!(
        !is_quota_free || goes_at_once(&venue, &call, ledger, &rig).is_some(),
        "a call is shut out for good"
    );
    true
}

/// `None` if a new process could not send the call at once. Otherwise, whether all of its pools refill with time.
fn goes_at_once(venue: &Arc<Venue>, call: &Call, ledger: Ledger, at: &Rig) -> Option<bool> {
    let mut rig = Rig::new(venue);
    (rig.ledger, rig.now) = (ledger, at.now);
    rig.send(call, Some(&Reply::new(200, &rig::headers(b""), "{}")))?;
    Some(rig.quote(call)?.price().costs.iter().all(|cost| cost.period_ms.is_some()))
}

/// The ledger as another process loads it. Each edit is a place in every record, counted from its end, where the
/// learned figures are, and a byte to put there. A record that an edit has damaged is left out.
fn stored(rig: &Rig, edits: &[u8]) -> Ledger {
    let mut copy = Ledger::default();
    for key in rig.ledger.keys() {
        let mut content = rig.ledger.save(key, rig.now.time).unwrap().bytes;
        content.truncate(content.len() - 4);
        for [back, byte] in edits.as_chunks().0 {
            if let Some(place) = content.iter_mut().nth_back(usize::from(*back)) {
                *place = *byte;
            }
        }
        assert!(copy.load(key, Some(&rig::record(&content))).is_ok() || !edits.is_empty());
    }
    copy
}
