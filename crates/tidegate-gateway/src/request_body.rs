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

#[derive(Debug)]
pub(crate) struct Bodies(Semaphore);

impl Default for Bodies {
    fn default() -> Bodies {
        Bodies(Semaphore::new(ALL_TOGETHER))
    }
}

impl Bodies {
    /// The memory stays booked for as long as the second value lives.
    pub(crate) async fn read(&self, mut body: Incoming) -> Result<(Bytes, SemaphorePermit<'_>), Refusal> {
        let stated =
            body.size_hint().exact().map_or(LARGEST, |size| usize::try_from(size).unwrap_or(usize::MAX));
        let read = async {
            if stated > LARGEST {
                return Err(too_large());
            }
            let booking = self.0.try_acquire_many(if stated > SMALL { stated as u32 } else { 0 });
            let booking =
                booking.map_err(|_| Refusal::for_now("overloaded", "too many large requests are waiting"))?;
            let mut bytes = Vec::new();
            while let Some(frame) = body.frame().await {
                let frame = frame
                    .map_err(|error| Refusal::bad_request(format!("its body cannot be read ({error})")))?;
                bytes.extend_from_slice(frame.data_ref().map_or(&[][..], |data| data));
                if bytes.len() > LARGEST {
                    return Err(too_large());
                }
            }
            Ok((bytes.into(), booking))
        };
        let too_slow =
            |_| Refusal::invalid(StatusCode::REQUEST_TIMEOUT, "invalid", "its body took too long to arrive");
        let read = timeout(READ_TIMEOUT, read).await.map_err(too_slow)?;
        if read.is_err() {
            // A client that is still writing when the connection closes sees a reset instead of the answer.
            let _ = timeout(DISCARD_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
        }
        read
    }
}

fn too_large() -> Refusal {
    Refusal::invalid(StatusCode::PAYLOAD_TOO_LARGE, "too_large", "its body is larger than 1 MiB")
}
