//! Words what the probes have shown. A user may pass the report on, so it quotes no reply, address, path or name of theirs.

use std::time::Duration;

use serde_json::json;
use tidegate::embed::{Comparison, Span, Venue};
use tidegate::{ErrorKind, Verdict};

use super::{ProbeFailure, Results};
use crate::doctor::clock;
use crate::doctor::finding::{Check, Finding, counted, listed};

const SEND_IT: &str = "Please send this report to Tidegate's maintainers.";
const SLOW: Duration = Duration::from_secs(1);

pub(super) fn heading(venue: &Venue, is_customised: bool) -> String {
    let host = match venue.ledger_name().split_once('@') {
        _ if venue.access.stand_in().is_some() => "a host that its file does not list".to_owned(),
        Some((_, name)) => format!("its {name} host"),
        None => "its live host".to_owned(),
    };
    format!(
        "Tidegate {} on {}, comparing {} with {}, at {host}{}.\nThis report holds no secret, and can be passed on.",
        env!("CARGO_PKG_VERSION"),
        jiff::Timestamp::now().strftime("%F"),
        venue.name,
        if is_customised { "its file and your settings" } else { "its file" },
        if venue.access.proxy.is_some() { ", through a proxy" } else { "" },
    )
}

pub(super) fn of(venue: &str, results: &Results) -> Vec<Finding> {
    let (comparison, answered) = (&results.comparison, results.round_trips.len());
    let mut findings = vec![match &results.failure {
        Some((route, failure)) => of_failure(route, failure),
        None => Finding::ok(Check::Replies, format!("All {} succeeded.", counted(answered, "call"))),
    }];
    findings.extend(results.round_trips.iter().min().map(|fastest| round_trip(*fastest)));
    findings.extend(comparison.clock().map(|own| clock::judge(own, venue)));
    if answered > 0 {
        findings.extend([limits(comparison), weights(comparison), expected_headers(comparison)].concat());
    }
    findings.extend(unknown_headers(comparison));
    findings.into_iter().map(|finding| finding.at(venue)).collect()
}

fn of_failure(route: &str, failure: &ProbeFailure) -> Finding {
    let problem = |text: &str, cure: &str| Finding::problem(Check::Replies, format!("{route} {text}."), cure);
    match failure {
        ProbeFailure::StoreUnusable => Finding::problem(
            Check::Replies,
            "No call was made: the store cannot be used, so a ban could go unnoticed.",
            "`tidegate doctor` says what is wrong with it.",
        ),
        ProbeFailure::NotAdmitted(error) if error.kind() == ErrorKind::Invalid => problem(
            "was not sent, as the venue's file does not list it as a read",
            "Mend the file's `probes`.",
        ),
        ProbeFailure::NotAdmitted(error) => {
            let left = error.retry_after().map(|left| Span::from(Duration::from_secs(left.as_secs() + 1)));
            let cure =
                left.map_or_else(|| "Try again later.".to_owned(), |left| format!("Try again in {left}."));
            problem(
                &format!("was not sent, as Tidegate refused it: `{}`", error.kind()),
                &format!("{cure} `tidegate status` has the details."),
            )
            .with(json!({ "refused": error.kind().to_string() }))
        }
        ProbeFailure::NoConnection { is_at_proxy: true, .. } => problem(
            "could not connect through the proxy",
            "Check the `proxy` setting, its login, and that it is running.",
        ),
        ProbeFailure::NoConnection { is_tls: true, .. } => problem(
            "could not verify the host's certificate",
            "Check this machine's date. If a private authority signs the certificate, name that in `ca_file`.",
        ),
        ProbeFailure::NoConnection { .. } => problem(
            "could not connect",
            "Check this machine's network, DNS and firewall, and the venue's `upstream`.",
        ),
        ProbeFailure::NoReply { is_timeout } => problem(
            if *is_timeout { "got no reply in time" } else { "lost its connection" },
            "Check the exchange's status page, and this machine's network or proxy.",
        ),
        ProbeFailure::Rejected { status, verdict } => {
            let cure = match (status, verdict) {
                (451, _) => {
                    "The venue does not serve the country of this address. Use its site for that country, if it has one."
                }
                (403, _) => {
                    "A firewall blocks this address, its country or its proxy, or the address has been banned. Wait, or use another."
                }
                (_, Verdict::Banned | Verdict::RateLimited) => {
                    "The address is over a limit. Wait, and look for programs that call the venue without Tidegate."
                }
                (500.., _) => "The venue is failing. Check its status page, and try again later.",
                _ => SEND_IT,
            };
            problem(&format!("was answered with HTTP {status}, which Tidegate reads as `{verdict}`"), cure)
                .with(json!({ "http_status": status, "verdict": verdict.to_string() }))
        }
    }
}

fn round_trip(fastest: Duration) -> Finding {
    let text = format!("The fastest call took {} ms.", fastest.as_millis());
    let finding = match fastest < SLOW {
        true => Finding::ok(Check::RoundTrip, text),
        false => Finding::warning(
            Check::RoundTrip,
            text,
            "Signed calls can expire on so slow a link. Check the network or the proxy.",
        ),
    };
    finding.with(json!({ "round_trip_ms": fastest.as_millis() }))
}

fn limits(comparison: &Comparison) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (pool, limit) in &comparison.limits {
        let (stated, in_file) = (limit.stated, limit.in_file);
        let finding = if stated == in_file {
            Finding::ok(Check::Limits, format!("Pool `{pool}` has a limit of {stated}, as in the file."))
        } else {
            let text = format!("Pool `{pool}` has a limit of {stated}, where the file has {in_file}.");
            Finding::warning(
                Check::Limits,
                text,
                format!("Unless you have set that figure yourself, the file is out of date. {SEND_IT}"),
            )
        };
        findings.push(finding.with(json!({ "pool": pool, "stated": stated, "in_file": in_file })));
    }
    findings.extend(
        findings
            .is_empty()
            .then(|| Finding::ok(Check::Limits, "These replies state no limit, so none was compared.")),
    );
    findings
}

fn weights(comparison: &Comparison) -> Vec<Finding> {
    let mut findings = Vec::new();
    for ((route, pool), cost) in &comparison.costs {
        let (in_file, seen) = (cost.in_file, cost.seen());
        let finding = match seen {
            Some(seen) if seen == in_file => {
                Finding::ok(Check::Weights, format!("{route} costs {seen} in `{pool}`, as in the file."))
            }
            Some(seen) => Finding::warning(
                Check::Weights,
                format!("{route} costs {seen} in `{pool}`, where the file has {in_file}."),
                format!(
                    "Run this again while no bot is calling the venue. If the figure stays, the file is out of date. {SEND_IT}"
                ),
            ),
            None => Finding::ok(
                Check::Weights,
                format!(
                    "The cost of {route} in `{pool}` could not be told, as other calls or a new window changed the count."
                ),
            ),
        };
        findings.push(finding.with(
            json!({ "route": route, "pool": pool, "seen": seen, "in_file": in_file, "rises": cost.rises }),
        ));
    }
    findings.extend(
        findings
            .is_empty()
            .then(|| Finding::ok(Check::Weights, "These replies show no cost, so none was compared.")),
    );
    findings
}

fn expected_headers(comparison: &Comparison) -> Vec<Finding> {
    let named = |has_come: bool| {
        let headers = comparison.expected_headers.iter().filter(|(_, came)| **came == has_come);
        Vec::from_iter(headers.map(|(name, _)| name.clone()))
    };
    let (present, missing) = (named(true), named(false));
    let details = json!({ "present": present, "missing": missing });
    let finding = match (present.is_empty(), missing.is_empty()) {
        (true, true) => {
            Finding::ok(Check::Headers, "The file expects no rate-limit header in these replies.")
        }
        (false, true) => {
            Finding::ok(Check::Headers, format!("As the file expects, the replies have {}.", listed(present)))
        }
        _ => Finding::warning(
            Check::Headers,
            format!("The replies lack {}, so Tidegate may not see other programs' use.", listed(missing)),
            format!(
                "A proxy or a relay may be removing headers. If you use none, the file is out of date. {SEND_IT}"
            ),
        ),
    };
    vec![finding.with(details)]
}

/// Venues send more headers than a limiter needs, so these are only listed.
fn unknown_headers(comparison: &Comparison) -> Option<Finding> {
    let headers = &comparison.unknown_headers;
    let shown = headers
        .iter()
        .map(|(name, value)| value.map_or_else(|| name.clone(), |value| format!("{name}: {value}")));
    let text =
        format!("The file does not know these rate-limit headers: {}.", Vec::from_iter(shown).join(", "));
    (!headers.is_empty()).then(|| Finding::ok(Check::Headers, text).with(json!({ "unknown": headers })))
}
