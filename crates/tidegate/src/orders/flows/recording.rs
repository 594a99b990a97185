//! How the flows use the journal without blocking their thread, and what they do when it fails or stalls.

use std::sync::Arc;
use std::time::Duration;

use tidegate_core::journal::{Order, OrderEvent};
use tidegate_core::{Error, ErrorKind, printable};

use super::Flows;
use crate::adapter::Adapter;
use crate::journal::Journal;
use crate::orders::repository::{OrderRepository, VenueResponse};
use crate::runtime::{self, Urgency};

/// How long the result of a cancel or an exit waits to be journalled.
const BRIEF_WRITE: Duration = Duration::from_millis(500);

impl<A: Adapter> Flows<'_, A> {
    /// Returns the order as the response leaves it, even if the journal cannot be written: the response is still true,
    /// and the caller needs it.
    pub(super) async fn record_or_assume(&self, order: &Order, response: VenueResponse) -> Order {
        if self.repository.skips_journal(order) {
            return self.repository.apply_unrecorded(order, &response, &self.signer());
        }
        let is_urgent =
            order.request().may_exit() || matches!(response, VenueResponse::Event(OrderEvent::Cancelled(_)));
        let recorded = match is_urgent {
            true => self.record_briefly(order, response.clone()).await,
            false => self.record(order, response.clone()).await,
        };
        recorded.unwrap_or_else(|error| {
            tracing::warn!("news of operation `{}` is not journalled: {error}", printable(order.operation()));
            self.repository.apply_unrecorded(order, &response, &self.signer())
        })
    }

    pub(super) async fn record(&self, order: &Order, response: VenueResponse) -> Result<Order, Error> {
        let (order, signer) = (order.clone(), self.signer());
        self.journal(move |repository| repository.record(&order, &response, &signer)).await
    }

    /// [`record`](Flows::record), but it stops waiting for a journal that does not answer soon.
    async fn record_briefly(&self, order: &Order, response: VenueResponse) -> Result<Order, Error> {
        let (repository, order, signer) = (Arc::clone(self.repository), order.clone(), self.signer());
        let Journal { workers, clock, .. } = &self.repository.journal;
        let result =
            workers.start(clock, Urgency::Urgent, move || repository.record(&order, &response, &signer));
        let recorded = match self.relay {
            Some(_) => result.wait_until_filled(BRIEF_WRITE).then(|| result.block()),
            None => runtime::within(BRIEF_WRITE, result.recv()).await,
        };
        recorded.unwrap_or_else(|| {
            self.repository.mark_stalled();
            Err(Error::new(ErrorKind::Store, "the journal does not answer"))
        })
    }

    pub(super) async fn journal<T: Send + 'static>(
        &self,
        work: impl FnOnce(&OrderRepository) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.journal_with(Urgency::Usual, work).await
    }

    pub(super) async fn journal_with<T: Send + 'static>(
        &self,
        urgency: Urgency,
        work: impl FnOnce(&OrderRepository) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (repository, Journal { workers, clock, .. }) =
            (Arc::clone(self.repository), &self.repository.journal);
        match self.relay {
            Some(_) => work(&repository),
            None => workers.start(clock, urgency, move || work(&repository)).recv().await,
        }
    }
}
