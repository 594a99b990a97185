//! An engine and its ledger, for taking what was parsed through the code that relies on it.

use std::sync::{Arc, LazyLock, OnceLock};

use http::{HeaderMap, HeaderName, HeaderValue};
use tidegate_core::scheduler::{Ending, Engine, Grant};
use tidegate_core::{
    Call, Config, Defaults, Error, Health, Ledger, Now, Outcome, QuirkState, Quote, Reply, Span, Time,
    UnixTime, Venue,
};

use super::{SECRET, text};

pub(super) const WALL: UnixTime = UnixTime(1_800_000_000_000_000);

/// An API with the pools that no built-in venue has.
const GENERIC: &str = r#"
name = "generic"
pools.calls = { limit = 10, period = "1s", adaptive = { min = 1, max = 20 }, generic_headers = true }
pools.earned = { shape = "quota", limit = 1000, remaining_header = "x-left" }
routes."POST /info" = { cost = { calls = 1, earned = 1 }, on_success.earned = "1 + count(body) / 20" }
"#;

pub(super) fn config(text: &str) -> Result<Config, Error> {
    Config::parse("fuzz.toml", text.as_bytes(), &|_| Err(std::io::ErrorKind::NotFound.into()))
}

/// A built-in venue or `generic`, read once.
pub(super) fn venue(name: &[u8]) -> Option<Arc<Venue>> {
    type Venues = Vec<(String, OnceLock<Arc<Venue>>)>;
    static CONFIG: LazyLock<Config> = LazyLock::new(|| config(GENERIC).unwrap());
    static VENUES: LazyLock<Venues> =
        LazyLock::new(|| CONFIG.venue_names().into_iter().map(|name| (name, OnceLock::new())).collect());
    let (name, venue) = VENUES.iter().find(|(known, _)| known.as_bytes() == name)?;
    Some(Arc::clone(venue.get_or_init(|| Arc::new(CONFIG.venue(name).unwrap()))))
}

/// A stored record with this content, and a valid checksum.
pub(super) fn record(content: &[u8]) -> Vec<u8> {
    [content, &(xxhash_rust::xxh3::xxh3_64(content) as u32).to_le_bytes()].concat()
}

/// From `METHOD TARGET BODY`.
pub(super) fn call(line: &[u8]) -> Call {
    let mut parts = line.splitn(3, |byte| *byte == b' ');
    let [method, target, body] = std::array::from_fn(|_| parts.next().unwrap_or_default());
    Call::new(text(method), text(target)).body(body).api_key(SECRET).signed()
}

/// From `name:value`, with tabs between.
pub(super) fn headers(line: &[u8]) -> HeaderMap {
    let header = |pair: &[u8]| {
        let (name, value) = pair.split_at(pair.iter().position(|byte| *byte == b':')?);
        Some((HeaderName::from_bytes(name).ok()?, HeaderValue::from_bytes(&value[1..]).ok()?))
    };
    line.split(|byte| *byte == b'\t').filter_map(header).collect()
}

pub(super) struct Rig {
    venue: Arc<Venue>,
    engine: Engine<()>,
    orders: QuirkState,
    tickets: u64,
    pub(super) ledger: Ledger,
    pub(super) now: Now,
}

impl Rig {
    pub(super) fn new(venue: &Arc<Venue>) -> Rig {
        Rig {
            venue: Arc::clone(venue),
            engine: Engine::new(1, 100),
            orders: QuirkState::default(),
            tickets: 0,
            ledger: Ledger::default(),
            now: Now { time: Time(1_000_000_000), wall: WALL },
        }
    }

    pub(super) fn quote(&self, call: &Call) -> Option<Arc<Quote>> {
        let mut quote = self.venue.quote(call, &Defaults::default()).ok()?;
        quote.tag("request".to_owned(), call);
        self.orders.reprice(&mut quote, self.now.time);
        Some(Arc::new(quote))
    }

    /// Asks for a permit. Each call that is admitted gets `reply`, or is lost if there is none.
    pub(super) fn send(&mut self, call: &Call, reply: Option<&Reply<'_>>) -> Option<Outcome> {
        let quote = self.quote(call)?;
        let _ = self.engine.estimate(&quote, &mut self.ledger, self.now.time);
        self.tickets += 1;
        self.engine.submit(self.tickets, quote, self.now.time, ());
        let mut outcome = None;
        for grant in self.pass(Span(0)) {
            let ending = reply.map_or(Ending::MaybeSent(Health::Down), |reply| {
                let (read, parsed) = grant.quote().read(reply, self.now.wall);
                self.orders.learn(grant.quote(), &parsed, self.now);
                outcome = Some(read);
                Ending::Replied(parsed)
            });
            self.engine.end(grant.ended(ending, self.now.time));
        }
        self.pass(Span(20_000));
        outcome
    }

    /// Advances the clock, runs the scheduler, and returns the permits that it grants.
    pub(super) fn pass(&mut self, span: Span) -> Vec<Grant> {
        self.now = Now { time: self.now.time + span, wall: self.now.wall + span };
        let wake = self.engine.step(&mut self.ledger, self.now);
        assert!(wake.is_none_or(|wake| wake > self.now.time), "the engine would spin");
        let mut grants = Vec::new();
        self.engine.commit(|(), decision| grants.extend(decision.map_err(|error| error.to_string())));
        grants
    }

    /// Checks that whatever has happened can be stored and loaded again. Returns what a person would be shown.
    pub(super) fn wind_up(&mut self) -> String {
        let (now, mut copy) = (self.now.time, Ledger::default());
        for key in self.ledger.keys() {
            let record = self.ledger.save(key, now).unwrap();
            copy.load(key, Some(&record.bytes)).unwrap();
            assert_eq!(copy.save(key, now).unwrap().bytes, record.bytes);
        }
        let notices: Vec<_> = self.engine.notices().collect();
        serde_json::to_string(&(self.ledger.snapshot("ledger", Some(&self.venue), self.now), notices))
            .unwrap()
    }
}
