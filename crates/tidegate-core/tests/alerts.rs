//! Which alerts a receiver gets, and when.
#![allow(clippy::unwrap_used)]

use std::time::Duration;

use tidegate_core::history::{Alert, AlertState, Delivery, EventLog, Source};
use tidegate_core::{Ledger, Problem, ProblemKind, Span, UnixTime};

const RECEIVER: u64 = 7;

#[derive(Clone)]
struct Rig {
    log: EventLog,
    now: UnixTime,
    problems: Vec<Problem>,
}

fn problem(kind: ProblemKind, subject: impl ToString) -> Problem {
    Problem::new(kind, subject.to_string(), "text")
}

impl Rig {
    fn new(problems: impl IntoIterator<Item = Problem>) -> Rig {
        Rig {
            log: EventLog::default(),
            now: UnixTime(1_800_000_000_000_000),
            problems: problems.into_iter().collect(),
        }
    }

    /// Lets a second pass, and claims the alert that is due then.
    fn claim(&mut self) -> Option<Alert> {
        self.now = self.now + Span::from(Duration::from_secs(1));
        self.log.observe(&Source::Journal, &self.problems, self.now);
        self.log.retire(self.now);
        self.log.claim(RECEIVER, self.now)
    }

    /// The alerts of the next seconds, each with its second.
    fn run_with(&mut self, seconds: u32, delivery: Delivery) -> Vec<(u32, Alert)> {
        let send = |second| {
            let alert = self.claim()?;
            self.log.finish(RECEIVER, &alert, delivery, self.now);
            Some((second, alert))
        };
        (0..seconds).filter_map(send).collect()
    }

    fn run(&mut self, seconds: u32) -> Vec<(ProblemKind, AlertState)> {
        self.run_with(seconds, Delivery::Done)
            .iter()
            .map(|(_, alert)| (alert.event.kind, alert.state))
            .collect()
    }
}

#[test]
fn an_incident_that_comes_and_goes_has_one_alert_at_its_start_and_one_at_its_end() {
    let (outage, mut alerts) = (problem(ProblemKind::Outage, ""), Vec::new());
    let mut rig = Rig::new([]);
    for _ in 0..50 {
        rig.problems = vec![outage.clone()];
        alerts.extend(rig.run(3));
        rig.problems.clear();
        alerts.extend(rig.run(5));
    }
    alerts.extend(rig.run(7_200));
    assert_eq!(
        alerts,
        [(ProblemKind::Outage, AlertState::Started), (ProblemKind::Outage, AlertState::Ended)]
    );
    assert_eq!(rig.log.events().count(), 0, "it has gone to the archive");
}

#[test]
fn an_alert_whose_sender_has_died_is_sent_by_another_after_twenty_seconds() {
    let mut rig = Rig::new([problem(ProblemKind::Banned, "")]);
    assert!(rig.claim().is_some());
    assert!(rig.log.claim(RECEIVER + 1, rig.now).is_some(), "each receiver gets its own");
    assert_eq!(Vec::from_iter(rig.run_with(60, Delivery::Done).iter().map(|(second, _)| *second)), [19]);
}

#[test]
fn a_receiver_that_fails_is_tried_at_growing_gaps_and_then_hears_only_of_the_end() {
    let mut rig = Rig::new([problem(ProblemKind::Banned, "")]);
    let seconds = |tries: Vec<(u32, Alert)>| Vec::from_iter(tries.iter().map(|(second, _)| *second));
    assert_eq!(
        seconds(rig.clone().run_with(100, Delivery::Failed(Some(Duration::from_secs(45).into())))),
        [0, 45, 90]
    );
    assert_eq!(
        seconds(rig.run_with(1_200, Delivery::Failed(None))),
        [0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 811, 1_111]
    );
    rig.problems.clear();
    assert_eq!(rig.run(600), [(ProblemKind::Banned, AlertState::Ended)]);
}

#[test]
fn a_stream_of_warnings_is_rate_limited_and_does_not_delay_a_ban() {
    let (mut rig, mut count) = (Rig::new([]), 0);
    for number in 0..360 {
        rig.problems = vec![problem(ProblemKind::Paused, number)];
        count += rig.run(10).len();
    }
    assert!((100..=126).contains(&count), "{count} alerts in an hour");
    rig.problems.push(problem(ProblemKind::Banned, ""));
    assert_eq!(rig.run(1), [(ProblemKind::Banned, AlertState::Started)]);
}

#[test]
fn many_orders_in_doubt_are_one_alert_and_the_newest_is_never_left_out() {
    let mut rig = Rig::new((0..500).map(|number| problem(ProblemKind::OrderInDoubt, number)));
    let others =
        |alerts: Vec<(u32, Alert)>| Vec::from_iter(alerts.iter().map(|(_, alert)| alert.others.len()));
    assert_eq!(others(rig.run_with(60, Delivery::Done)), [29]);
    rig.problems.push(problem(ProblemKind::OrderInDoubt, "newest"));
    assert_eq!(others(rig.run_with(60, Delivery::Done)), [0]);
}

#[test]
fn a_doubt_that_turns_out_to_be_an_orphan_is_not_announced_as_over() {
    let mut rig = Rig::new([problem(ProblemKind::OrderInDoubt, "a")]);
    rig.run(5);
    rig.problems = vec![problem(ProblemKind::Orphan, "a")];
    assert_eq!(rig.run(60), [(ProblemKind::Orphan, AlertState::Started)]);
}

#[test]
fn a_fault_of_the_set_up_is_announced_once_however_often_its_bot_is_restarted() {
    let (mut rig, mut alerts) = (Rig::new([]), Vec::new());
    for _ in 0..5 {
        rig.problems = vec![problem(ProblemKind::Unprotected, "")];
        alerts.extend(rig.run(60));
        rig.problems.clear();
        alerts.extend(rig.run(3_540));
    }
    assert_eq!(alerts, [(ProblemKind::Unprotected, AlertState::Started)]);
}

#[test]
fn a_log_that_is_carried_to_a_fallback_and_back_repeats_no_alert() {
    let mut store = Rig::new([problem(ProblemKind::Banned, "")]);
    store.run(5);
    let mut fallback = Rig { log: EventLog::default(), ..store.clone() };
    fallback.log.adopt(&store.log);
    fallback.problems.push(problem(ProblemKind::StoreFailing, ""));
    assert_eq!(fallback.run(60), [(ProblemKind::StoreFailing, AlertState::Started)]);
    store.log.adopt(&fallback.log);
    store.now = fallback.now;
    assert_eq!(store.run(60), [(ProblemKind::StoreFailing, AlertState::Ended)]);
}

#[test]
fn a_wall_clock_that_is_turned_back_silences_no_alert() {
    let mut rig = Rig::new([problem(ProblemKind::Outage, "")]);
    rig.run(5);
    rig.now = rig.now - Span::from(Duration::from_secs(1_800));
    rig.problems.push(problem(ProblemKind::Banned, ""));
    assert_eq!(rig.run(5), [(ProblemKind::Banned, AlertState::Started)]);
}

#[test]
fn the_log_says_when_a_waiting_alert_has_its_turn_and_when_a_ban_runs_out() {
    let ban = problem(ProblemKind::Banned, "").lasting(Duration::from_secs(7));
    let mut rig = Rig::new([ban, problem(ProblemKind::Outage, "")]);
    let next_in = |rig: &Rig| rig.log.next_alert_in(RECEIVER, rig.now).map(Span::duration);
    assert_eq!(next_in(&rig), None);
    for seconds in [1, 6] {
        assert_eq!(rig.run(1).len(), 1);
        assert_eq!(next_in(&rig), Some(Duration::from_secs(seconds)));
    }
}

#[test]
fn an_alert_on_its_way_when_the_store_returns_is_not_sent_again() {
    let mut in_fallback = Rig::new([problem(ProblemKind::Banned, "")]);
    let mut in_store = in_fallback.clone();
    let alert = in_fallback.claim().unwrap();
    in_store.log.adopt(&in_fallback.log);
    assert_eq!(in_store.run(5), []);
    in_fallback.log.finish(RECEIVER, &alert, Delivery::Done, in_store.now);
    in_store.log.adopt(&in_fallback.log);
    assert_eq!(in_store.run(60), []);
}

#[test]
fn a_ban_that_the_store_has_lost_ends_at_its_time_and_no_sooner() {
    let mut rig = Rig::new([problem(ProblemKind::Banned, "").at("acme").lasting(Duration::from_secs(20))]);
    assert_eq!(rig.run(1), [(ProblemKind::Banned, AlertState::Started)]);
    let ended_after = (1..60).find(|_| {
        rig.problems = rig.log.lost_bans("acme", &Ledger::default(), rig.now);
        !rig.run(1).is_empty()
    });
    assert_eq!(ended_after, Some(21));
}

#[test]
fn a_log_that_cannot_be_archived_stops_growing_and_keeps_its_rare_events() {
    let Rig { mut log, mut now, .. } = Rig::new([]);
    for number in 0..230 {
        let kind = if number == 0 { ProblemKind::Banned } else { ProblemKind::OrderInDoubt };
        now = now + Span::from(Duration::from_secs(60));
        log.observe(&Source::Journal, &[problem(kind, number)], now);
        log.trim(now);
    }
    let kinds: Vec<_> = log.events().map(|event| event.kind).collect();
    assert_eq!((kinds.len(), kinds[0]), (201, ProblemKind::Banned));
}
