//! Reads the `audit` settings: where the audit log goes, and how much of it is kept.

use std::path::PathBuf;

use crate::spec::document::{Node, Value};
use crate::values::Error;

/// The `audit` of a config file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuditSettings {
    /// The log's path. No log is written if it is `None`.
    pub file: Option<PathBuf>,
    /// The size at which the log is rotated.
    pub bytes: u64,
    /// How many rotated files are kept.
    pub keep: u32,
}

impl Default for AuditSettings {
    fn default() -> AuditSettings {
        AuditSettings { file: None, bytes: 64_000_000, keep: 5 }
    }
}

impl AuditSettings {
    pub(super) fn overridden_by(&self, node: &Node) -> Result<AuditSettings, Error> {
        if let Value::Scalar(_) = node.value {
            // `audit = true` would otherwise make a file of that name.
            node.convert("a file, such as \"audit.jsonl\"", |_| node.flag().err())?;
            return Ok(AuditSettings { file: Some(node.path()?), ..*self });
        }
        node.only(&["file", "megabytes", "keep_files"])?;
        let megabytes = node.read("megabytes", Node::positive_amount)?;
        Ok(AuditSettings {
            file: node.read("file", Node::path)?.or_else(|| self.file.clone()),
            bytes: megabytes.map_or(self.bytes, |size| (size.to_f64() * 1e6) as u64),
            keep: node.read("keep_files", |count| count.count_up_to(1_000))?.unwrap_or(self.keep),
        })
    }
}
