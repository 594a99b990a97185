//! Finds config mistakes that parse correctly but would leave a setting without effect, such as a mistyped name.

use super::Config;
use crate::spec::built_in;
use crate::spec::document::Node;
use crate::values::Error;
use crate::values::names::{nearest, same};

/// The number of pools is bounded because a route with no `cost` stores a cost for each of them.
const MOST_POOLS: usize = 200;
const MOST_ALIASES: usize = 20;

impl Config {
    pub(super) fn check(&self) -> Result<(), Error> {
        for own in &self.venues {
            self.check_names(own)?;
            check_pools(own, &self.layered(&own.name, built_in::folder, &mut 0)?)?;
            if self.venue(&own.name)?.pools.is_empty() {
                let example = "pools.calls = { limit = 10, period = \"1s\" }";
                return Err(own.error(format!("a new venue needs at least one pool, such as `{example}`")));
            }
            if own.get("pools").is_some() {
                self.check_venues_on_budget_of(&own.name)?;
            }
        }
        // Shared settings are checked when a venue is read, and any one venue will do.
        if let Some(name) = built_in::names().next().filter(|_| !self.shared.is_empty()) {
            self.venue(name)?;
        }
        Ok(())
    }

    /// A change to one venue's pools applies to all that share its budget, so it must suit each of them.
    fn check_venues_on_budget_of(&self, name: &str) -> Result<(), Error> {
        let budget = self.budget_of(name)?;
        for other in built_in::names().filter(|other| *other != name) {
            if same(&self.budget_of(other)?, &budget) {
                self.venue(other)?;
            }
        }
        Ok(())
    }

    /// Refuses a mistyped venue name, which would otherwise define a new venue, and an alias that belongs to another
    /// venue.
    fn check_names(&self, own: &Node) -> Result<(), Error> {
        let stands_alone = ["routes", "hosts", "extends"].iter().any(|key| own.get(key).is_some());
        if let Some(meant) =
            nearest(&own.name, built_in::names()).filter(|meant| *meant != own.name && !stands_alone)
        {
            return Err(own.error(format!("no venue has this name; did you mean `{meant}`?")));
        }
        if let Some(name) = own.get("name")
            && self.resolve(name.text()?).ok().as_ref() != Some(&own.name)
        {
            return Err(name.error(format!("this venue is named `{}` already; remove this line", own.name)));
        }
        let aliases = own.items_of("aliases");
        if let Some(excess) = aliases.get(MOST_ALIASES) {
            return Err(excess.error(format!("a venue may have {MOST_ALIASES} aliases at most")));
        }
        aliases.iter().try_for_each(|alias| match self.resolve(&alias.string()?)? {
            taken if taken != own.name => Err(alias.error(format!("this is a name of `{taken}`"))),
            _ => Ok(()),
        })
    }
}

/// Refuses a mistyped pool name, which would otherwise define a new pool and leave the intended one unchanged.
fn check_pools(own: &Node, whole: &Node) -> Result<(), Error> {
    let (pools, routes) = (whole.entries_of("pools")?, whole.entries_of("routes")?);
    if let Some(excess) = pools.get(MOST_POOLS) {
        return Err(excess.error(format!("a venue may have {MOST_POOLS} pools at most")));
    }
    let is_charged = |pool: &&Node| {
        routes.iter().any(|route| route.get("cost").is_some_and(|cost| cost.get(&pool.name).is_some()))
    };
    let charged: Vec<&str> = pools.iter().filter(is_charged).map(|pool| pool.name.as_str()).collect();
    for pool in own.entries_of("pools")?.iter().filter(|pool| !is_charged(pool)) {
        if let Some(meant) = nearest(&pool.name, charged.iter().copied()) {
            return Err(pool.error(format!("no route names this pool; did you mean `{meant}`?")));
        }
    }
    Ok(())
}
