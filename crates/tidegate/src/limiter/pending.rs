//! Writes the audit entry of a call that asked for a permit and got none, whether it was refused or its caller gave up.

use std::sync::Arc;

use tidegate_core::scheduler::Grant;
use tidegate_core::{AuditEntry, Error, ErrorKind, Quote, Time};

use crate::{Limiter, Permit};

pub(crate) struct PendingCall<'a> {
    limiter: &'a Limiter,
    /// The call and when it asked, for as long as this has to write its audit entry.
    unlogged: Option<(Arc<Quote>, Time)>,
    refusal: Option<ErrorKind>,
}

impl PendingCall<'_> {
    pub(crate) fn new<'a>(limiter: &'a Limiter, quote: &Arc<Quote>) -> PendingCall<'a> {
        let unlogged = quote.request_id().map(|_| (Arc::clone(quote), limiter.driver().clock.time()));
        PendingCall { limiter, unlogged, refusal: None }
    }

    pub(crate) fn decided(mut self, decision: Result<Grant, Error>) -> Result<Permit, Error> {
        let grant = decision.map_err(|error| self.refused(error))?;
        self.unlogged = None;
        Ok(Permit::new(self.limiter.clone(), grant))
    }

    pub(crate) fn refused(&mut self, error: Error) -> Error {
        self.refusal = Some(error.kind());
        error
    }
}

impl Drop for PendingCall<'_> {
    fn drop(&mut self) {
        if let Some((quote, since)) = &self.unlogged {
            let wait = self.limiter.driver().clock.time() - *since;
            self.limiter.record(|time| AuditEntry::unsent(quote, self.refusal, wait, time));
        }
    }
}
