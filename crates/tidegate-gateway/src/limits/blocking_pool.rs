//! Slow work, done where it holds up no other call.

use tokio::sync::Semaphore;

/// Parsing more than this can take milliseconds.
const LARGE: usize = 128 << 10;

/// Runs two pieces of work at a time, since each can take much memory, and a thread that orders need.
#[derive(Debug)]
pub(crate) struct Aside(Semaphore);

impl Default for Aside {
    fn default() -> Aside {
        Aside(Semaphore::new(2))
    }
}

impl Aside {
    pub(crate) async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let _turn = self.0.acquire().await;
        // It fails only if the work has panicked, or the process is ending.
        tokio::task::spawn_blocking(work)
            .await
            .unwrap_or_else(|failure| std::panic::resume_unwind(Box::new(failure)))
    }
}

/// Whether a body is worth parsing aside.
pub(crate) fn is_large(body: &[u8]) -> bool {
    body.len() > LARGE
}
