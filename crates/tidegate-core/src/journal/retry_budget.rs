//! Limits retries to a share of first tries, so that an outage does not multiply traffic.

use crate::values::{Error, Span, Time};

/// One retry, in the fixed-point units of the balance.
const RETRY: i64 = 1_000_000;
/// One retry is also earned in each such time, so that a caller with few calls can still retry.
const IDLE_EARNS: Span = Span::secs(10);

/// A token bucket of retries, which first tries add to.
#[derive(Clone, Debug)]
pub struct RetryBudget {
    /// What each first try adds to the balance.
    share: i64,
    most: i64,
    balance: i64,
    counted_until: Option<Time>,
}

impl Default for RetryBudget {
    fn default() -> RetryBudget {
        RetryBudget::full(RETRY / 10, 10)
    }
}

impl RetryBudget {
    /// Allows `burst` retries at once, and then `share` of one for each first try.
    pub fn new(share: f64, burst: u32) -> Result<RetryBudget, Error> {
        if !(0.0..=100.0).contains(&share) {
            return Err(Error::config(format!(
                "the retry budget's share must be from 0 to 100, not {share}"
            )));
        }
        Ok(RetryBudget::full((share * RETRY as f64) as i64, burst))
    }

    fn full(share: i64, burst: u32) -> RetryBudget {
        let most = i64::from(burst) * RETRY;
        RetryBudget { share, most, balance: most, counted_until: None }
    }

    /// Counts a first try.
    pub fn earn(&mut self) {
        self.balance = (self.balance + self.share).min(self.most);
    }

    /// Takes one retry from the balance. Returns false if there is none.
    pub fn spend(&mut self, now: Time) -> bool {
        let idle = self.counted_until.replace(now).map_or(0, |since| (now - since).0.max(0));
        self.balance = self.balance.saturating_add(idle.saturating_mul(RETRY) / IDLE_EARNS.0).min(self.most);
        let has_one = self.balance >= RETRY;
        self.balance -= if has_one { RETRY } else { 0 };
        has_one
    }
}
