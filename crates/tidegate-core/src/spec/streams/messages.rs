//! Reads one entry of `[streams.messages]`: what a kind of message does, and what it costs.

use std::sync::Arc;

use serde_json::Value;

use super::{Costs, read_costs};
use crate::spec::document::Node;
use crate::spec::expr::Condition;
use crate::spec::fields::Fields;
use crate::spec::pools::PoolRule;
use crate::spec::route_table::RouteTable;
use crate::values::Error;
use crate::values::names::{same, suggest};

const KEYS: &[&str] =
    &["as", "cost", "params", "fields", "subscribes", "unsubscribes", "login", "heartbeat", "pong"];

#[derive(Debug)]
pub(crate) struct MessageRule {
    /// The method, in lower case. A final `*` matches any ending.
    pub(crate) method: String,
    /// The condition after a `?` in the name, which chooses among the messages of one method.
    selector: Condition,
    name_length: usize,
    pub(crate) costs: Costs,
    pub(crate) effect: Effect,
}

#[derive(Debug)]
pub(crate) enum Effect {
    None,
    /// The message does what this REST call does.
    RestCall {
        method: String,
        path: String,
        field_map: FieldMap,
    },
    /// The next two variants hold the paths of a topic's parts, such as its channel and its product.
    Subscribes(Vec<String>),
    Unsubscribes(Vec<String>),
    /// Holds the path of the API key.
    LogsIn(String),
    Heartbeat,
    /// The answer to a ping that the venue sent as a message.
    Pong,
}

/// Where a message has the body and the headers of the REST call that it stands for.
#[derive(Clone, Debug, Default)]
pub(crate) struct FieldMap {
    /// The first of these paths that is present holds the body. If none is, the whole message is the body.
    pub(crate) params: Vec<String>,
    /// Each further REST field or `header:NAME`, with the paths in the message that may hold it.
    pub(crate) fields: Vec<(String, Vec<String>)>,
}

impl FieldMap {
    /// A copy of this map, with the `params` and `fields` of a table added.
    pub(super) fn with(&self, node: &Node) -> Result<FieldMap, Error> {
        let mut field_map = self.clone();
        if node.get("params").is_some() {
            field_map.params = node.strings_of("params")?;
        }
        for field in node.entries_of("fields")? {
            let paths = field.items().iter().map(Node::string).collect::<Result<_, _>>()?;
            field_map.fields.push((field.name.clone(), paths));
        }
        Ok(field_map)
    }
}

impl MessageRule {
    pub(super) fn read(
        node: &Node,
        field_map: &FieldMap,
        pools: &[Arc<PoolRule>],
        routes: &RouteTable,
    ) -> Result<MessageRule, Error> {
        node.only(KEYS)?;
        let rest_call = |name: &Node| {
            let (given, names) = (name.text()?, || routes.listed.iter().map(|route| route.name.as_str()));
            let parts = given.split_once(' ').filter(|_| names().any(|known| is_named(known, given)));
            let (method, path) = parts
                .ok_or_else(|| name.error(format!("no route has this name; {}", suggest(given, names()))))?;
            Ok(Effect::RestCall {
                method: method.to_owned(),
                path: path.to_owned(),
                field_map: field_map.with(node)?,
            })
        };
        let paths = |paths: &Node| paths.items().iter().map(Node::string).collect::<Result<Vec<_>, _>>();
        let effects = [
            node.read("as", rest_call)?,
            node.read("subscribes", paths)?.map(Effect::Subscribes),
            node.read("unsubscribes", paths)?.map(Effect::Unsubscribes),
            node.read("login", Node::string)?.map(Effect::LogsIn),
            node.read("heartbeat", Node::flag)?.filter(|is_one| *is_one).map(|_| Effect::Heartbeat),
            node.read("pong", Node::flag)?.filter(|is_one| *is_one).map(|_| Effect::Pong),
        ];
        let mut effects = effects.into_iter().flatten();
        let (effect, None) = (effects.next().unwrap_or(Effect::None), effects.next()) else {
            return Err(node.error(
                "give only one of `as`, `subscribes`, `unsubscribes`, `login`, `heartbeat` and `pong`",
            ));
        };
        let (method, tests) = node.name.split_once('?').unwrap_or((&node.name, ""));
        Ok(MessageRule {
            method: method.trim().to_ascii_lowercase(),
            selector: match tests {
                "" => Condition::default(),
                _ => tests.parse().map_err(|problem| node.error(problem))?,
            },
            name_length: method.trim().len() + tests.len(),
            costs: read_costs(node, "cost", pools)?,
            effect,
        })
    }

    /// Sorts exact names before patterns, and otherwise the longer first.
    pub(super) fn generality(&self) -> impl Ord + use<> {
        (self.method.ends_with('*'), std::cmp::Reverse(self.name_length))
    }

    /// `method` is in lower case.
    pub(crate) fn applies(&self, method: &str, message: &Value) -> bool {
        let is_named =
            self.method.strip_suffix('*').map_or(self.method == method, |at| method.starts_with(at));
        is_named && self.selector.holds(message)
    }
}

/// Whether `given` names the route. A route for any method matches its path under each method, and a placeholder matches
/// any segment. A route's condition is left for each message's body to meet.
fn is_named(route: &str, given: &str) -> bool {
    let path = route.split('?').next().unwrap_or(route).trim_end();
    let fits = |(own, given): (&str, &str)| own == "*" || own.starts_with('{') || same(own, given);
    let has_segments = path.split('/').count() == given.split('/').count()
        && path.split('/').zip(given.split('/')).all(fits);
    same(route, given) || has_segments || path.strip_prefix("* ").is_some_and(|path| given.ends_with(path))
}

pub(crate) fn first_at(json: &Value, paths: &[String]) -> Option<Value> {
    let mut first = None;
    for path in paths {
        json.visit(path, &mut |value| {
            first.get_or_insert_with(|| value.clone());
        });
    }
    first
}
