//! Waiting for one of the library's futures, from a thread or from an event loop.

use std::io::{Read, Write};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tidegate::Error;
use tidegate::embed::os::{self, LocalStream};

use crate::convert::OrRaise;
use crate::process::{ProcessLocal, detached, lock};

/// How long a waiting thread leaves Ctrl-C unanswered, at most.
const SIGNAL_CHECK: Duration = Duration::from_millis(50);

type Work = Pin<Box<dyn Future<Output = Result<(), Error>> + Send>>;

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Pending(ProcessLocal<Mutex<Option<Work>>>);

impl Pending {
    pub(crate) fn new(work: impl Future<Output = Result<(), Error>> + Send + 'static) -> Pending {
        Pending(ProcessLocal::new(Mutex::new(Some(Box::pin(work)))))
    }

    /// Polls `work` once, and returns a wait for it only if it is not done by then.
    pub(crate) fn start(
        py: Python<'_>,
        work: impl Future<Output = Result<(), Error>> + Send + 'static,
    ) -> PyResult<Option<Pending>> {
        let mut work = Box::pin(work);
        match work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(result) => result.map(|()| None).or_raise(py),
            Poll::Pending => Ok(Some(Pending::new(work))),
        }
    }

    pub(crate) fn infallible(work: impl Future<Output = ()> + Send + 'static) -> Pending {
        Pending::new(async move {
            work.await;
            Ok(())
        })
    }

    /// Returns whether the work is done. A poll never waits for the store.
    fn poll(&self, py: Python<'_>, waker: &Waker) -> PyResult<bool> {
        let mut slot = lock(self.0.get()?);
        let work = slot.as_mut().ok_or_else(|| PyValueError::new_err("this wait is over"))?;
        let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(waker)) else {
            return Ok(false);
        };
        *slot = None;
        drop(slot);
        result.map(|()| true).or_raise(py)
    }
}

#[pymethods]
impl Pending {
    /// Returns whether the work is done. If not, `waker` will report `waiter` once it should be polled again.
    fn poll_or_wake(&self, py: Python<'_>, waker: &LoopWaker, waiter: u64) -> PyResult<bool> {
        self.poll(py, &Arc::new(TaskWaker { pipe: Arc::clone(&waker.0), waiter }).into())
    }

    /// Waits without the GIL. A signal handler that raises ends the wait.
    pub(crate) fn block(&self, py: Python<'_>) -> PyResult<()> {
        let waker = Arc::new(Unpark(thread::current())).into();
        park_until(py, || Ok(self.poll(py, &waker)?.then_some(()))).inspect_err(|_| self.cancel())
    }

    /// Drops the work. A call gives up its place in the queue, or is refunded.
    fn cancel(&self) {
        drop(self.0.here().and_then(|slot| lock(slot).take()));
    }
}

/// Runs a future whose first poll may wait for the store. One that is interrupted is dropped.
pub(crate) fn block_on<T: Send>(py: Python<'_>, future: impl Future<Output = T> + Send) -> PyResult<T> {
    let (mut future, waker) = (std::pin::pin!(future), Arc::new(Unpark(thread::current())).into());
    park_until(py, || match detached(py, || future.as_mut().poll(&mut Context::from_waker(&waker))) {
        Poll::Ready(output) => Ok(Some(output)),
        Poll::Pending => Ok(None),
    })
}

fn park_until<T>(py: Python<'_>, mut poll: impl FnMut() -> PyResult<Option<T>>) -> PyResult<T> {
    loop {
        if let Some(output) = poll()? {
            return Ok(output);
        }
        py.detach(|| thread::park_timeout(SIGNAL_CHECK));
        py.check_signals()?;
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// A socket that an event loop watches, and that becomes readable when a wait is decided.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct LoopWaker(Arc<WakePipe>);

/// The socket pair behind a [`LoopWaker`]. Both ends live as long as any task's waker, so a late wake-up never meets a
/// closed socket.
struct WakePipe {
    reader: LocalStream,
    writer: LocalStream,
    woken: Mutex<Vec<u64>>,
}

#[pymethods]
impl LoopWaker {
    #[new]
    fn new() -> PyResult<LoopWaker> {
        let (reader, writer) = os::socket_pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        Ok(LoopWaker(Arc::new(WakePipe { reader, writer, woken: Mutex::default() })))
    }

    fn fileno(&self) -> i64 {
        os::socket_number(&self.0.reader)
    }

    /// Returns the waiters that have been woken, in the order of their decisions.
    fn take_woken(&self) -> Vec<u64> {
        let _ = (&self.0.reader).read(&mut [0; 64]);
        std::mem::take(&mut lock(&self.0.woken))
    }
}

struct TaskWaker {
    pipe: Arc<WakePipe>,
    waiter: u64,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        let mut woken = lock(&self.pipe.woken);
        woken.push(self.waiter);
        let is_first = woken.len() == 1;
        drop(woken);
        if is_first {
            // A socket that is full is readable already.
            let _ = (&self.pipe.writer).write(&[0]);
        }
    }
}
