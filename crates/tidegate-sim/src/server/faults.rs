//! Parses the faults that a user injects, and decides which of them hit each call.

use std::collections::{BTreeMap, HashMap};
use std::str::FromStr;
use std::time::{Duration, Instant};

use http::header::{CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use http::{HeaderName, HeaderValue, Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::common::keys::sha256;
use crate::exchange::bot_name;
use crate::json::{merged, unquoted};
use crate::{Request, Response, simulators};

const MAX_FAULTS: usize = 1_000;
/// How many pairs of caller and route get their own random sequence. Any further pairs share one.
const MAX_SEQUENCES: usize = 10_000;
const MAX_DELAY_MS: u64 = 600_000;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
enum Loss {
    Request,
    Reply,
}

/// The fields of a fault's JSON, which `docs/simulator.md` describes.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FaultSpec {
    method: Option<String>,
    path: Option<String>,
    key: Option<String>,
    bot: Option<String>,
    contains: Option<String>,

    times: Option<u64>,
    seconds: Option<f64>,
    after_seconds: f64,
    share: Option<f64>,
    seed: u64,

    lose: Option<Loss>,
    silent: bool,
    status: Option<u16>,
    headers: BTreeMap<String, Value>,
    body: Option<Value>,
    execute: bool,
    delay_ms: u64,
    reply_delay_ms: u64,
    lag_ms: u64,
}

impl FaultSpec {
    fn check(&self) -> Result<(), String> {
        let has_override = self.lose.is_some() || self.status.is_some();
        let has_delay = self.delay_ms > 0 || self.reply_delay_ms > 0;
        let mistakes = [
            (
                !has_override && !has_delay && self.lag_ms == 0,
                "the fault does nothing: give lose, status, delay_ms, reply_delay_ms or lag_ms",
            ),
            (self.lose.is_some() && self.status.is_some(), "give lose or status, not both"),
            (self.silent && self.lose.is_none(), "silent needs lose"),
            (
                self.status.is_none() && (self.execute || self.body.is_some() || !self.headers.is_empty()),
                "headers, body and execute need a status",
            ),
            (self.status.is_some_and(|status| !(200..600).contains(&status)), "status must be 200 to 599"),
            (self.lag_ms > 0 && (has_override || has_delay), "lag_ms needs a fault of its own"),
            (
                self.delay_ms.max(self.reply_delay_ms) > MAX_DELAY_MS,
                "delay_ms and reply_delay_ms must be at most 600000",
            ),
            (self.share.is_some_and(|share| !(0.0..=1.0).contains(&share)), "share must be 0 to 1"),
            (self.times == Some(0), "times must be at least 1"),
            (self.seconds.is_some_and(|seconds| seconds <= 0.0), "seconds must be above 0"),
            (self.after_seconds < 0.0, "after_seconds must not be negative"),
            (
                self.path.as_ref().is_some_and(|path| !path.starts_with('/') || path.contains('?')),
                "path must start with / and have no query; use contains to select by a parameter",
            ),
            (
                self.method.as_ref().is_some_and(|method| Method::from_str(method).is_err()),
                "method must be one HTTP method, such as POST",
            ),
        ];
        mistakes.iter().find(|(is_made, _)| *is_made).map_or(Ok(()), |(_, why)| Err((*why).to_owned()))
    }

    fn reply_override(&self) -> Result<Option<ReplyOverride>, String> {
        if let Some(loss) = self.lose {
            let delivery = if self.silent { Delivery::Silence } else { Delivery::Close };
            return Ok(Some(ReplyOverride { executes: loss == Loss::Reply, delivery }));
        }
        let Some(status) = self.status else { return Ok(None) };
        let (content_type, body) = match &self.body {
            None => ("text/plain", String::new()),
            Some(Value::String(text)) if text.starts_with('<') => ("text/html", text.clone()),
            Some(Value::String(text)) => ("text/plain", text.clone()),
            Some(value) => ("application/json", value.to_string()),
        };
        let mut reply = Response::new(body.into_bytes());
        *reply.status_mut() = StatusCode::from_u16(status).map_err(|error| error.to_string())?;
        for (name, value) in &self.headers {
            let invalid = || format!("headers: {name:?} or its value is not valid in HTTP");
            let name = HeaderName::try_from(name).map_err(|_| invalid())?;
            if name == CONTENT_LENGTH || name == TRANSFER_ENCODING {
                return Err(format!("headers: the simulator sets {name} itself"));
            }
            reply.headers_mut().append(name, HeaderValue::try_from(unquoted(value)).map_err(|_| invalid())?);
        }
        reply.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(content_type));
        Ok(Some(ReplyOverride { executes: self.execute, delivery: Delivery::Reply(Box::new(reply)) }))
    }

    fn selects(&self, request: &Request) -> bool {
        let path = request.uri().path();
        let is_look_up = || {
            let mut posted = simulators().flat_map(|simulator| simulator.posted_look_ups);
            // Some venues take cancels and edits as GETs.
            let is_write = path.contains("/cancel_") || path.ends_with("/cancel") || path.ends_with("/edit");
            (request.method() == Method::GET && !is_write) || posted.any(|end| path.ends_with(end))
        };
        let is_path = |wanted: &str| wanted.strip_suffix('*').map_or(path == wanted, |s| path.starts_with(s));
        let has_text = |text: &str| {
            request.uri().query().is_some_and(|query| query.contains(text))
                || String::from_utf8_lossy(request.body()).contains(text)
        };
        self.method.as_deref().is_none_or(|method| method.eq_ignore_ascii_case(request.method().as_str()))
            && self.path.as_deref().is_none_or(is_path)
            && self.key.as_deref().is_none_or(|key| api_key(request).as_deref() == Some(key))
            && self.bot.as_deref().is_none_or(|bot| bot == bot_name(request))
            && self.contains.as_deref().is_none_or(has_text)
            && (self.lag_ms == 0 || is_look_up())
    }
}

fn api_key(request: &Request) -> Option<String> {
    simulators().find_map(|simulator| (simulator.key_of)(request))
}

/// A fault for a [`Server`](crate::Server), parsed from the JSON that `POST /_sim/faults` takes.
#[derive(Clone, Debug)]
pub struct Fault {
    given: Value,
    spec: Box<FaultSpec>,
    reply_override: Option<ReplyOverride>,
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let fields: serde_json::Map<String, Value> =
            serde_json::from_str(text).map_err(|error| format!("a fault is a JSON object: {error}"))?;
        // Serde's message for a wrong type does not name the field, so each field is first read alone.
        for (name, value) in &fields {
            FaultSpec::deserialize(json!({ name: value })).map_err(|error| format!("{name}: {error}"))?;
        }
        let given = Value::Object(fields);
        let spec = Box::<FaultSpec>::deserialize(&given).map_err(|error| error.to_string())?;
        spec.check()?;
        Ok(Self { reply_override: spec.reply_override()?, given, spec })
    }
}

/// What happens on the client's connection at the end of a call.
#[derive(Clone, Debug)]
pub(super) enum Delivery {
    Reply(Box<Response>),
    Close,
    Silence,
}

/// What the client gets instead of the venue's reply, and whether the venue still executes the call.
#[derive(Clone, Debug)]
pub(super) struct ReplyOverride {
    pub(super) executes: bool,
    pub(super) delivery: Delivery,
}

/// The combined effect of all faults on one call.
#[derive(Debug, Default)]
pub(super) struct Effects {
    pub(super) delay: Duration,
    pub(super) reply_delay: Duration,
    pub(super) lag_ms: u64,
    pub(super) reply_override: Option<ReplyOverride>,
}

#[derive(Debug)]
struct InstalledFault {
    fault: Fault,
    added: Instant,
    hits: u64,
    /// How many calls each caller has made on each route while the fault lasted.
    sequences: HashMap<String, u64>,
}

impl InstalledFault {
    fn is_active(&self) -> bool {
        let spec = &self.fault.spec;
        let age = self.added.elapsed().as_secs_f64() - spec.after_seconds;
        (0.0..spec.seconds.unwrap_or(f64::INFINITY)).contains(&age)
            && spec.times.is_none_or(|times| self.hits < times)
    }

    /// Decides whether the call is among the `share` that the fault hits. Each caller has its own random sequence on
    /// each route, so other traffic cannot change the result. `index` gives two faults with the same seed different
    /// sequences.
    fn is_sampled(&mut self, index: usize, request: &Request) -> bool {
        let Some(share) = self.fault.spec.share else { return true };
        let (bot, key) = (bot_name(request), api_key(request).unwrap_or_default());
        let mut sequence = format!("{bot} {key} {} {}", request.method(), request.uri().path());
        if self.sequences.len() >= MAX_SEQUENCES && !self.sequences.contains_key(&sequence) {
            sequence.clear();
        }
        let prefix = format!("{} {index} {sequence}", self.fault.spec.seed);
        let count = self.sequences.entry(sequence).or_default();
        *count += 1;
        let hash = sha256(&[prefix.as_bytes(), &count.to_be_bytes()]);
        hash.iter().take(6).fold(0.0, |fraction, byte| (fraction + f64::from(*byte)) / 256.0) < share
    }
}

/// The faults of one server, oldest first.
#[derive(Debug, Default)]
pub(super) struct Faults {
    installed: Vec<InstalledFault>,
    /// How many calls a fault has kept from reaching the venue.
    pub(super) intercepted: u64,
}

impl Faults {
    pub(super) fn add(&mut self, fault: Fault) -> Result<(), String> {
        if self.installed.len() >= MAX_FAULTS {
            return Err(format!("there are {MAX_FAULTS} faults already; clear them first"));
        }
        let (added, sequences) = (Instant::now(), HashMap::new());
        self.installed.push(InstalledFault { fault, added, hits: 0, sequences });
        Ok(())
    }

    /// Removes every fault, and returns the list that is left.
    pub(super) fn clear(&mut self) -> Value {
        self.installed.clear();
        self.list()
    }

    pub(super) fn list(&self) -> Value {
        let row = |each: &InstalledFault| {
            merged(each.fault.given.clone(), json!({ "hits": each.hits, "active": each.is_active() }))
        };
        self.installed.iter().map(row).collect()
    }

    /// Finds the faults that hit a call. Their delays add up. Of those that replace the reply, only the oldest applies
    /// and counts a hit.
    pub(super) fn apply(&mut self, request: &Request) -> Effects {
        let mut effects = Effects::default();
        for (index, each) in self.installed.iter_mut().enumerate() {
            let is_hit =
                each.is_active() && each.fault.spec.selects(request) && each.is_sampled(index, request);
            let Fault { spec, reply_override, .. } = &each.fault;
            if is_hit && (reply_override.is_none() || effects.reply_override.is_none()) {
                each.hits += 1;
                effects.delay += Duration::from_millis(spec.delay_ms);
                effects.reply_delay += Duration::from_millis(spec.reply_delay_ms);
                effects.lag_ms = effects.lag_ms.max(spec.lag_ms);
                effects.reply_override = effects.reply_override.or_else(|| reply_override.clone());
            }
        }
        self.intercepted +=
            u64::from(effects.reply_override.as_ref().is_some_and(|reply_override| !reply_override.executes));
        effects
    }
}
