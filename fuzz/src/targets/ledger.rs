//! Fuzzes stored ledger records. The input is a byte that picks the scene, a byte that picks the record, and then the
//! record's content. A valid checksum is added here, so that the content reaches the decoder and the scheduler.

use std::sync::LazyLock;
use std::time::Duration;

use tidegate_core::{Key, Ledger, Reply};

use super::Target;
use super::rig::{self, Rig};

pub(super) const TARGET: Target = Target { name: "ledger", run, seeds };

/// Each scene is a venue, a call, and the headers of its replies. Between them they have every shape of pool.
const SCENES: [[&str; 3]; 4] = [
    ["binance", "POST /api/v3/order", "x-mbx-used-weight-1m:50\tx-mbx-order-count-10s:7"],
    ["bybit", "GET /v5/order/realtime", "x-bapi-limit:20\tx-bapi-limit-status:3"],
    ["kraken", "POST /0/private/Ledgers nonce=5", ""],
    ["generic", "POST /info", "ratelimit:\"a\";r=12;t=41\tx-left:20"],
];

/// Each scene's ledger after a few calls, with its keys in order.
static STORED: LazyLock<[(Ledger, Vec<Key>); SCENES.len()]> = LazyLock::new(|| {
    SCENES.map(|scene| {
        let ledger = play(scene, Ledger::default(), &[200, 200, 200, 0, 400, 429]).ledger;
        let mut keys: Vec<Key> = ledger.keys().collect();
        keys.sort_unstable();
        (ledger, keys)
    })
});

/// Makes the scene's call once for each status, on top of `ledger`. A status of 0 is a lost reply.
fn play([venue, call, headers]: [&str; 3], ledger: Ledger, statuses: &[u16]) -> Rig {
    let mut rig = Rig::new(&rig::venue(venue.as_bytes()).unwrap());
    rig.ledger = ledger;
    let headers = rig::headers(format!("{headers}\tdate:Fri, 15 Jan 2027 08:00:00 GMT").as_bytes());
    for status in statuses {
        let reply = Reply::new(*status, &headers, r#"{"code":0,"retCode":0,"error":[]}"#);
        rig.send(&rig::call(call.as_bytes()), Some(&reply).filter(|_| *status > 0));
    }
    rig
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (scene, (ledger, keys)) in STORED.iter().enumerate() {
        let mut banned = play(SCENES[scene], Ledger::default(), &[502, 418, 403]);
        banned.pass(Duration::from_secs(2).into());
        for (at, key) in keys.iter().enumerate() {
            for record in
                [ledger, &banned.ledger].iter().filter_map(|ledger| ledger.save(*key, banned.now.time))
            {
                seeds.push([&[scene as u8, at as u8], &record.bytes[..record.bytes.len() - 4]].concat());
            }
        }
    }
    seeds
}

fn run(input: &[u8]) -> bool {
    let [scene, at, content @ ..] = input else { return false };
    let scene = usize::from(*scene) % SCENES.len();
    let (stored, keys) = &STORED[scene];
    let (key, record) = (keys[usize::from(*at) % keys.len()], rig::record(content));
    if Ledger::default().load(key, Some(&record)).is_err() {
        return false;
    }
    let mut ledger = stored.clone();
    ledger.load(key, Some(&record)).unwrap();

    let mut degraded = ledger.clone();
    degraded.enter_degraded(1);
    let degraded = play(SCENES[scene], degraded, &[200]);
    let mut rig = play(SCENES[scene], ledger.clone(), &[200]);
    rig.ledger.merge_degraded(&degraded.ledger, rig.now.time);
    rig.wind_up();

    ledger.resume(rig.now.time);
    let mut rig = play(SCENES[scene], ledger, &[200, 0, 429, 418]);
    for seconds in [3, 100] {
        rig.pass(Duration::from_secs(seconds).into());
    }
    rig.wind_up();
    true
}
