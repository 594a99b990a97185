//! The conditions that both of the demo's runs share, and the simulator and gateway that are set up for them. Binance's
//! one-minute window is shortened to a few seconds, so that the demo is quick.

use std::net::Ipv4Addr;
use std::time::Duration;

use tidegate::{Config, Store};
use tidegate_gateway::Gateway;
use tidegate_sim::{Binance, Network, Product, Server, ServerOptions};

use crate::Failure;

pub(super) const VENUE: &str = "binance";
/// Each bot is named after the coin that it trades.
pub(super) const BOTS: [&str; 6] = ["BTC", "ETH", "BNB", "SOL", "LTC", "BCH"];
pub(super) const SHORTEST_DELAY: Duration = Duration::from_millis(5);
pub(super) const LONGEST_DELAY: Duration = Duration::from_millis(80);
pub(super) const CLOCK_AHEAD_MS: i64 = 300;
/// The weight that Binance's venue file reserves for cancels in a whole minute.
const FLOOR_PER_MINUTE: u64 = 40;
const DELAY_SEED: u64 = 1;

#[derive(Clone, Copy, Debug)]
pub(super) struct Scenario {
    pub(super) window_seconds: u64,
    /// How many windows each run measures.
    pub(super) windows: u32,
    pub(super) cancels_per_bot: u32,
}

impl Scenario {
    pub(super) const FULL: Scenario = Scenario { window_seconds: 5, windows: 3, cancels_per_bot: 8 };
    pub(super) const QUICK: Scenario = Scenario { window_seconds: 2, windows: 1, cancels_per_bot: 1 };

    pub(super) fn window(self) -> Duration {
        Duration::from_secs(self.window_seconds)
    }

    pub(super) fn length(self) -> Duration {
        self.window() * self.windows
    }

    /// The weight limit of one window. It shrinks with the window, so the rate is the published one.
    pub(super) fn limit(self) -> u64 {
        self.per_window(Product::Spot.weight_per_minute())
    }

    /// The time per unit of weight at which one bot alone would use the whole budget.
    pub(super) fn time_per_weight(self) -> Duration {
        self.window().div_f64(self.limit() as f64)
    }

    fn per_window(self, per_minute: u64) -> u64 {
        (per_minute * self.window_seconds).div_ceil(60)
    }

    pub(super) async fn simulator(self) -> Result<Server, Failure> {
        let exchange = Binance::new(Product::Spot).weight_limit(self.limit(), self.window());
        let options = ServerOptions {
            network: Some(Network::new(DELAY_SEED, SHORTEST_DELAY, LONGEST_DELAY)),
            clock_offset_ms: CLOCK_AHEAD_MS,
            ..ServerOptions::default()
        };
        let started = Server::start(exchange, options).await;
        started.map_err(|error| Failure::failed(format!("cannot listen on loopback: {error}")))
    }

    pub(super) fn gateway(self, simulator: &Server) -> Result<Gateway, Failure> {
        let mut config = Config::parse(&format!(
            "[venues.{VENUE}.pools.weight]\nperiod = \"{}s\"\nlimit = {}\nfloor = {}",
            self.window_seconds,
            self.limit(),
            self.per_window(FLOOR_PER_MINUTE),
        ))?;
        let settings = config.settings_mut();
        settings.gateway.listen = (Ipv4Addr::LOCALHOST, 0).into();
        // The unused venues point at the simulator too, so that this gateway cannot reach a real exchange.
        for venue in settings.venue_names() {
            settings.set(&venue, "upstream", &simulator.url())?;
        }
        Ok(Gateway::bind(&config, Store::memory())?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_venue_of_the_gateway_leads_to_the_simulator() {
        let simulator = Scenario::FULL.simulator().await.unwrap();
        let gateway = Scenario::FULL.gateway(&simulator).unwrap();
        let upstreams: Vec<&str> = gateway.upstreams().map(|(_, url)| url.trim_end_matches('/')).collect();
        assert_eq!(upstreams, vec![simulator.url(); Config::default().settings().venue_names().len()]);
    }
}
