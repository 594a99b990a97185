//! Serde helpers that write amounts and durations in the JSON of snapshots and audit entries.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::values::Span;

/// Writes an amount, without a fraction if it is whole.
pub(crate) fn amount<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if value.fract() == 0.0 {
        serializer.serialize_u64(*value as u64)
    } else {
        serializer.serialize_f64(*value)
    }
}

pub(crate) fn amounts<K: Serialize, S: Serializer>(
    values: &BTreeMap<K, f64>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Amount(#[serde(serialize_with = "amount")] f64);
    serializer.collect_map(values.iter().map(|(key, value)| (key, Amount(*value))))
}

pub(crate) fn millis<S: Serializer>(value: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    value.map(|duration| Span::from(duration).as_millis()).serialize(serializer)
}

pub(crate) fn required_millis<S: Serializer>(value: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    millis(&Some(*value), serializer)
}

pub(crate) fn counts_by_millis<S: Serializer>(
    counts: &[(Duration, u64)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(counts.iter().map(|(bound, count)| (Span::from(*bound).as_millis(), count)))
}
