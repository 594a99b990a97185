//! Hands alerts to their receivers. Each is sent on a thread of its own, so a slow receiver delays nothing else.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tidegate_core::history::{Alert, Delivery, ReceiverId};
use tidegate_core::{SendFailure, Span};

use super::History;
use crate::runtime::fork::Work;
use crate::runtime::spawn;
use crate::store::warn_loudly;

const WARN_EVERY: Duration = Duration::from_secs(60);

/// Something that takes alerts, such as a webhook. It is displayed without its secret.
pub trait Receiver: std::fmt::Display + Send + Sync {
    /// The same number in every process that has this receiver.
    fn id(&self) -> ReceiverId;

    /// Sends one alert. It must return within 15 s, since another process may send the alert after 20.
    ///
    /// # Errors
    /// If the receiver may not have it.
    fn send(&self, alert: &Alert) -> Result<(), SendFailure>;
}

/// An alert that has been sent, and whose result is not in the event log yet.
pub(super) type SentAlert = (ReceiverId, Alert, Delivery);

impl History {
    pub(super) fn send(&self, receiver: Arc<dyn Receiver>, alert: Alert) {
        let (history, id) = (self.clone(), receiver.id());
        let send = move || {
            let sent = receiver.send(&alert);
            // A fork must not copy the log's lock while it is held, nor the store's connections while they close.
            let _work = Work::begin_after_forks();
            let delivery = match sent {
                Ok(()) => Delivery::Done,
                Err(failure) => history.on_failure(&*receiver, &failure),
            };
            history.update(|inbox| {
                inbox.sending.remove(&id);
                inbox.sent.push((id, alert, delivery));
                inbox.is_urgent = true;
            });
            drop(history);
        };
        self.update(|inbox| inbox.sending.insert(id));
        // The claim then runs out, and the alert is tried again.
        if spawn("tidegate-alert", send).is_err() {
            self.update(|inbox| inbox.sending.remove(&id));
        }
    }

    fn on_failure(&self, receiver: &dyn Receiver, failure: &SendFailure) -> Delivery {
        let now = Instant::now();
        let is_due = self.update(|inbox| {
            let next = inbox.next_warning.entry(receiver.id()).or_insert(now);
            (*next <= now).then(|| *next = now + WARN_EVERY).is_some()
        });
        if is_due {
            let outlook = if failure.is_final { "" } else { "; it will be tried again" };
            warn_loudly(format_args!("an alert was not delivered to {receiver}: {}{outlook}", failure.cause));
        }
        if failure.is_final { Delivery::Done } else { Delivery::Failed(failure.retry_after.map(Span::from)) }
    }
}
