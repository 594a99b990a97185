//! Summarises a venue's rules as text, for `tidegate venues` and `tidegate check`.

use super::Venue;
use super::document::{Node, Value};
use super::pools::Scope;
use crate::values::Error;

/// A summary of a venue.
#[derive(Debug, Default)]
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
    /// Describes the venue. This cannot fail for a venue that has been read.
    pub fn outline(&self) -> Result<Outline, Error> {
        let source = &self.source.0;
        let (title, aliases) = (as_text(source.get("title")), source.strings_of("aliases")?);
        let mut outline = Outline { title, aliases, ..Outline::default() };
        let of_streams = source.table_or_empty("streams").entries_of("pools")?;
        let nodes = source.entries_of("pools")?.iter().chain(of_streams);
        for (pool, node) in self.pools.iter().chain(&self.streams.pools).zip(nodes) {
            let size = match pool.counts_connections {
                true => format!("{} open at once", pool.limits.usable),
                false => pool.limits.to_string(),
            };
            let per: Vec<_> = pool.per.iter().map(Scope::to_string).chain(pool.per_field.clone()).collect();
            let (cited, checked) = (as_text(node.get("source")), as_text(node.get("checked")));
            outline.pools.push([pool.name.clone(), size, per.join(" + "), cited, checked]);
        }
        for (route, node) in self.routes.listed.iter().zip(source.entries_of("routes")?) {
            let stated = |key| node.get(key).map(|value| as_text(Some(value)));
            let priority =
                stated("priority").unwrap_or_else(|| route.priority_by_method(&self.orders).to_string());
            let cost = stated("cost").unwrap_or_else(|| "1 in every pool".to_owned());
            outline.routes.push([route.name.clone(), priority, cost]);
            if route.costs.iter().any(|(at, rule)| rule.highest() > Some(self.pools[*at].limits.limit)) {
                outline.unaffordable.push(route.name.clone());
            }
        }
        Ok(outline)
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
