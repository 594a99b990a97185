//! Counts the topics that one connection is subscribed to. Some venues drop the whole connection at one topic too many.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::spec::fields::{Fields, unquoted};
use crate::spec::streams::sockets::SocketRule;
use crate::values::{Error, ErrorKind};

/// The most topics that are tracked, which bounds memory where the venue sets no limit.
const MOST_COUNTED: usize = 100_000;

/// The length of each topic, by the topic's hash. The text is not kept, because a topic may be a listen key.
#[derive(Debug, Default)]
pub(crate) struct Topics(HashMap<u64, usize>);

impl Topics {
    pub(crate) fn named(message: &Value, path: &str) -> Topics {
        let mut texts = Vec::new();
        message.visit(path, &mut |found| {
            let items = found.as_array().map_or(std::slice::from_ref(found), Vec::as_slice);
            texts.extend(items.iter().map(unquoted));
        });
        Topics::of(texts.iter().map(String::as_str))
    }

    pub(crate) fn in_url(url: &http::Uri, mark: &str) -> Topics {
        let target = url.path_and_query().map_or("", |target| target.as_str());
        let target = percent_decode_str(target).decode_utf8_lossy();
        Topics::of(target.split(['/', '?', '&', '=']).filter(|part| part.contains(mark)))
    }

    fn of<'a>(texts: impl Iterator<Item = &'a str>) -> Topics {
        Topics(texts.map(|text| (xxh3_64(text.as_bytes()), text.len())).collect())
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
        if is_bounded && self.0.values().chain(wanted.0.values()).sum::<usize>() > socket.max_topic_bytes {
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
            self.0.extend(&topics.0);
        }
    }
}
