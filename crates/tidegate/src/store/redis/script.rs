//! Calls `store.lua`, and follows the store's clock by the times in its replies.

use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use redis::{Connection, RedisResult, Script, ToRedisArgs};
use tidegate_core::{ClockOffset, Span, Time, UnixTime};

use super::server::Server;
use crate::runtime::lock;
use crate::runtime::uptime::{Origin, uptime};

const SOURCE: &str = include_str!("store.lua");
static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(SOURCE));

/// One call of the script. Sending it twice does no harm.
#[derive(Debug)]
pub(super) struct ScriptRequest<'a> {
    operation: &'static str,
    keys: &'a [String],
    arguments: Vec<Vec<u8>>,
}

#[derive(Debug)]
pub(super) struct ScriptReply {
    pub(super) status: String,
    pub(super) now: Time,
    pub(super) wall: UnixTime,
    /// An empty value is an absent record.
    pub(super) values: Vec<Vec<u8>>,
    pub(super) round_trip: Duration,
}

/// The store's time, as this machine knows it.
#[derive(Debug, Default)]
pub(super) struct StoreClock {
    pub(super) origin: Origin,
    /// The offset, and the latest time that the store has stated.
    offset: Mutex<Option<(ClockOffset, Time)>>,
}

impl StoreClock {
    fn sample(&self, stated: Time, sent: Span, received: Span) {
        let (fresh, mut known) = (ClockOffset::take(stated, sent, received), lock(&self.offset));
        let offset = known.map_or(fresh, |(offset, _)| offset.narrowed(fresh));
        self.origin.set(offset.origin());
        *known = Some((offset, stated));
    }
}

impl<'a> ScriptRequest<'a> {
    pub(super) fn new(operation: &'static str, keys: &'a [String]) -> ScriptRequest<'a> {
        ScriptRequest { operation, keys, arguments: Vec::new() }
    }

    pub(super) fn with(mut self, argument: impl ToRedisArgs) -> ScriptRequest<'a> {
        argument.write_redis_args(&mut self.arguments);
        self
    }

    /// Adds a list, led by its length.
    pub(super) fn with_list(self, list: impl ToRedisArgs) -> ScriptRequest<'a> {
        let mut items = list.to_redis_args();
        let mut request = self.with(items.len());
        request.arguments.append(&mut items);
        request
    }

    /// The server ignores a request that reaches it after the client's timeout. So a reply of `late` that does arrive
    /// in time means that the server's clock has jumped, and the request is sent again with the right time.
    pub(super) fn run(&self, connection: &mut Connection, server: &Server) -> RedisResult<ScriptReply> {
        match self.send(connection, server, None)? {
            late if late.status == "late" => self.send(connection, server, Some(server.clock.origin.time())),
            reply => Ok(reply),
        }
    }

    fn send(
        &self,
        connection: &mut Connection,
        server: &Server,
        time: Option<Time>,
    ) -> RedisResult<ScriptReply> {
        let known = *lock(&server.clock.offset);
        let sent = uptime();
        let (seen, deadline) = known.map_or_else(Default::default, |(offset, seen)| {
            (seen, offset.at_most(sent) + server.address.timeout.into())
        });
        let times = [seen.0, deadline.0, time.unwrap_or_default().0];
        let mut call = |command: &str, script: &str| {
            let mut command = redis::cmd(command);
            command.arg(script).arg(self.keys.len()).arg(self.keys).arg(self.operation).arg(&times);
            command.arg(&self.arguments).query(connection)
        };
        let (status, now, wall, values): (String, _, _, _) = match call("EVALSHA", SCRIPT.get_hash()) {
            Err(error) if error.code() == Some("NOSCRIPT") => call("EVAL", SOURCE)?,
            reply => reply?,
        };
        let (now, received) = (Time(now), uptime());
        if status != "late" {
            server.clock.sample(now, sent, received);
        }
        let round_trip = (received - sent).duration();
        Ok(ScriptReply { status, now, wall: UnixTime(wall), values, round_trip })
    }
}
