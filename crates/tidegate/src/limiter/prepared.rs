//! A call that is priced once and made many times.

use std::fmt;
use std::sync::Arc;

use tidegate_core::{Call, Error, QuirkState, Quote};

use super::WaitMode;
use crate::{Limiter, Permit};

/// A call that is priced once, to be made many times. Made by [`Limiter::prepare`].
///
/// On the memory store, a permit that need not wait then allocates nothing. The call must have all that decides its
/// cost and its pools, such as the account and the instrument. The rest, such as an order's price, can be left out;
/// but a cancel can be kept from overtaking only a placement whose call has the client id.
///
/// ```
/// use tidegate::{Call, Limiter, Reply, Verdict};
///
/// let limiter = Limiter::builder("binance").build()?;
/// let depth = limiter.prepare(&Call::get("/api/v3/depth?limit=500"))?;
/// for _ in 0..4 {
///     depth.acquire_blocking()?.finish(Reply::of(Verdict::Ok));
/// }
/// assert_eq!(limiter.snapshot()?.pool("weight").map(|pool| pool.used), Some(100.0));
/// # Ok::<(), tidegate::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Prepared {
    limiter: Limiter,
    call: Call,
    quote: Arc<Quote>,
    /// The version of the venue's rules that the quote holds for. `None` if each call needs a quote of its own.
    rules_version: Option<u64>,
}

impl Prepared {
    pub(crate) fn new(limiter: &Limiter, call: Call) -> Result<Prepared, Error> {
        let rules_version = limiter.rules_version();
        let quote = limiter.price(&call)?;
        // An audit id or a venue's quirk makes each call's quote its own.
        let rules_version =
            (limiter.audit().is_none() && !QuirkState::concerns(&quote)).then_some(rules_version);
        Ok(Prepared { limiter: limiter.clone(), call, quote: Arc::new(quote), rules_version })
    }

    /// Waits until the call may be sent, as [`Limiter::acquire`] does.
    ///
    /// # Errors
    /// As for [`Limiter::acquire`].
    pub async fn acquire(&self) -> Result<Permit, Error> {
        self.acquire_as(WaitMode::Async).await
    }

    /// The same as [`acquire`](Prepared::acquire), for code that is not async.
    ///
    /// # Errors
    /// As for [`Limiter::acquire`].
    pub fn acquire_blocking(&self) -> Result<Permit, Error> {
        self.at_once().map_or_else(|| self.limiter.block_for(self.quote()?), Ok)
    }

    /// Gives a permit only if the call may be sent now, as [`Limiter::try_acquire`] does.
    ///
    /// # Errors
    /// As for [`Limiter::acquire`]. The error says when to come back.
    pub fn try_acquire(&self) -> Result<Permit, Error> {
        self.at_once().map_or_else(|| self.limiter.try_acquire(self.call.clone()), Ok)
    }

    /// A permit from the fast path. `None` if the call would have to wait, or the store is not in memory.
    #[doc(hidden)]
    pub fn at_once(&self) -> Option<Permit> {
        self.limiter.at_once(self.is_current().then_some(&self.quote)?)
    }

    /// [`acquire`](Prepared::acquire), for a caller that waits in this way.
    #[doc(hidden)]
    pub async fn acquire_as(&self, mode: WaitMode) -> Result<Permit, Error> {
        self.limiter.admit(self.quote()?, mode).await
    }

    /// Whether its price still holds.
    #[doc(hidden)]
    pub fn is_current(&self) -> bool {
        self.rules_version == Some(self.limiter.rules_version())
    }

    /// The call as it was priced at first.
    #[doc(hidden)]
    pub fn first_quote(&self) -> &Quote {
        &self.quote
    }

    fn quote(&self) -> Result<Arc<Quote>, Error> {
        if self.is_current() {
            Ok(Arc::clone(&self.quote))
        } else {
            self.limiter.quote(&self.call).map(Arc::new)
        }
    }
}

impl fmt::Debug for Prepared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prepared").field("call", &self.call).field("limiter", &self.limiter).finish()
    }
}
