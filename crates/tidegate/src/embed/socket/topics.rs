//! Holds room for a connection's topics in the pools that connections share, such as a cap on an IP's subscriptions.
//!
//! Each subscription gets a permit that is never settled. Those are replaced by a single one before their leases end,
//! and whenever a topic has been dropped.

use tidegate_core::{Error, ErrorKind, OutboundMessage, Span, Time};

use super::Socket;
use super::dial::RENEW_SLOT_AFTER;

impl Socket {
    /// Fails only if a pool is full. Any other error is left for the message's own permit to report.
    pub(super) async fn admit_topics(&self, message: &OutboundMessage) -> Result<(), Error> {
        if self.session.lock().topics_slot(message).is_some() {
            self.renew_topics(self.now()).await;
        }
        let call = self.session.lock().topics_slot(message);
        match self.acquire_slot(call).await {
            Ok(slot) => self.topic_slots.lock().extend(slot),
            Err(error)
                if self.enforces_caps && matches!(error.kind(), ErrorKind::Budget | ErrorKind::NeverFits) =>
            {
                let problem =
                    format!("the venue allows no more subscriptions until some have ended: {error}");
                return Err(Error::new(ErrorKind::NeverFits, problem));
            }
            Err(_) => {}
        }
        self.session.lock().hold_topics(message);
        Ok(())
    }

    pub(super) async fn renew_topics(&self, now: Time) {
        let has_fewer = self.session.lock().release_topics();
        let is_due =
            self.topic_slots.lock().iter().any(|(_, since)| *since + Span::from(RENEW_SLOT_AFTER) <= now);
        if !has_fewer && !is_due {
            return;
        }
        let old = std::mem::take(&mut *self.topic_slots.lock());
        let renewal = self.session.lock().topics_renewal();
        match self.acquire_slot(renewal).await {
            Ok(slot) => {
                self.topic_slots.lock().extend(slot);
                for (permit, _) in old {
                    permit.not_sent();
                }
            }
            Err(_) => self.topic_slots.lock().extend(old),
        }
    }
}
