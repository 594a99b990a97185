//! Bounds the memory that large requests take together, and that large replies do.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

#[derive(Debug)]
pub(crate) struct Memory {
    room: Arc<Semaphore>,
    /// So much of each is not counted, so that an order or a cancel never has to compete.
    small: usize,
}

/// One message's share, which comes free when this is dropped.
#[derive(Debug, Default)]
pub(crate) struct Booking(Option<OwnedSemaphorePermit>);

impl Memory {
    pub(crate) fn for_requests() -> Memory {
        Memory { room: Arc::new(Semaphore::new(128 << 20)), small: 8 << 10 }
    }

    pub(crate) fn for_replies() -> Memory {
        Memory { room: Arc::new(Semaphore::new(256 << 20)), small: 64 << 10 }
    }

    /// Grows a booking to cover a message of `size` bytes. False if there is no room.
    pub(crate) fn cover(&self, booking: &mut Booking, size: usize) -> bool {
        let covered = self.small + booking.0.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        if size <= covered {
            return true;
        }
        let more = u32::try_from(size - covered).ok();
        match (more.and_then(|more| Arc::clone(&self.room).try_acquire_many_owned(more).ok()), &mut booking.0)
        {
            (Some(more), Some(booked)) => booked.merge(more),
            (Some(more), none) => *none = Some(more),
            (None, _) => return false,
        }
        true
    }
}

impl Booking {
    /// Keeps the booking for as long as anything holds these bytes, as a client that is slow to read does.
    pub(crate) fn tie_to(self, bytes: Bytes) -> Bytes {
        struct Booked {
            bytes: Bytes,
            _booking: Booking,
        }
        impl AsRef<[u8]> for Booked {
            fn as_ref(&self) -> &[u8] {
                &self.bytes
            }
        }
        if self.0.is_some() { Bytes::from_owner(Booked { bytes, _booking: self }) } else { bytes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_keeps_its_memory_until_its_last_copy_is_dropped_and_small_ones_need_none() {
        let (memory, mut booking) = (Memory::for_replies(), Booking::default());
        let fits = |size| memory.cover(&mut Booking::default(), size);
        assert!(
            memory.cover(&mut booking, 100 << 20) && memory.cover(&mut booking, (256 << 20) + (64 << 10))
        );
        let copy = booking.tie_to(Bytes::from_static(b"reply")).slice(1..);
        assert_eq!([64 << 10, (64 << 10) + 1, usize::MAX].map(fits), [true, false, false]);
        drop(copy);
        assert!(fits(256 << 20));
    }
}
