//! One companion on a store also listens on the usual port, so that the dashboard has an address that outlasts any one
//! bot. Another takes over when it ends, and it gives way to `tidegate serve`.
//!
//! That port serves the dashboard, `/status` and `/metrics`, but carries no call for another program.

use std::net::SocketAddr;
use std::time::Duration;

use tidegate_gateway::ExtraPorts;
use tokio_util::sync::DropGuard;

use crate::local::registry::{HEARTBEAT, Registration, Registry};

/// The companion that has the port checks more often, since `tidegate serve` may be waiting for it.
const CHECK_WHILE_HELD: Duration = Duration::from_millis(250);

/// A companion's entry in the registry, and the usual port while the companion has it.
pub(super) struct UsualPort {
    pub(super) registry: Registry,
    pub(super) registration: Registration,
    pub(super) ports: ExtraPorts,
    /// The usual address, unless this companion must leave it alone.
    pub(super) wanted: Option<SocketAddr>,
    pub(super) held: Option<DropGuard>,
}

impl UsualPort {
    pub(super) fn take_or_give_up_port(&mut self) {
        let Some(address) = self.wanted else { return };
        let unclaimed = self.registry.unless_claimed(address.port());
        let was_held = self.held.is_some();
        if unclaimed.is_none() {
            self.held = None;
        } else if !was_held && self.registry.is_first(&self.registration) {
            self.held = self.ports.listen(address).ok();
        }
        if self.held.is_some() != was_held {
            self.registration.set_dashboard(self.held.as_ref().map(|_| address));
        }
    }

    /// Runs until the future is dropped, which takes the companion off the registry.
    pub(super) async fn keep_up(mut self) {
        loop {
            tokio::time::sleep(if self.held.is_some() { CHECK_WHILE_HELD } else { HEARTBEAT }).await;
            self.registration.heartbeat();
            self.take_or_give_up_port();
        }
    }
}
