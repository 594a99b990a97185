//! Tests of the feed's state machine in virtual time, against sources that work or fail as each test says.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use self::Health::{Down, Quiet, Silent, Working};
use super::*;

const TICK: Span = Span::millis(10);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Health {
    Working,
    /// It answers heartbeats, but has no data.
    Quiet,
    Silent,
    Down,
}

struct World {
    supervisor: FeedSupervisor,
    now: Time,
    health: [Health; 2],
    open: Vec<ConnectionId>,
    dials: Vec<(SourceRole, Time)>,
    heartbeats: usize,
    events: Vec<(FeedEvent, Time)>,
}

impl World {
    fn new(sources: usize, stale_after: Option<Span>, seed: u64) -> World {
        let backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(30));
        let rules = FeedRules { silence: Span::secs(3), stale_after, return_after: Span::secs(10), backoff };
        let heartbeats = (Span::secs(20), (sources == 2).then_some(Span::secs(20)));
        let (now, open, dials, heartbeats_sent, events) = Default::default();
        let supervisor = FeedSupervisor::new(rules, heartbeats, seed, now);
        World {
            supervisor,
            now,
            health: [Health::Working; 2],
            open,
            dials,
            heartbeats: heartbeats_sent,
            events,
        }
    }

    fn run(&mut self, health: [Health; 2], seconds: i64) {
        self.health = health;
        let end = self.now + Span::secs(seconds);
        while self.now < end {
            self.now = self.now + TICK;
            for id in self.open.clone() {
                match health[id.source as usize] {
                    Health::Working => self.supervisor.message(id, id.serial.to_string(), self.now),
                    Health::Down => {
                        self.supervisor.lost(id, GapCause::Closed, String::new(), Span::ZERO, self.now)
                    }
                    Health::Quiet | Health::Silent => {}
                }
            }
            self.supervisor.poll(self.now);
            while let Some(action) = self.supervisor.next_action() {
                self.carry_out(action);
            }
        }
    }

    fn carry_out(&mut self, action: FeedAction) {
        match action {
            FeedAction::Dial(id) => {
                self.dials.push((id.source, self.now));
                self.open.push(id);
                if self.health[id.source as usize] != Health::Down {
                    self.supervisor.opened(id, self.now);
                    self.supervisor.restored(id, self.now);
                }
            }
            FeedAction::Close(id) => self.open.retain(|open| *open != id),
            FeedAction::Heartbeat(id) => {
                self.heartbeats += 1;
                if matches!(self.health[id.source as usize], Health::Working | Health::Quiet) {
                    self.supervisor.received(id, self.now);
                }
            }
            FeedAction::Emit(event) => self.events.push((event, self.now)),
        }
    }

    /// Each `Gap` and `Live` event as text, with the whole second in which it came.
    fn timeline(&self) -> Vec<String> {
        let describe = |(event, at): &(FeedEvent, Time)| match event {
            FeedEvent::Gap { source, cause } => Some(format!("{} {source} {cause}", at.0 / 1_000_000)),
            FeedEvent::Live { source, .. } => Some(format!("{} {source} live", at.0 / 1_000_000)),
            _ => None,
        };
        self.events.iter().filter_map(describe).collect()
    }

    fn dials_to(&self, source: SourceRole) -> Vec<Time> {
        self.dials.iter().filter(|(to, _)| *to == source).map(|(_, at)| *at).collect()
    }
}

#[test]
fn a_healthy_primary_is_dialled_once_and_sent_the_venues_heartbeat() {
    let mut world = World::new(2, None, 1);
    world.run([Working, Working], 65);
    assert_eq!((world.dials.len(), world.heartbeats), (1, 3));
    assert_eq!(world.timeline(), ["0 primary live"]);
}

#[test]
fn a_quiet_stream_that_answers_heartbeats_is_live_unless_data_is_demanded() {
    let mut lenient = World::new(2, None, 1);
    let mut strict = World::new(2, Some(Span::secs(5)), 1);
    for world in [&mut lenient, &mut strict] {
        world.run([Working, Working], 1);
        world.run([Quiet, Working], 60);
    }
    assert_eq!(lenient.timeline(), ["0 primary live"]);
    assert_eq!(strict.timeline(), ["0 primary live", "6 primary stale", "6 secondary live"]);
}

#[test]
fn a_silent_primary_gives_way_at_the_timeout_and_returns_after_its_trial() {
    let mut world = World::new(2, None, 1);
    world.run([Working, Working], 1);
    world.run([Silent, Working], 4);
    world.run([Working, Working], 30);
    let timeline = [
        "0 primary live",
        "4 primary silent",
        "4 secondary live",
        "14 secondary returning",
        "14 primary live",
    ];
    assert_eq!(world.timeline(), timeline);
    let first_gap = world.events.iter().find_map(|(event, _)| match event {
        FeedEvent::Live { gap, .. } => *gap,
        _ => None,
    });
    assert_eq!(first_gap, Some(Duration::from_millis(3_010)));
    assert_eq!(world.open.iter().map(|id| id.source).collect::<Vec<_>>(), [Primary]);
}

#[test]
fn a_primary_that_never_lasts_its_trial_never_takes_over() {
    let mut world = World::new(2, None, 1);
    for _ in 0..20 {
        world.run([Working, Working], 8);
        world.run([Down, Working], 1);
    }
    assert_eq!(world.timeline(), ["0 primary live", "8 primary closed", "8 secondary live"]);
}

#[test]
fn each_relapse_doubles_the_trial() {
    let mut world = World::new(2, None, 1);
    world.run([Working, Working], 1);
    let mut trials = Vec::new();
    for _ in 0..4 {
        world.run([Down, Working], 1);
        while world.supervisor.live != Some(Primary) {
            world.run([Working, Working], 1);
        }
        let [.., trial, returned] = world.dials_to(Primary)[..] else { panic!("it was never tried") };
        trials.push((returned - trial).duration().as_secs());
    }
    assert_eq!(trials, [10, 20, 40, 80]);
}

#[test]
fn a_primary_on_trial_takes_over_at_once_when_the_secondary_fails() {
    let mut world = World::new(2, None, 1);
    world.run([Down, Working], 1);
    world.run([Working, Working], 4);
    world.run([Working, Down], 1);
    assert_eq!(world.timeline(), ["0 secondary live", "5 secondary closed", "5 primary live"]);
}

#[test]
fn gaps_between_dials_grow_to_a_cap_and_differ_between_feeds() {
    let gaps_with = |seed| {
        let mut world = World::new(1, None, seed);
        world.run([Down, Down], 200);
        world.dials_to(Primary).windows(2).map(|pair| (pair[1] - pair[0]).as_millis()).collect::<Vec<_>>()
    };
    for (failures, gap) in gaps_with(1).into_iter().enumerate() {
        let full = (500 << failures).min(30_000);
        assert!((full / 2..=full + 20).contains(&gap), "gap {failures} is {gap} ms");
    }
    let third_gaps: std::collections::HashSet<_> = (0..20).map(|seed| gaps_with(seed)[2]).collect();
    assert!(third_gaps.len() >= 15, "{third_gaps:?}");
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(7), ..Config::default() })]

    #[test]
    fn messages_come_only_while_live_and_from_one_connection_and_a_calm_ends_on_the_primary(
        periods in prop::collection::vec((0..4usize, 0..4usize, 1..15i64), 1..12),
        demands_data: bool,
    ) {
        let mut world = World::new(2, demands_data.then_some(Span::secs(5)), 1);
        let healths = [Working, Quiet, Silent, Down];
        for (primary, secondary, seconds) in periods {
            world.run([healths[primary], healths[secondary]], seconds);
        }
        world.run([Working, Working], 400);
        let (mut live, mut expected, mut connection) = (None, Primary, None);
        for (event, _) in &world.events {
            match event {
                FeedEvent::Switch { from, to } => {
                    prop_assert_eq!((live, *from), (None, expected));
                    expected = *to;
                }
                FeedEvent::Live { source, .. } => prop_assert_eq!((live.replace(*source), *source), (None, expected)),
                FeedEvent::Gap { source, .. } => {
                    prop_assert_eq!(live.take(), Some(*source));
                    connection = None;
                }
                FeedEvent::Message { source, text } => {
                    prop_assert_eq!((live, *connection.get_or_insert(text)), (Some(*source), text));
                }
                _ => {}
            }
        }
        prop_assert_eq!((live, world.open.len()), (Some(Primary), 1));
    }
}
