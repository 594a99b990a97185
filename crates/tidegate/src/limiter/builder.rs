//! The builder that chooses a limiter's venue, store and settings.

use std::sync::Arc;
use std::time::Duration;

use tidegate_core::scheduler::Engine;
use tidegate_core::{Defaults, Definition, Error, ErrorKind, Pool, Route, Venue, checked_name};

use super::{Limiter, LimiterState};
use crate::config::variable;
use crate::embed::run_folder::{FirstCallMark, Mark, RunFolder};
use crate::runtime::driver::Driver;
use crate::{Audit, Config, ManualClock, Store};

const USUAL_MOST_WAITERS: usize = 10_000;

/// Made by [`Limiter::builder`].
#[derive(Debug)]
#[must_use]
pub struct LimiterBuilder {
    venue: String,
    config: Config,
    /// Settings that replace those of the venue's file, by key.
    settings: Vec<(&'static str, String)>,
    definitions: Vec<Definition>,
    store: Option<Store>,
    clock: Option<ManualClock>,
    defaults: Defaults,
    most_waiters: usize,
    audit: Option<Audit>,
    is_observing: bool,
    is_for_hook: bool,
}

impl LimiterBuilder {
    pub(crate) fn new(venue: String) -> LimiterBuilder {
        LimiterBuilder {
            venue,
            config: Config::default(),
            settings: Vec::new(),
            definitions: Vec::new(),
            store: None,
            clock: None,
            defaults: Defaults::default(),
            most_waiters: USUAL_MOST_WAITERS,
            audit: None,
            is_observing: false,
            is_for_hook: false,
        }
    }

    /// Where budgets and pauses are kept. The default is this limiter's own memory.
    pub fn store(mut self, store: Store) -> LimiterBuilder {
        self.store = Some(store);
        self
    }

    /// Takes the venue's rules, or changes to them, from a file. Its `store`, `audit` and gateway settings are not used.
    pub fn config(mut self, config: &Config) -> LimiterBuilder {
        self.config = config.clone();
        self
    }

    /// Adds a pool. With one, the venue's name may be new.
    pub fn pool(mut self, name: &str, pool: Pool) -> LimiterBuilder {
        self.definitions.push(Definition::pool(name, pool));
        self
    }

    /// Adds a route: a method and a path, such as `GET /orders/{id}`, or a plain name.
    pub fn route(mut self, name: &str, route: Route) -> LimiterBuilder {
        self.definitions.push(Definition::route(name, route));
        self
    }

    /// The host that the calls go to: a URL, or a name from the venue's file such as `testnet`.
    /// Each has its own budgets. The default is the live venue.
    pub fn upstream(self, host: impl Into<String>) -> LimiterBuilder {
        self.setting("upstream", host.into())
    }

    /// A label for the address that calls leave from. Limiters with different labels do not share pools per IP.
    /// The default is the `TIDEGATE_IP` variable, or else the config's `ip`.
    pub fn ip(self, label: impl Into<String>) -> LimiterBuilder {
        self.setting("ip", label.into())
    }

    /// The share of each limit to use, above 0 and up to 1, which is the default.
    pub fn target(self, share: f64) -> LimiterBuilder {
        self.setting("target", share.to_string())
    }

    /// The bot, for calls that name none.
    pub fn bot(mut self, name: impl Into<String>) -> LimiterBuilder {
        self.defaults.bot = Some(name.into());
        self
    }

    /// The longest wait, for calls that give none. See [`Call::max_wait`](crate::Call::max_wait).
    pub fn max_wait(mut self, wait: Duration) -> LimiterBuilder {
        self.defaults.max_wait = Some(wait.into());
        self
    }

    /// How many calls may wait. Past that, those of the lowest priority are refused. The default is 10,000.
    pub fn max_waiters(mut self, count: usize) -> LimiterBuilder {
        self.most_waiters = count;
        self
    }

    /// Writes a line to this log for each call.
    pub fn audit(mut self, log: &Audit) -> LimiterBuilder {
        self.audit = Some(log.clone());
        self
    }

    /// Admits every call at once, and only counts those that would have been delayed or refused. This is for a
    /// trial beside the limiter that you have: it protects nothing.
    pub fn observe(mut self) -> LimiterBuilder {
        self.is_observing = true;
        self
    }

    /// Makes the limiter the ccxt hook's. That one obeys the config's `observe`, and its calls avoid a run's proxy.
    #[doc(hidden)]
    pub fn for_hook(mut self) -> LimiterBuilder {
        self.is_for_hook = true;
        self.is_observing |= self.config.0.gateway.observe;
        self
    }

    /// Takes the time from a clock that a test moves by hand.
    pub fn clock(mut self, clock: &ManualClock) -> LimiterBuilder {
        self.clock = Some(clock.clone());
        self
    }

    fn setting(mut self, key: &'static str, value: String) -> LimiterBuilder {
        self.settings.push((key, value));
        self
    }

    /// Checks everything and makes the limiter.
    ///
    /// # Errors
    /// [`ErrorKind::Config`](crate::ErrorKind::Config) for an unknown venue or a wrong setting or definition.
    /// A store that cannot be used is no error: the limiter starts without it.
    pub fn build(mut self) -> Result<Limiter, Error> {
        let venue = self.venue()?;
        let mark = if self.is_for_hook { Mark::Protected } else { Mark::Limited };
        // A limiter in memory shares no budget with the proxy, which must therefore go on charging its calls.
        let is_shared = self.store.as_ref().is_some_and(|store| !store.is_memory());
        let run = RunFolder::of_this_process().filter(|_| is_shared || self.is_for_hook);
        self.finish(venue, run.map(|folder| FirstCallMark::new(folder, mark)))
    }

    /// The venue's rules, with these settings and definitions.
    #[doc(hidden)]
    pub fn venue(&mut self) -> Result<Venue, Error> {
        let config = &mut self.config.0;
        if let Some(label) = variable("TIDEGATE_IP") {
            let wrong = |error| Error::new(ErrorKind::Config, format!("TIDEGATE_IP: {error}"));
            config.set_shared("ip", checked_name("IP", &label.to_string_lossy()).map_err(wrong)?);
        }
        if self.definitions.iter().any(Definition::is_pool) {
            config.declare(&self.venue)?;
        }
        for (key, value) in &self.settings {
            config.set(&self.venue, key, value)?;
        }
        let mut venue = config.venue(&self.venue)?;
        self.definitions.sort_by_key(|definition| !definition.is_pool());
        for definition in &self.definitions {
            venue = venue.define(definition)?.unwrap_or(venue);
        }
        Ok(venue)
    }

    /// [`build`](LimiterBuilder::build), for a frontend that has adjusted the [`venue`](LimiterBuilder::venue).
    #[doc(hidden)]
    pub fn build_for(self, venue: Venue) -> Result<Limiter, Error> {
        self.finish(venue, None)
    }

    fn finish(self, venue: Venue, first_call_mark: Option<FirstCallMark>) -> Result<Limiter, Error> {
        self.defaults.bot.as_deref().map(|bot| checked_name("bot", bot)).transpose()?;
        let store = self.store.unwrap_or_else(Store::memory);
        let history = self.clock.is_none().then(|| store.history().clone());
        let is_use_unnoted = history.is_some().into();
        let clock = self.clock.map_or_else(|| store.ledger_clock(), |clock| Arc::new(clock));
        let driver = Driver::new(venue.ledger_name(), &store, clock, history, self.most_waiters)?;
        if self.is_observing {
            driver.adjust(Engine::observe);
        }
        Ok(Limiter(Arc::new(LimiterState {
            venue: Arc::new(venue).into(),
            rules_version: 0.into(),
            defaults: self.defaults,
            quirks: Default::default(),
            aliases: Default::default(),
            store,
            driver,
            audit: self.audit,
            is_observing: self.is_observing,
            first_call_mark,
            is_use_unnoted,
        })))
    }
}
