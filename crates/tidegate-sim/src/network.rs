//! Simulates the network delay between a bot and a venue.

use std::time::Duration;

/// A seeded source of one-way delays.
#[derive(Clone, Debug)]
pub struct Network {
    rng: fastrand::Rng,
    min: Duration,
    max: Duration,
    stall_one_in: u32,
    longest_stall: Duration,
}

impl Network {
    /// Creates a network whose delays are spread evenly from `min` to `max`.
    pub fn new(seed: u64, min: Duration, max: Duration) -> Self {
        Self { rng: fastrand::Rng::with_seed(seed), min, max, stall_one_in: 0, longest_stall: Duration::ZERO }
    }

    /// Makes one delay in `one_in` a stall, which can last up to `up_to`. If `one_in` is zero, there are no stalls.
    #[must_use]
    pub fn stalls(self, one_in: u32, up_to: Duration) -> Self {
        Self { stall_one_in: one_in, longest_stall: up_to, ..self }
    }

    /// Draws the next one-way delay.
    pub fn delay(&mut self) -> Duration {
        let stalled = self.stall_one_in > 0 && self.rng.u32(..self.stall_one_in) == 0;
        let longest = if stalled { self.longest_stall.max(self.max) } else { self.max };
        let spread_us = u64::try_from(longest.saturating_sub(self.min).as_micros()).unwrap_or(u64::MAX);
        self.min.saturating_add(Duration::from_micros(self.rng.u64(..=spread_us)))
    }
}
