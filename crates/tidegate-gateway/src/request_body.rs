//! Reads a request's body, within bounds on its size, its time and the memory that all bodies take together.

use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::answer::Refusal;

const LARGEST: usize = 1 << 20;
/// An order or a cancel is smaller than this, and never has to compete for memory.
const SMALL: usize = 8 << 10;
const ALL_TOGETHER: usize = 128 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(10);
const DISCARD_TIMEOUT: Duration = Duration::from_millis(500);

type Booking<'a> = Option<SemaphorePermit<'a>>;

#[derive(Debug)]
pub(crate) struct Bodies(Semaphore);

impl Default for Bodies {
    fn default() -> Bodies {
        Bodies(Semaphore::new(ALL_TOGETHER))
    }
}

impl Bodies {
    /// The memory stays booked for as long as the second value lives.
    pub(crate) async fn read(&self, mut body: Incoming) -> Result<(Bytes, Booking<'_>), Refusal> {
        let read = async {
            if body.size_hint().lower() > LARGEST as u64 {
                return Err(too_large());
            }
            let (mut bytes, mut booking) = (Vec::new(), None);
            while let Some(frame) = body.frame().await {
                let frame = frame
                    .map_err(|error| Refusal::bad_request(format!("its body cannot be read ({error})")))?;
                bytes.extend_from_slice(frame.data_ref().map_or(&[][..], |data| data));
                if bytes.len() > LARGEST {
                    return Err(too_large());
                }
                self.book(bytes.len().saturating_sub(SMALL), &mut booking)?;
            }
            Ok((bytes.into_boxed_slice().into(), booking))
        };
        // Not a 408, which clients read as "may have happened".
        let too_slow = |_| Refusal::bad_request("its body took too long to arrive");
        let read = timeout(READ_TIMEOUT, read).await.map_err(too_slow)?;
        if read.is_err() {
            // A client that is still writing when the connection closes sees a reset instead of the answer.
            let _ = timeout(DISCARD_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
        }
        read
    }

    /// Books what has arrived, not what might: a small body in chunks states no length.
    fn book<'a>(&'a self, size: usize, booking: &mut Booking<'a>) -> Result<(), Refusal> {
        let more = size - booking.as_ref().map_or(0, SemaphorePermit::num_permits);
        let more = (self.0.try_acquire_many(more as u32))
            .map_err(|_| Refusal::for_now("overloaded", "too many large requests are waiting"))?;
        match booking {
            Some(booking) => booking.merge(more),
            None => *booking = Some(more),
        }
        Ok(())
    }
}

fn too_large() -> Refusal {
    Refusal::invalid(StatusCode::PAYLOAD_TOO_LARGE, "too_large", "its body is larger than 1 MiB")
}
