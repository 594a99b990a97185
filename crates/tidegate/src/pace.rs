//! Sleeping and blocking work for async code, with no runtime of our own.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tidegate_core::{Error, ErrorKind};

use crate::clock::Clock;
use crate::slot::Slot;

/// A manual clock is moved on instead, after other tasks have had a turn.
pub(crate) async fn sleep(clock: &Clock, length: Duration) {
    let Clock::Manual(manual) = clock else { return futures_timer::Delay::new(length).await };
    let (end, mut has_yielded) = (clock.time() + length.into(), false);
    let turn = std::future::poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut has_yielded, true) { Poll::Ready(()) } else { Poll::Pending }
    });
    turn.await;
    manual.advance((end - clock.time()).duration());
}

/// Runs `work` on a thread of its own, which costs far less than the disk sync that it is for. It runs to its end
/// even if this future is dropped. With a manual clock no thread is started.
pub(crate) async fn unblock<T: Send + 'static>(
    clock: &Clock,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    if matches!(clock, Clock::Manual(_)) {
        return work();
    }
    let slot = Arc::new(Slot::new());
    let filled = Arc::clone(&slot);
    spawn(move || drop(filled.fill(work())))?;
    std::future::poll_fn(|context| slot.poll(context)).await
}

pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let spawned = std::thread::Builder::new().name("tidegate-journal".to_owned()).spawn(work);
    spawned.map(drop).map_err(|error| {
        Error::new(ErrorKind::Store, format!("cannot start a thread for the journal: {error}"))
    })
}
