//! The meter of a quota: a budget that time does not refill. Only the venue's reports can lower its usage.

use serde::{Deserialize, Serialize};

use crate::values::Units;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Quota {
    pub(crate) used: Units,
    /// What the venue has granted beyond the limit in the venue file.
    pub(crate) earned: Units,
    /// The running total of everything that has been booked.
    pub(crate) spent: Units,
}

impl Quota {
    pub(crate) fn book(&mut self, cost: Units) {
        self.used += cost;
        self.spent += cost;
    }
}
