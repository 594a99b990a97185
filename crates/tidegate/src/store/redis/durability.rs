//! Checks the server for settings that could lose the journal.

use redis::InfoDict;
use tidegate_core::Error;

use super::connection::PrimaryConnection;
use super::server::Server;

pub(super) fn warn_of(server: &Server, durability_risks: &[String]) {
    for risk in durability_risks {
        tracing::warn!("{} could lose the journal: {risk}", server.address);
    }
}

/// What is wrong, and how to put it right.
pub(super) fn durability_risks(primary: &mut PrimaryConnection) -> Result<Vec<String>, Error> {
    // Hosted services often withhold CONFIG, so whatever INFO can tell is taken from there.
    let Some(info) = primary.query_optional::<InfoDict>(&redis::cmd("INFO"))? else {
        return Ok(vec![
            "this user may not run INFO, so persistence, eviction and replicas are unchecked".to_owned(),
        ]);
    };
    let stated = |name| info.get::<String>(name).unwrap_or_default();
    let mut found = Vec::new();
    if stated("aof_enabled") != "1" {
        found.push(
            "a restart loses its latest writes; set `appendonly yes` and `appendfsync always`".to_owned(),
        );
    } else {
        match setting(primary, "appendfsync")?.as_deref() {
            Some("always") if setting(primary, "no-appendfsync-on-rewrite")?.as_deref() == Some("yes") => found
                .push(
                "a power cut during a rewrite loses its latest writes; set `no-appendfsync-on-rewrite no`"
                    .to_owned(),
            ),
            Some("always") => {}
            Some(_) => found.push("a power cut loses its latest writes; set `appendfsync always`".to_owned()),
            None => found.push("this user may not run CONFIG GET, so `appendfsync` is unchecked".to_owned()),
        }
    }
    let policy = stated("maxmemory_policy");
    if policy.starts_with("allkeys") {
        found.push(format!("{policy} can evict it; set `maxmemory-policy noeviction`"));
    }
    let (replicas, _) = primary.count_replicas()?.unwrap_or_default();
    if (replicas > 0 || primary.server.address.sentinel.is_some())
        && primary.server.address.replicas.is_none()
        && setting(primary, "min-replicas-to-write")?.is_none_or(|least| least == "0")
    {
        found.push(
            "a primary that is cut off from its replicas goes on taking writes; add `replicas=1` to the URL"
                .to_owned(),
        );
    }
    Ok(found)
}

fn setting(primary: &mut PrimaryConnection, name: &str) -> Result<Option<String>, Error> {
    let answer: Option<Vec<String>> = primary.query_optional(redis::cmd("CONFIG").arg("GET").arg(name))?;
    Ok(answer.and_then(|mut pair| pair.pop()))
}
