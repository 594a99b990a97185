//! Runs slow work on Tokio's blocking threads, where it delays no other call.

use tokio::sync::Semaphore;

/// Parsing more than this can take milliseconds.
const LARGE: usize = 128 << 10;

/// Runs at most two jobs at a time. Each can take much memory, and a core that orders need.
#[derive(Debug)]
pub(crate) struct BlockingPool(Semaphore);

impl Default for BlockingPool {
    fn default() -> BlockingPool {
        BlockingPool(Semaphore::new(2))
    }
}

impl BlockingPool {
    pub(crate) async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let _turn = self.0.acquire().await;
        // The task fails only if the work has panicked, or the process is ending.
        tokio::task::spawn_blocking(work)
            .await
            .unwrap_or_else(|failure| std::panic::resume_unwind(Box::new(failure)))
    }
}

/// Whether a body is large enough to be parsed on a blocking thread.
pub(crate) fn is_large(body: &[u8]) -> bool {
    body.len() > LARGE
}
