//! Waits for replicas, so that a write to the journal outlives a failover.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use redis::InfoDict;
use tidegate_core::Error;

use super::address::Host;
use super::connection::PrimaryConnection;
use crate::runtime::lock;

/// How long a missing replica is still expected. It may have been promoted, and the sentinels take about 10 s to
/// reconfigure the old primary.
const MISSED_FOR: Duration = Duration::from_secs(15);

/// How many replicas the primary should have.
#[derive(Debug, Default)]
pub(super) struct Replicas(Mutex<Option<ReplicaCount>>);

#[derive(Debug)]
struct ReplicaCount {
    primary: Host,
    expected: u32,
    short_since: Option<Instant>,
}

impl Replicas {
    fn expected(&self, primary: &Host, online: u32) -> u32 {
        let mut known = lock(&self.0);
        if let Some(count) =
            known.as_mut().filter(|count| count.primary == *primary && online < count.expected)
            && count.short_since.get_or_insert_with(Instant::now).elapsed() < MISSED_FOR
        {
            return count.expected;
        }
        *known = Some(ReplicaCount { primary: primary.clone(), expected: online, short_since: None });
        online
    }
}

impl PrimaryConnection {
    /// How many replicas are online, and how many should be. `None` if the server refuses the command.
    pub(super) fn count_replicas(&mut self) -> Result<Option<(u32, u32)>, Error> {
        let Some(info) = self.query_optional::<InfoDict>(redis::cmd("INFO").arg("replication"))? else {
            return Ok(None);
        };
        let replicas = (0..).map_while(|at| info.get::<String>(&format!("slave{at}")));
        let online = replicas.filter(|replica| replica.contains("state=online")).count() as u32;
        Ok(Some((
            online,
            self.host().map_or(online, |primary| self.server.replicas.expected(primary, online)),
        )))
    }

    /// How many replicas must have the next write. If they are not there, it should not be tried: it would leave
    /// an order pending that is never sent.
    pub(super) fn replicas_needed(&mut self) -> Result<u32, Error> {
        let least = match self.server.address.replicas {
            Some(0) => return Ok(0),
            least => least.unwrap_or(0),
        };
        let mut count = self.count_replicas()?;
        if count.is_some_and(|(online, expected)| online < expected.max(least)) {
            self.disconnect();
            count = self.count_replicas()?;
        }
        match count {
            Some((online, expected)) if online < expected => {
                Err(self.server.problem("a replica has just gone, so a failover may be under way"))
            }
            Some((online, _)) if online < least => Err(self
                .server
                .problem(format!("it has {online} of the {least} replicas that the URL asks for"))),
            // Any of them may be the one that is promoted.
            Some((online, _)) => Ok(online),
            None => Ok(least),
        }
    }

    /// Waits until so many replicas have this connection's writes.
    pub(super) fn await_replicas(&mut self, needed: u32) -> Result<(), Error> {
        if needed == 0 {
            return Ok(());
        }
        let timeout = (self.server.address.timeout * 3 / 4).as_millis() as u64;
        let confirmed: u32 = self.follow_up(redis::cmd("WAIT").arg(needed).arg(timeout))?;
        if confirmed < needed {
            self.disconnect();
            let cause =
                format!("the write reached {confirmed} of {needed} replicas, so a failover could lose it");
            return Err(self.server.problem(cause));
        }
        Ok(())
    }
}
