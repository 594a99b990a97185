//! Counts the topics that one connection is subscribed to. Some venues drop the whole connection at one topic too many.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::spec::fields::{Fields, items_of, unquoted};
use crate::spec::streams::Costs;
use crate::spec::streams::sockets::SocketRule;
use crate::values::{Error, ErrorKind, Units};

/// The most topics that are tracked, which bounds memory where the venue sets no limit.
const MOST_COUNTED: usize = 100_000;

/// Topics by their hashes. The text is not kept, because a topic may be a listen key.
#[derive(Debug, Default)]
pub(crate) struct Topics(HashMap<u64, Topic>);

#[derive(Clone, Debug, Default)]
struct Topic {
    bytes: usize,
    /// For each of the socket's `distinct` fields, the hash of its value in the subscription.
    values: Vec<Option<u64>>,
}

impl Topics {
    /// The topics of a message. Each combination of the values at `paths` is one, and an empty path is passed over.
    pub(crate) fn named(
        message: &Value,
        paths: &[String],
        list_after: Option<&str>,
        socket: &SocketRule,
    ) -> Topics {
        let mut combinations: Option<Vec<(u64, usize)>> = None;
        for path in paths {
            let mut parts = Vec::new();
            message.visit(path, &mut |found| {
                for item in items_of(found) {
                    parts.extend(listed_in(&unquoted(item), list_after));
                }
            });
            if !parts.is_empty() {
                let with_parts = |(hash, bytes): (u64, usize)| {
                    parts
                        .iter()
                        .map(move |(part, more)| (xxh3_64_with_seed(&part.to_le_bytes(), hash), bytes + more))
                };
                let longer = combinations
                    .map(|so_far| so_far.into_iter().flat_map(with_parts).take(MOST_COUNTED).collect());
                combinations = longer.or(Some(parts));
            }
        }
        // An address is the same in either case.
        let value_of = |field| Some(xxh3_64(message.text(field)?.to_lowercase().as_bytes()));
        let values: Vec<_> = socket.distinct.iter().map(|(_, field)| value_of(field)).collect();
        let topic = |(hash, bytes)| (hash, Topic { bytes, values: values.clone() });
        Topics(combinations.into_iter().flatten().map(topic).collect())
    }

    pub(crate) fn in_url(url: &http::Uri, mark: &str) -> Topics {
        let target = url.path_and_query().map_or("", |target| target.as_str());
        let target = percent_decode_str(target).decode_utf8_lossy();
        Topics::of(target.split(['/', '?', '&', '=']).filter(|part| part.contains(mark)))
    }

    fn of<'a>(texts: impl Iterator<Item = &'a str>) -> Topics {
        Topics(
            texts
                .map(|text| (xxh3_64(text.as_bytes()), Topic { bytes: text.len(), values: Vec::new() }))
                .collect(),
        )
    }

    /// Adds all the topics or none, and returns those that were new.
    pub(crate) fn add(&mut self, mut wanted: Topics, socket: &SocketRule) -> Result<Topics, Error> {
        let SocketRule { max_topics, max_topics_per_message, .. } = *socket;
        let too_many = |message: String| Err(Error::new(ErrorKind::NeverFits, message));
        if wanted.0.len() > max_topics_per_message {
            return too_many(format!("a message may name only {max_topics_per_message} topics; split it"));
        }
        wanted.0.retain(|topic, _| !self.0.contains_key(topic));
        if self.0.len() + wanted.0.len() > max_topics {
            return too_many(format!("a connection may have only {max_topics} topics; open another"));
        }
        let is_bounded = socket.max_topic_bytes < usize::MAX;
        if is_bounded
            && self.0.values().chain(wanted.0.values()).map(|topic| topic.bytes).sum::<usize>()
                > socket.max_topic_bytes
        {
            let most = socket.max_topic_bytes;
            return too_many(format!("a connection's topics may have only {most} characters; open another"));
        }
        self.restore(&wanted);
        Ok(wanted)
    }

    /// Removes the topics, and returns those that were present.
    pub(crate) fn remove(&mut self, unwanted: &Topics) -> Topics {
        Topics(unwanted.0.keys().filter_map(|topic| self.0.remove_entry(topic)).collect())
    }

    pub(crate) fn restore(&mut self, topics: &Topics) {
        if self.0.len() < MOST_COUNTED {
            self.0.extend(topics.0.clone());
        }
    }

    /// Removes the topics that `others` lacks, and returns whether there were any.
    pub(crate) fn keep_only(&mut self, others: &Topics) -> bool {
        let before = self.0.len();
        self.0.retain(|topic, _| others.0.contains_key(topic));
        self.0.len() < before
    }

    /// What these topics hold in the pools that connections share, beyond what `held` holds already.
    pub(crate) fn costs_beyond(&self, held: &Topics, socket: &SocketRule) -> Costs {
        let new = self.0.keys().filter(|topic| !held.0.contains_key(topic)).count() as u64;
        let by_topic = socket.topic.iter().map(|(pool, cost)| (Arc::clone(pool), cost.scale_up(new, 1)));
        let by_value = socket.distinct.iter().enumerate().map(|(at, (pool, _))| {
            let new = self.values(at).difference(&held.values(at)).count();
            (Arc::clone(pool), Units::whole(new as u64))
        });
        by_topic.chain(by_value).filter(|(_, cost)| *cost > Units::ZERO).collect()
    }

    fn values(&self, at: usize) -> HashSet<u64> {
        self.0.values().filter_map(|topic| *topic.values.get(at)?).collect()
    }
}

/// The hash and the length of each topic in a text. With `:` as `list_after`, `ticker:A,B` has two.
fn listed_in(text: &str, list_after: Option<&str>) -> Vec<(u64, usize)> {
    let Some((start, list)) = list_after.and_then(|mark| text.split_once(mark)) else {
        return vec![(xxh3_64(text.as_bytes()), text.len())];
    };
    let seed = xxh3_64(start.as_bytes());
    list.split(',')
        .map(|item| (xxh3_64_with_seed(item.as_bytes(), seed), text.len() - list.len() + item.len()))
        .collect()
}
