//! An allowance that time does not refill.

use serde::{Deserialize, Serialize};

use crate::values::units::Units;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Quota {
    pub(crate) used: Units,
    /// What has been earned beyond the limit in the venue's file.
    pub(crate) earned: Units,
    /// Everything that has ever been spent.
    pub(crate) spent: Units,
}

impl Quota {
    pub(crate) fn book(&mut self, cost: Units) {
        self.used += cost;
        self.spent += cost;
    }
}
