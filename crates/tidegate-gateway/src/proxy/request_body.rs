//! Reads a request's body, within bounds on its size, its time and the memory that all requests take together.

use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use http::request::Parts;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::timeout;

use super::refusal::Refusal;
use crate::limits::memory::Reservation;
use crate::server::State;
use crate::server::client::Client;

const LARGEST: usize = 1 << 20;
/// How many times a head counts against the memory budget. The connection's buffer has doubled to hold it, and its
/// target is copied once.
const HEAD_COPIES: usize = 3;
const READ_TIMEOUT: Duration = Duration::from_secs(10);
const DISCARD_TIMEOUT: Duration = Duration::from_millis(500);

/// Returns the body, and the memory reservation that covers it and the head.
pub(crate) async fn read(
    head: &Parts,
    mut body: Incoming,
    client: &Client,
    state: &State,
) -> Result<(Bytes, Reservation), Refusal> {
    let (head_size, mut reservation) = (size_of_head(head) * HEAD_COPIES, Reservation::default());
    let mut reserve = |body_size: usize| {
        let has_room = state.requests.cover(&mut reservation, head_size + body_size);
        if has_room {
            Ok(())
        } else {
            Err(Refusal::temporary("overloaded", "too many large requests are waiting"))
        }
    };
    if body.is_end_stream() {
        return reserve(0).map(|()| (Bytes::new(), reservation));
    }
    // On the heap, so that a call need not keep room for this while it waits.
    let read = Box::pin(async {
        let reading = timeout(READ_TIMEOUT, gather(&mut body, reserve));
        let read = match client.socket.evicted().run_until_cancelled(reading).await {
            Some(Ok(read)) => read,
            // Not a 408, which clients read as "may have happened".
            Some(Err(_)) => return Err(Refusal::bad_request("its body took too long to arrive")),
            None if state.draining.is_cancelled() => return Err(Refusal::shutting_down()),
            None => return Err(Refusal::out_of_sockets()),
        };
        if read.is_err() {
            // A client that is still writing when the connection closes sees a reset instead of the answer.
            let _ = timeout(DISCARD_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
        }
        read
    });
    Ok((read.await?, reservation))
}

/// Reserves memory as the bytes arrive, since a chunked body states no length.
async fn gather(
    body: &mut Incoming,
    mut reserve: impl FnMut(usize) -> Result<(), Refusal>,
) -> Result<Bytes, Refusal> {
    if body.size_hint().lower() > LARGEST as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame =
            frame.map_err(|error| Refusal::bad_request(format!("its body cannot be read ({error})")))?;
        bytes.extend_from_slice(frame.data_ref().map_or(&[][..], |data| data));
        if bytes.len() > LARGEST {
            return Err(too_large());
        }
        reserve(bytes.len())?;
    }
    reserve(bytes.len()).map(|()| bytes.into_boxed_slice().into())
}

fn size_of_head(head: &Parts) -> usize {
    let headers = head.headers.iter().map(|(name, value)| name.as_str().len() + value.len());
    head.uri.path_and_query().map_or(0, |target| target.as_str().len()) + headers.sum::<usize>()
}

fn too_large() -> Refusal {
    Refusal::invalid(StatusCode::PAYLOAD_TOO_LARGE, "too_large", "its body is larger than 1 MiB")
}
