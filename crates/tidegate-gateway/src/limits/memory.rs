//! Bounds the memory that request or reply bodies take together.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

#[derive(Debug)]
pub(crate) struct MemoryBudget {
    room: Arc<Semaphore>,
    /// The first bytes of each message are free, so that an order or a cancel never has to compete for memory.
    small: usize,
}

/// One message's share of a budget, which is released when this is dropped.
#[derive(Debug, Default)]
pub(crate) struct Reservation(Option<OwnedSemaphorePermit>);

impl MemoryBudget {
    pub(crate) fn for_requests() -> MemoryBudget {
        MemoryBudget { room: Arc::new(Semaphore::new(128 << 20)), small: 8 << 10 }
    }

    pub(crate) fn for_replies() -> MemoryBudget {
        MemoryBudget { room: Arc::new(Semaphore::new(256 << 20)), small: 64 << 10 }
    }

    /// Grows a reservation to cover a message of `size` bytes. Returns false if there is no room.
    pub(crate) fn cover(&self, reservation: &mut Reservation, size: usize) -> bool {
        let covered = self.small + reservation.0.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        if size <= covered {
            return true;
        }
        let Ok(missing) = u32::try_from(size - covered) else { return false };
        let Ok(more) = Arc::clone(&self.room).try_acquire_many_owned(missing) else { return false };
        match &mut reservation.0 {
            Some(reserved) => reserved.merge(more),
            none => *none = Some(more),
        }
        true
    }
}

impl Reservation {
    /// Keeps the reservation until the last copy of `bytes` is dropped, since a slow client keeps its reply in memory.
    pub(crate) fn tie_to(self, bytes: Bytes) -> Bytes {
        struct Reserved {
            bytes: Bytes,
            _reservation: Reservation,
        }
        impl AsRef<[u8]> for Reserved {
            fn as_ref(&self) -> &[u8] {
                &self.bytes
            }
        }
        if self.0.is_some() { Bytes::from_owner(Reserved { bytes, _reservation: self }) } else { bytes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_keeps_its_memory_until_its_last_copy_is_dropped_and_small_ones_need_none() {
        let (memory, mut reservation) = (MemoryBudget::for_replies(), Reservation::default());
        let fits = |size| memory.cover(&mut Reservation::default(), size);
        assert!(
            memory.cover(&mut reservation, 100 << 20)
                && memory.cover(&mut reservation, (256 << 20) + (64 << 10))
        );
        let copy = reservation.tie_to(Bytes::from_static(b"reply")).slice(1..);
        assert_eq!([64 << 10, (64 << 10) + 1, usize::MAX].map(fits), [true, false, false]);
        drop(copy);
        assert!(fits(256 << 20));
    }
}
