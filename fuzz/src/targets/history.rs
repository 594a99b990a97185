//! Fuzzes the history's stored records. The input is a record's content, which is read as each kind of record. A valid
//! checksum is added here, so that the content reaches the decoder and the rules.

use std::time::Duration;

use tidegate_core::history::{Archive, Delivery, EventLog, Source, Stored, UsageHour, UsageSamples, Venues};
use tidegate_core::{Problem, ProblemKind, Reply, Span, UnixTime};

use super::Target;
use super::rig::{self, Rig};

pub(super) const TARGET: Target = Target { name: "history", run, seeds };

const NOW: UnixTime = UnixTime(1_800_000_000_000_000);
const HOUR: i64 = 500_000;

fn seeds() -> Vec<Vec<u8>> {
    let mut rig = Rig::new(&rig::venue(b"binance").unwrap());
    let headers = rig::headers(b"");
    for status in [200, 451, 451, 418] {
        rig.send(&rig::call(b"GET /api/v3/depth"), Some(&Reply::new(status, &headers, "{}")));
    }
    let (snapshot, mut samples) = (rig.ledger.snapshot("binance", None, rig.now), UsageSamples::default());
    samples.add(&rig.ledger, &snapshot, rig.now);
    let (mut log, mut venues) = (EventLog::default(), Venues::default());
    log.observe(&Source::Ledger(snapshot.name), &snapshot.problems, NOW);
    log.claim(1, NOW).unwrap();
    venues.add("binance", HOUR);
    let archive = Archive(log.events().cloned().collect());
    let records = [log.save(), archive.save(), venues.save(), samples.0.pop_first().unwrap().1.save()];
    records.map(|record| record[..record.len() - 4].to_vec()).into()
}

fn run(content: &[u8]) -> bool {
    let record = rig::record(content);
    let Ok(mut log) = EventLog::load(Some(&record)) else { return false };
    let mut archive = Archive::load(Some(&record)).unwrap();

    log.adopt(&log.clone());
    for minutes in [0, 1, 120] {
        let now = NOW + Span::from(Duration::from_secs(60 * minutes));
        log.observe(&Source::Journal, &[Problem::new(ProblemKind::Orphan, "order", "text")], now);
        log.expire(now);
        if let Some(alert) = log.claim(1, now) {
            log.finish(1, &alert, if minutes == 0 { Delivery::Failed(None) } else { Delivery::Done }, now);
        }
        for event in log.retire(now) {
            archive.add(event);
        }
    }
    for event in log.events().chain(&archive.0) {
        assert!(event.json()["kind"].is_string() && Archive::key_of(event).starts_with("events/"));
    }
    assert_eq!(EventLog::load(Some(&log.save())).unwrap().events().count(), log.events().count());

    let (mut venues, mut usage) =
        (Venues::load(Some(&record)).unwrap(), UsageHour::load(Some(&record)).unwrap());
    venues.add("binance", HOUR);
    usage.merge(&usage.clone());
    for mut history in venues.histories(Duration::from_secs(86_400).into(), 24, NOW).take(2) {
        history.add(HOUR, usage.clone());
        serde_json::to_string(&history).unwrap();
    }
    true
}
