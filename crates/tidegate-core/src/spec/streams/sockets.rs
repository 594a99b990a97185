//! Reads one entry of `[streams.sockets]`: a kind of socket, its hosts and paths, and its limits.

use std::sync::Arc;

use http::Uri;

use super::{Costs, read_costs};
use crate::spec::access::{read_hosts, socket_url};
use crate::spec::document::Node;
use crate::spec::plain_name;
use crate::spec::pools::{PoolRule, index_of};
use crate::values::Error;

const KEYS: &[&str] = &[
    "hosts",
    "paths",
    "prefix",
    "serves_exits",
    "dial",
    "message",
    "ping",
    "unlisted",
    "topic",
    "distinct",
    "gzip",
    "max_message_bytes",
    "max_topics",
    "max_topic_bytes",
    "max_topics_per_message",
];

#[derive(Debug)]
pub(crate) struct SocketRule {
    pub(crate) name: String,
    /// Each URL, with the label of its REST host, such as `testnet`. `ws` is stored as `http`, which the handshake is.
    pub(crate) hosts: Vec<(String, Uri)>,
    /// The prefixes of the socket's paths. A socket with none takes the paths that no other socket does.
    pub(crate) paths: Vec<String>,
    /// A made-up first segment that chooses this socket at the gateway, where its real paths are the same as another's.
    pub(crate) prefix: Option<String>,
    /// Whether cancels and exits can be sent on the socket. If so, no guess may hold up its dial.
    pub(crate) serves_exits: bool,
    pub(crate) dial: Costs,
    /// What a connection holds for as long as it is open.
    pub(crate) while_open: Costs,
    /// `message` is what every message costs, and `ping` what a ping or pong frame does.
    pub(crate) message: Costs,
    pub(crate) ping: Costs,
    /// The extra cost of a message whose method the file does not list.
    pub(crate) unlisted: Costs,
    /// What each topic holds for as long as it is subscribed.
    pub(crate) topic: Costs,
    /// Pools in which each different value of a field of the subscriptions holds one unit, each with its field.
    pub(crate) distinct: Vec<(Arc<PoolRule>, String)>,
    /// Whether the venue's binary messages are gzipped text.
    pub(crate) gzip: bool,
    pub(crate) max_message_bytes: usize,
    pub(crate) max_topics: usize,
    pub(crate) max_topic_bytes: usize,
    pub(crate) max_topics_per_message: usize,
}

impl SocketRule {
    /// A socket that names no hosts gets those of `streams`.
    pub(crate) fn hosts(node: &Node, streams: &Node) -> Result<Vec<(String, Uri)>, Error> {
        read_hosts(if node.get("hosts").is_some() { node } else { streams }, socket_url)
    }

    pub(super) fn read(node: &Node, streams: &Node, pools: &[Arc<PoolRule>]) -> Result<SocketRule, Error> {
        node.only(KEYS)?;
        let hosts = SocketRule::hosts(node, streams)?;
        let path = |node: &Node| {
            node.convert("a path, which starts with a slash", |text| {
                text.starts_with('/').then(|| text.trim_end_matches('/').to_owned())
            })
        };
        let limit = |key| {
            let whole = |text: &str| text.parse().ok().filter(|count| *count > 0);
            let given = node.read(key, |count| count.convert("a whole number above zero", whole))?;
            Ok::<_, Error>(given.unwrap_or(usize::MAX))
        };
        let (while_open, dial) =
            read_costs(node, "dial", pools)?.into_iter().partition(|(pool, _)| pool.counts_connections);
        let open_pool = |entry: &Node| {
            let pool = &pools[index_of(pools, &entry.name).map_err(|problem| entry.error(problem))?];
            let problem = || entry.error("topics can only be counted in a pool with `open = true`");
            pool.counts_connections.then(|| Arc::clone(pool)).ok_or_else(problem)
        };
        Ok(SocketRule {
            name: plain_name(&Node::scalar("", &node.name)).map_err(|error| node.error(error))?,
            hosts,
            paths: node.read_items("paths", path)?,
            prefix: node.read("prefix", path)?,
            serves_exits: node.read("serves_exits", Node::flag)?.unwrap_or(false),
            dial,
            while_open,
            message: read_costs(node, "message", pools)?,
            ping: read_costs(node, "ping", pools)?,
            unlisted: read_costs(node, "unlisted", pools)?,
            topic: node.read_entries("topic", |entry| Ok((open_pool(entry)?, entry.amount()?)))?,
            distinct: node.read_entries("distinct", |entry| Ok((open_pool(entry)?, entry.string()?)))?,
            gzip: node.read("gzip", Node::flag)?.unwrap_or(false),
            max_message_bytes: limit("max_message_bytes")?,
            max_topics: limit("max_topics")?,
            max_topic_bytes: limit("max_topic_bytes")?,
            max_topics_per_message: limit("max_topics_per_message")?,
        })
    }
}
