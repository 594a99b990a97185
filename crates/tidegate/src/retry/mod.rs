//! One call, tried again for as long as that is safe.

pub(crate) mod run;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tidegate_core::journal::{Decision, RetryBudget};
use tidegate_core::{Call, Error, Outcome, Reply, Verdict};

use self::run::{Next, Run};
use crate::embed::{Dispatch, End};
use crate::runtime::sleep;
use crate::{Guard, Limiter};

/// Joins a limiter, its circuit breakers and a guard for one call.
///
/// Each try waits for a permit, and then calls your closure to sign and send. Only what surely changed nothing is
/// tried again: a refusal for rate, a stale timestamp, a failed connection, or a read that got no answer.
/// Clones share a retry budget, so that an outage does not multiply traffic. That budget never stops a cancel or
/// an order that may be an exit.
///
/// ```
/// use tidegate::{Call, Guard, Limiter, NoReply, Retry};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), tidegate::Error> {
/// let retry = Retry::new(Limiter::builder("binance").build()?, Guard::builder().build()?);
///
/// let retried = retry.call(Call::get("/api/v3/account"), || async {
///     // Sign and send here. An error is `NoReply::unreachable` if no byte left, and else `NoReply::lost`.
///     Ok::<_, NoReply>(http::Response::new("{}"))
/// });
/// assert!(retried.await?.is_ok());
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Retry {
    limiter: Limiter,
    guard: Guard,
    budget: Arc<Mutex<RetryBudget>>,
    timeout: Duration,
}

impl Retry {
    /// The guard gives the waits and the attempt limit.
    pub fn new(limiter: Limiter, guard: Guard) -> Retry {
        Retry { limiter, guard, budget: Arc::default(), timeout: Duration::from_secs(60) }
    }

    /// How long one call may go on waiting and trying. The default is a minute.
    pub fn timeout(self, timeout: Duration) -> Retry {
        Retry { timeout, ..self }
    }

    /// Allows `burst` retries at once, then `share` of one for each call, and one more every 10 seconds.
    /// The defaults are 0.1 and 10.
    ///
    /// # Errors
    /// [`ErrorKind::Config`](crate::ErrorKind::Config) if the share is not from 0 to 100.
    pub fn budget(self, share: f64, burst: u32) -> Result<Retry, Error> {
        Ok(Retry { budget: Arc::new(Mutex::new(RetryBudget::new(share, burst)?)), ..self })
    }

    /// Makes a call that nothing need remember, such as a read.
    ///
    /// Dropping the future while `send` runs counts as a call that may have been sent.
    ///
    /// # Errors
    /// If the limiter gives no permit in time.
    pub async fn call<B: AsRef<[u8]>, F: Future<Output = Result<http::Response<B>, NoReply>>>(
        &self,
        call: Call,
        send: impl FnMut() -> F,
    ) -> Result<Retried<B>, Error> {
        self.drive(Run::new(self, None, &call)?, send).await
    }

    /// Makes a call that must take effect at most once, across restarts and processes. An operation that is done
    /// or blocked is not sent. Dropping the future while `send` runs leaves it blocked as ambiguous.
    ///
    /// # Errors
    /// If the limiter gives no permit in time, or the journal cannot be used. That try is not sent.
    pub async fn call_once<B: AsRef<[u8]>, F: Future<Output = Result<http::Response<B>, NoReply>>>(
        &self,
        operation: &str,
        call: Call,
        send: impl FnMut() -> F,
    ) -> Result<Retried<B>, Error> {
        self.drive(Run::new(self, Some(operation), &call)?, send).await
    }

    async fn drive<B: AsRef<[u8]>, F: Future<Output = Result<http::Response<B>, NoReply>>>(
        &self,
        mut run: Run,
        mut send: impl FnMut() -> F,
    ) -> Result<Retried<B>, Error> {
        let mut last = None;
        loop {
            match self.step(&mut run, Run::advance).await? {
                Next::Stop(decision) => return Ok(Retried { decision, last }),
                Next::Sleep(length) => sleep(&self.guard.journal.clock, length).await,
                Next::Try => {
                    let mut dispatch = Dispatch::begin_call(&self.limiter, run.call()?).await?;
                    if !self.step(&mut run, Run::claim).await? {
                        continue;
                    }
                    let result = try_once(&mut dispatch, &mut send).await;
                    let (verdict, wait) = match &result {
                        Ok((_, outcome)) => (outcome.verdict(), outcome.retry_after()),
                        Err(failure) if failure.kind == NoReplyKind::Lost => (run.verdict_if_lost(), None),
                        Err(_) => (Verdict::Transient, None),
                    };
                    last = Some(result);
                    let record = move |run: &mut Run| {
                        run.record(verdict, wait);
                        Ok(())
                    };
                    self.step(&mut run, record).await?;
                    // This comes last, or a caller that gave up here would leave an answered try in doubt.
                    dispatch.flush().await;
                }
            }
        }
    }

    async fn step<T: Send + 'static>(
        &self,
        run: &mut Run,
        step: impl FnOnce(&mut Run) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        if !run.is_journalled {
            return step(run);
        }
        let (mut moved, journal) = (run.clone(), &self.guard.journal);
        let work = move || Ok((step(&mut moved)?, moved));
        let result;
        (result, *run) = journal.workers.start(&journal.clock, run.urgency, work).recv().await?;
        Ok(result)
    }
}

async fn try_once<B: AsRef<[u8]>, F: Future<Output = Result<http::Response<B>, NoReply>>>(
    dispatch: &mut Dispatch,
    send: impl FnOnce() -> F,
) -> Result<(http::Response<B>, Outcome), NoReply> {
    dispatch.commit().await.map_err(NoReply::not_sent)?;
    match send().await {
        Ok(reply) => {
            let outcome =
                dispatch.settle_reply(Reply::new(reply.status().as_u16(), reply.headers(), reply.body()));
            Ok((reply, outcome))
        }
        Err(failure) => {
            dispatch.settle(match failure.kind {
                NoReplyKind::NotSent => End::NotSent,
                NoReplyKind::Unreachable => End::Unreachable,
                NoReplyKind::Lost => End::Lost(&failure.cause),
            });
            Err(failure)
        }
    }
}

/// Why a try got no reply.
#[derive(Clone, Debug)]
pub struct NoReply {
    kind: NoReplyKind,
    cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum NoReplyKind {
    NotSent,
    Unreachable,
    Lost,
}

impl NoReply {
    /// Your own code failed before it sent anything, as when a key cannot be read. No circuit breaker counts it.
    pub fn not_sent(cause: impl ToString) -> NoReply {
        NoReply { kind: NoReplyKind::NotSent, cause: cause.to_string() }
    }

    /// No connection could be made, so no byte left.
    pub fn unreachable(cause: impl ToString) -> NoReply {
        NoReply { kind: NoReplyKind::Unreachable, cause: cause.to_string() }
    }

    /// The request may have left. In any doubt, use this.
    pub fn lost(cause: impl ToString) -> NoReply {
        NoReply { kind: NoReplyKind::Lost, cause: cause.to_string() }
    }
}

impl std::fmt::Display for NoReply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for NoReply {}

/// How a call through [`Retry`] ended.
#[derive(Debug)]
#[must_use = "the call may have failed, or be in doubt"]
pub struct Retried<B> {
    decision: Decision,
    last: Option<Result<(http::Response<B>, Outcome), NoReply>>,
}

impl<B> Retried<B> {
    /// Whether the call has worked, this time or earlier.
    pub fn is_ok(&self) -> bool {
        self.decision.state() == crate::RetryState::Done
            || self.outcome().is_some_and(|outcome| outcome.verdict() == Verdict::Ok)
    }

    /// Done, blocked, or else still to be tried: the time or the retry budget ran out.
    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    /// What the last try's reply meant, if it had one.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.last.as_ref()?.as_ref().ok().map(|(_, outcome)| outcome)
    }

    /// The last try's reply, or why it had none. `None` if nothing was sent.
    pub fn into_reply(self) -> Option<Result<http::Response<B>, NoReply>> {
        self.last.map(|last| last.map(|(reply, _)| reply))
    }
}
