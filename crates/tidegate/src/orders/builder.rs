//! The builder that chooses the settings of [`Orders`].

use std::sync::Arc;
use std::time::Duration;

use tidegate_core::Error;

use super::Orders;
use super::flows::Scope;
use super::repository::{OrderRepository, Settings};
use crate::adapter::Adapter;
use crate::runtime::Urgency;
use crate::{ManualClock, Store};

/// Made by [`Orders::builder`].
#[derive(Debug)]
#[must_use]
pub struct OrdersBuilder<A> {
    adapter: A,
    store: Store,
    settings: Settings,
}

impl<A: Adapter> OrdersBuilder<A> {
    pub(super) fn new(adapter: A, store: Store) -> OrdersBuilder<A> {
        OrdersBuilder { adapter, store, settings: Settings::default() }
    }

    /// Names the account, and so vouches that every key which the adapter uses belongs to it. Give a name if keys
    /// rotate: without one, only the key that sent an order can prove that it was not placed.
    pub fn account(mut self, name: impl Into<String>) -> OrdersBuilder<A> {
        self.settings.account = Some(name.into());
        self
    }

    /// How long a call keeps trying to learn an order's outcome. The default is 30 seconds, and 1 second for an exit.
    pub fn timeout(mut self, timeout: Duration) -> OrdersBuilder<A> {
        self.settings.timeout = Some(timeout);
        self
    }

    /// How long a finished operation is remembered. After that its id counts as new. The default is 30 days.
    pub fn keep_finished(mut self, length: Duration) -> OrdersBuilder<A> {
        self.settings.keep_finished = Some(length);
        self
    }

    /// Takes the time from a clock that a test moves by hand. A wait moves that clock on, instead of sleeping.
    pub fn clock(mut self, clock: &ManualClock) -> OrdersBuilder<A> {
        self.settings.clock = Some(clock.clone());
        self
    }

    /// Opens the journal, and looks up what an earlier run has left unsettled.
    ///
    /// # Errors
    /// For a wrong setting, or a journal that is damaged or from a newer version. A venue that is down is no error.
    pub async fn start(self) -> Result<Orders<A>, Error> {
        let OrdersBuilder { adapter, store, settings } = self;
        let (clock, capabilities) = (store.clock(settings.clock.clone()), adapter.capabilities());
        let workers = store.journal().workers.clone();
        let open = move || OrderRepository::open(&store, capabilities, settings);
        let repository = workers.start(&clock, Urgency::Usual, open).recv().await?;
        let orders = Orders { adapter: Arc::new(adapter), repository: Arc::new(repository) };
        orders.flows().reconcile(Scope::Round).await?;
        Ok(orders)
    }
}
