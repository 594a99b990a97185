//! Sums up a series of seeded runs, as Markdown tables.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::plan::Plan;
use super::run::Findings;
use crate::world::{CallFault, CallerStats, Frontend};

#[derive(Default)]
struct Row {
    seeds: u64,
    served: CallerStats,
    refused_in_outages: u64,
    took: Duration,
}

#[derive(Default)]
pub(super) struct Report {
    all: Row,
    by_venue: BTreeMap<&'static str, Row>,
    by_store: BTreeMap<String, Row>,
    faults: BTreeMap<String, u64>,
    operations: u64,
    length: Duration,
}

impl Report {
    pub(super) fn add(&mut self, plan: &Plan, found: &Findings, took: Duration) {
        let by_store = self.by_store.entry(format!("{:?}", plan.store)).or_default();
        for row in [&mut self.all, self.by_venue.entry(plan.workload.venue).or_default(), by_store] {
            row.seeds += 1;
            row.served.add(&found.served);
            row.refused_in_outages += found.refused_in_outages;
            row.took += took;
        }
        for (fault, count) in &found.faults {
            *self.faults.entry(fault.clone()).or_default() += count;
        }
        self.operations += found.operations;
        self.length += found.length;
    }

    /// The calls through `Limiter::acquire` that reached a simulator: in all, and on SQLite.
    pub(super) fn ordinary(&self) -> [u64; 2] {
        [Some(&self.all), self.by_store.get("Sqlite")].map(|row| row.map_or(0, Row::ordinary))
    }
}

impl Row {
    fn ordinary(&self) -> u64 {
        self.served.arrived[Frontend::Limiter as usize]
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let CallerStats { admitted, arrived, call_faults, abandoned_waits, .. } = self.all.served;
        writeln!(f, "| Frontend | Admitted | Reached the simulator |\n|---|---|---|")?;
        for frontend in Frontend::ALL {
            writeln!(
                f,
                "| {frontend:?} | {} | {} |",
                admitted[frontend as usize], arrived[frontend as usize]
            )?;
        }
        writeln!(
            f,
            "\n| Venue or store | Seeds | Admitted | Reached the simulator | Of those, by `Limiter::acquire` | Longest wait | Refused in store outages | Took |"
        )?;
        writeln!(f, "|---|---|---|---|---|---|---|---|")?;
        let venues = self.by_venue.iter().map(|(name, row)| (*name, row));
        let stores = self.by_store.iter().map(|(name, row)| (name.as_str(), row));
        for (name, row @ Row { seeds, served, refused_in_outages, took }) in
            venues.chain(stores).chain([("All", &self.all)])
        {
            let [admitted, arrived] =
                [served.admitted, served.arrived].map(|by_frontend| by_frontend.iter().sum::<u64>());
            let (wait, took) = (served.longest_wait.as_secs(), took.as_secs_f64());
            writeln!(
                f,
                "| {name} | {seeds} | {admitted} | {arrived} | {} | {wait} s | {refused_in_outages} | {took:.1} s |",
                row.ordinary()
            )?;
        }
        writeln!(f, "\n| Fault | Times |\n|---|---|")?;
        self.faults.iter().try_for_each(|(fault, count)| writeln!(f, "| {fault} | {count} |"))?;
        CallFault::ALL
            .iter()
            .try_for_each(|kind| writeln!(f, "| call: {kind:?} | {} |", call_faults[*kind as usize]))?;
        writeln!(f, "| wait abandoned | {abandoned_waits} |")?;
        let hours = self.length.as_secs_f64() / 3_600.0;
        writeln!(f, "\n{hours:.1} simulated hours. `Orders` gave a settled order {} times.", self.operations)
    }
}
