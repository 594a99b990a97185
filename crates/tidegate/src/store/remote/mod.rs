//! A limiter's way to a ledger across a network. Nothing here waits.
//!
//! A step is decided on the records as last seen and offered to the store, which takes it only if they have not
//! changed. Until the answer comes the engine stands still, but for cancels, which go ahead on credit.
//! If no answer comes, the step is decided again on a private copy. It may have been written all the same: then its
//! endings are counted twice, which errs on the safe side, and the holds that it made are replaced by the copy's.

mod line;
mod view;

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use tidegate_core::scheduler::{Checkpoint, Engine, Event, Grant, UnwrittenHold, UrgentCall};
use tidegate_core::{Error, Key, Ledger, Now, Span, Time};

use self::line::{Errand, Line};
use self::view::View;
use super::backend::{self, Courier, Offer, Rows, Seen, sorted};
use super::handle::{Degraded, RETRY_EVERY};
use super::warn_of_damaged_record;
use crate::runtime::clock::{Clock, Origin};

/// How often an idle process reads its ledger, to know the bans, the use and its peers should the store fail.
const WATCH_EVERY: Span = Span(1_000_000);
const AT_ONCE: Time = Time(i64::MIN);

#[derive(Debug)]
pub(crate) struct Remote {
    line: Line,
    store_name: String,
    /// The line has timeouts of its own, but none for looking up a name or for trying several hosts.
    longest_trip: Duration,
    /// Whether a call that serves an exit has come since the last offer.
    is_hurried: bool,
    /// That of the store's clock. It is only a guess until the store has answered.
    origin: Origin,
    has_joined: bool,
    has_warned_of_damage: bool,
    view: View,
    trip: Option<Trip>,
    /// How long the last two trips took.
    round_trips: [Duration; 2],
    step_at: Time,
    read_at: Time,
    /// The records that somebody is waiting to see, and those of the last step.
    asked: Vec<Key>,
    recent: Vec<Key>,
    credits: Vec<UnwrittenHold>,
    apart: Option<Degraded>,
    /// Whether the store answered the last errand.
    is_in_reach: bool,
    /// What the store had before it lost something, until that has been put back.
    remembered: Option<Ledger>,
}

/// An errand that is out.
#[derive(Debug)]
struct Trip {
    since: Instant,
    /// Whether the engine stands still for it.
    is_awaited: bool,
    /// Whether an exit may depend on it.
    is_hurried: bool,
    step: Option<Step>,
}

impl Trip {
    /// A hurried trip gets half of the store's timeout.
    fn patience(&self, longest_trip: Duration) -> Duration {
        if self.is_hurried { longest_trip / 4 } else { longest_trip }
    }
}

#[derive(Debug)]
struct Step {
    offer: Arc<Offer>,
    checkpoint: Checkpoint,
    wake_at: Option<Time>,
    /// Those whose holds are in the offer.
    credits: Vec<UnwrittenHold>,
}

impl Remote {
    pub(super) fn new(
        courier: Box<dyn Courier>,
        timeout: Duration,
        origin: Origin,
        store_name: &str,
        (rows, ledger): (Rows, Ledger),
        apart: Option<Degraded>,
    ) -> Result<Remote, Error> {
        Ok(Remote {
            line: Line::start(courier)?,
            store_name: store_name.to_owned(),
            longest_trip: timeout * 2,
            is_hurried: false,
            origin,
            has_joined: apart.is_none(),
            has_warned_of_damage: false,
            view: View::new(rows, ledger),
            trip: None,
            round_trips: Default::default(),
            step_at: Time::NEVER,
            read_at: AT_ONCE,
            asked: Vec::new(),
            recent: Vec::new(),
            credits: Vec::new(),
            is_in_reach: apart.is_none(),
            apart,
            remembered: None,
        })
    }

    /// Whether the engine must be told of nothing but new calls.
    pub(crate) fn is_waiting(&self) -> bool {
        self.trip.as_ref().is_some_and(|trip| trip.is_awaited)
    }

    pub(crate) fn round_trip(&self) -> Duration {
        self.round_trips[0].min(self.round_trips[1])
    }

    /// The engine has been told of something.
    pub(crate) fn stir(&mut self) {
        self.step_at = AT_ONCE;
    }

    /// An exit may depend on the store's next decision, so the store is given up on sooner.
    pub(crate) fn hurry(&mut self) {
        self.is_hurried = true;
        self.trip.iter_mut().for_each(|trip| trip.is_hurried = true);
    }

    /// Keeps the limiter's clock in step with the store's.
    ///
    /// The first answer may show that they were far apart. That gap is returned, for the caller to close.
    pub(crate) fn follow_clock(&mut self, clock: &Clock) -> Option<Span> {
        let gap = self.is_in_reach.then(|| clock.gap_to(self.origin.get()))?;
        if std::mem::replace(&mut self.has_joined, true) {
            clock.shift(gap);
            return None;
        }
        self.apart.iter_mut().for_each(|apart| apart.copy.shift(gap, clock.time()));
        self.read_at = self.read_at + gap;
        self.stir();
        Some(gap)
    }

    /// Has these records read again.
    pub(crate) fn ask(&mut self, keys: Vec<Key>) {
        self.asked.extend(keys);
    }

    /// The ledger in use, with these records as last seen.
    pub(super) fn ledger(&mut self, keys: &[Key]) -> &mut Ledger {
        self.apart.as_mut().map_or_else(|| self.view.draft(keys), |apart| &mut apart.copy)
    }

    pub(super) fn apart(&mut self) -> Option<&mut Degraded> {
        self.apart.as_mut()
    }

    /// When to look again, if no answer comes first.
    pub(crate) fn wake_at(&self, clock: &Clock) -> Option<Time> {
        let at = match &self.trip {
            Some(trip) if trip.is_awaited => {
                clock.time() + trip.patience(self.longest_trip).saturating_sub(trip.since.elapsed()).into()
            }
            None if clock.is_real() || self.apart.is_some() => self.step_at.min(self.read_at),
            _ => self.step_at,
        };
        (at < Time::NEVER).then_some(at)
    }

    /// Takes in the store's answer, if it has come. Returns whether the engine's decisions stand.
    pub(crate) fn land<T>(&mut self, engine: &mut Engine<T>, now: Time) -> bool {
        let Some(trip) = &mut self.trip else { return false };
        let (took, was_awaited, answer) = (trip.since.elapsed(), trip.is_awaited, self.line.answer());
        let (patience, was_hurried) = (trip.patience(self.longest_trip), trip.is_hurried);
        if answer.is_none() && !(was_awaited && took >= patience) {
            return false;
        }
        trip.is_awaited = false;
        let step = trip.step.take();
        self.trip.take_if(|_| answer.is_some());
        let was_taken = matches!(answer, Some(Ok(None)));
        let failure = match answer {
            Some(answer) => {
                let taken_in = answer.and_then(|seen| seen.map_or(Ok(()), |seen| self.take_in(seen, now)));
                taken_in.err().map(|error| error.to_string())
            }
            None => Some(format!("{} gave no answer in {patience:?}", self.store_name)),
        };
        self.is_in_reach = failure.is_none();
        self.read_at = now + if self.is_in_reach { WATCH_EVERY } else { RETRY_EVERY };
        match failure {
            None => {
                self.round_trips = [self.round_trips[1], took];
                self.apart.take_if(|apart| !apart.is_used);
            }
            Some(_) if self.apart.is_some() => {}
            Some(cause) => {
                let known = self.remembered.clone().unwrap_or_else(|| self.view.whole());
                self.apart = Some(Degraded::begin(known, engine.owner(), &self.store_name, &cause));
            }
        }
        match step {
            Some(step) if was_taken => {
                self.view.take_written(&step.offer.records, now);
                self.step_at = self.step_at.min(step.wake_at.unwrap_or(Time::NEVER));
                self.remembered = None;
                self.recent.clone_from(&step.offer.keys);
                Degraded::end(&mut self.apart);
            }
            Some(step) => {
                engine.rewind(step.checkpoint);
                self.credits.extend(step.credits);
                self.is_hurried |= was_hurried;
                self.stir();
                return false;
            }
            // There is something to write back before anyone is told that the store is up to date.
            None if !was_awaited || self.apart.is_some() || self.remembered.is_some() => return false,
            None => {}
        }
        self.asked.clear();
        true
    }

    fn take_in(&mut self, seen: Seen, now: Time) -> Result<(), Error> {
        if seen.has_lost && self.remembered.is_none() {
            self.remembered = Some(self.view.whole()).filter(|known| known.matters(now));
            if self.remembered.is_some() {
                tracing::warn!(
                    "{} has lost budgets; this process is putting back what it knew",
                    self.store_name
                );
            }
        }
        if self.view.take_in(seen)? && !std::mem::replace(&mut self.has_warned_of_damage, true) {
            warn_of_damaged_record(&self.store_name);
        }
        Ok(())
    }

    /// Does what is due. Returns whether the engine's decisions stand, and otherwise `waker` is woken later.
    pub(crate) fn proceed<T>(&mut self, engine: &mut Engine<T>, clock: &Clock, waker: &Waker) -> bool {
        if self.is_waiting() {
            return false;
        }
        let now = clock.now();
        if !engine.has_work() {
            self.step_at = Time::NEVER;
        }
        let must_step = self.step_at <= now.time || !self.credits.is_empty();
        let is_watch_due = self.read_at <= now.time && (clock.is_real() || !self.is_in_reach);
        if !self.is_in_reach {
            if is_watch_due && self.trip.is_none() {
                // A test's clock does not move while the store is asked, so nothing is lost by waiting.
                self.read(!clock.is_real(), waker);
            }
            let must_step = must_step && !self.is_waiting();
            if let Some(apart) = self.apart.as_mut().filter(|_| must_step) {
                self.credits.drain(..).for_each(|credit| credit.apply(&mut apart.copy, now.time));
                self.step_at = apart.step(engine, now);
            }
            self.asked.clear();
        } else if must_step || self.apart.is_some() || self.remembered.is_some() {
            self.offer(engine, now, waker);
        } else if is_watch_due || !self.asked.is_empty() {
            self.read(true, waker);
        }
        !self.is_waiting()
    }

    fn read(&mut self, is_awaited: bool, waker: &Waker) {
        self.line.send(Errand::Read(sorted(self.asked.iter().chain(&self.recent).copied())), waker);
        let is_hurried = std::mem::take(&mut self.is_hurried);
        self.trip = Some(Trip { since: Instant::now(), is_awaited, is_hurried, step: None });
    }

    fn offer<T>(&mut self, engine: &mut Engine<T>, now: Now, waker: &Waker) {
        let (credits, checkpoint) = (std::mem::take(&mut self.credits), engine.checkpoint());
        let copy = self.apart.as_ref().map(|apart| &apart.copy);
        let keys = engine
            .keys()
            .chain(self.asked.iter().copied())
            .chain(credits.iter().flat_map(UnwrittenHold::keys));
        let keys = keys.chain(self.remembered.iter().flat_map(Ledger::keys));
        let keys = sorted(keys.chain(copy.into_iter().flat_map(Ledger::degraded_keys)));
        let expected = self.view.rows(&keys);

        let ledger = self.view.draft(&keys);
        self.remembered.iter().for_each(|known| ledger.recover(known, engine.owner(), now.time));
        copy.into_iter().for_each(|copy| ledger.absorb(copy, now.time));
        credits.iter().for_each(|credit| credit.apply(ledger, now.time));
        let wake_at = engine.step(ledger, now);
        self.step_at = Time::NEVER;

        let records = backend::changed(ledger, &keys, &expected, now.time);
        let offer = Arc::new(Offer { keys, expected, records, now: now.time });
        self.line.send(Errand::Swap(Arc::clone(&offer)), waker);
        let step = Some(Step { offer, checkpoint, wake_at, credits });
        let is_hurried = std::mem::take(&mut self.is_hurried);
        self.trip = Some(Trip { since: Instant::now(), is_awaited: true, is_hurried, step });
    }

    /// Decides a cancel without waiting for the answer that is due: from the records as last seen, the step that is
    /// being written, and the calls that have `ended` since. `None` if it would have to wait anyway.
    pub(crate) fn decide_locally<'a, T>(
        &mut self,
        engine: &mut Engine<T>,
        cancel: &UrgentCall,
        ended: impl Iterator<Item = &'a Event>,
        now: Now,
    ) -> Option<Result<Grant, Error>> {
        let step = self.trip.as_mut().and_then(|trip| trip.step.as_mut());
        let mut scratch = match (&step, &self.apart) {
            (None, Some(apart)) => apart.copy.clone(),
            _ => {
                let written = step.as_ref().map(|step| &step.offer.records[..]).unwrap_or_default();
                self.view.scratch(&sorted(cancel.keys()), written)
            }
        };
        self.credits.iter().for_each(|credit| credit.apply(&mut scratch, now.time));
        ended.for_each(|event| engine.apply_speculatively(event, &mut scratch, now));
        let decide_locally = engine.decide_locally(cancel, &mut scratch, now)?;
        let credits =
            step.filter(|_| decide_locally.is_in_step).map_or(&mut self.credits, |step| &mut step.credits);
        credits.extend(decide_locally.decision.as_ref().map(UnwrittenHold::of));
        Some(decide_locally.decision)
    }
}
