//! Summarises a venue's rules as text, for `tidegate venues` and `tidegate check`.

use super::Venue;
use super::document::{Node, Value};
use super::routes::Route;
use crate::values::error::Error;

/// A summary of a venue.
#[derive(Debug)]
pub struct Outline {
    /// The venue's title.
    pub title: String,
    /// The venue's other names.
    pub aliases: Vec<String>,
    /// For each pool: its name, size, scope, source and the date on which that was checked.
    pub pools: Vec<[String; 5]>,
    /// For each route: its name, priority and costs.
    pub routes: Vec<[String; 3]>,
    /// Routes that cost more than one of their pools holds.
    pub unaffordable: Vec<String>,
}

impl Venue {
    /// Describes the venue.
    ///
    /// # Errors
    /// Never, for a venue that has been read.
    pub fn outline(&self) -> Result<Outline, Error> {
        let source = &self.source.0;
        let of_streams = source.table_or_empty("streams").entries_of("pools")?;
        let nodes = source.entries_of("pools")?.iter().chain(of_streams);
        let pools = self.pools.iter().chain(&self.streams.pools).zip(nodes).map(|(pool, node)| {
            let per: Vec<&str> = pool
                .per
                .iter()
                .map(|scope| scope.as_str())
                .chain(pool.per_field.iter().map(String::as_str))
                .collect();
            [
                pool.name.clone(),
                if pool.is_open {
                    format!("{} open at once", pool.limits.usable)
                } else {
                    pool.limits.to_string()
                },
                per.join(" + "),
                as_text(node.get("source")),
                as_text(node.get("checked")),
            ]
        });
        let routes = self.routes.listed.iter().zip(source.entries_of("routes")?).map(|(route, node)| {
            let priority = node
                .get("priority")
                .map_or_else(|| route.priority_by_method().to_string(), |p| as_text(Some(p)));
            let cost =
                node.get("cost").map_or_else(|| "1 in every pool".to_owned(), |cost| as_text(Some(cost)));
            [route.name.clone(), priority, cost]
        });
        let is_too_costly = |route: &Route| {
            route
                .costs
                .iter()
                .any(|(pool, rule)| rule.highest().is_some_and(|cost| cost > self.pools[*pool].limits.limit))
        };
        Ok(Outline {
            title: as_text(source.get("title")),
            aliases: source.strings_of("aliases")?,
            pools: pools.collect(),
            routes: routes.collect(),
            unaffordable: self
                .routes
                .listed
                .iter()
                .filter(|route| is_too_costly(route))
                .map(|route| route.name.clone())
                .collect(),
        })
    }
}

fn as_text(node: Option<&Node>) -> String {
    match node.map(|node| &node.value) {
        None => String::new(),
        Some(Value::Scalar(text)) => text.replace(char::is_control, " "),
        Some(Value::List(items)) => {
            format!("[{}]", items.iter().map(|item| as_text(Some(item))).collect::<Vec<_>>().join("; "))
        }
        Some(Value::Table(entries)) => entries
            .iter()
            .map(|entry| format!("{} {}", entry.name, as_text(Some(entry))))
            .collect::<Vec<_>>()
            .join(", "),
    }
}
