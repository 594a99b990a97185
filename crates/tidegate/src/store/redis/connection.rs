//! One connection to whichever server is the primary. It is made when needed, and made again when it fails.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use redis::{Cmd, Connection, FromRedisValue, RedisResult};
use tidegate_core::Error;

use super::address::Host;
use super::script::{ScriptReply, ScriptRequest};
use super::server::Server;
use crate::runtime::fork::Work;

/// How often to ask again while a cluster is moving our slot.
const MIGRATION_POLL: Duration = Duration::from_millis(10);

/// A forked child inherits the socket, but never uses it: it opens the store afresh.
pub(super) struct PrimaryConnection {
    pub(super) server: Arc<Server>,
    open: Option<(Connection, Host)>,
}

impl PrimaryConnection {
    pub(super) fn new(server: &Arc<Server>) -> PrimaryConnection {
        PrimaryConnection { server: Arc::clone(server), open: None }
    }

    pub(super) fn connect(&mut self) -> Result<(), Error> {
        self.execute(|_, _| Ok(()))
    }

    /// After an error, a write may or may not have happened.
    pub(super) fn run(&mut self, request: &ScriptRequest<'_>) -> Result<ScriptReply, Error> {
        self.execute(|connection, server| request.run(connection, server))
    }

    /// Runs a command that the user may lack the right to. `None` if the server refuses it.
    pub(super) fn query_optional<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<Option<T>, Error> {
        self.execute(|connection, _| match command.query(connection) {
            Err(error) if error.code().is_some_and(|code| !["BUSY", "LOADING"].contains(&code)) => Ok(None),
            answer => answer.map(Some),
        })
    }

    /// Runs a command that is about this connection's writes, and so cannot be sent on another.
    pub(super) fn follow_up<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T, Error> {
        let Some((mut connection, host)) = self.take_open() else {
            return Err(self.server.problem("the primary has changed during a write"));
        };
        let failed = |error| self.server.problem(self.server.explain(&host, &error));
        let answer = command.query(&mut connection).map_err(failed)?;
        self.open = Some((connection, host));
        Ok(answer)
    }

    pub(super) fn host(&self) -> Option<&Host> {
        self.open.as_ref().map(|(_, host)| host)
    }

    /// Closes the connection, so that the next request looks for the primary again.
    pub(super) fn disconnect(&mut self) {
        self.open = None;
    }

    fn execute<T>(&mut self, ask: impl Fn(&mut Connection, &Server) -> RedisResult<T>) -> Result<T, Error> {
        let started = Instant::now();
        let answer = self.execute_with_retries(started, ask);
        if answer.is_err() && started.elapsed() >= self.server.address.timeout {
            self.server.note_silence();
        } else {
            self.server.end_silence();
        }
        answer
    }

    fn execute_with_retries<T>(
        &mut self,
        started: Instant,
        ask: impl Fn(&mut Connection, &Server) -> RedisResult<T>,
    ) -> Result<T, Error> {
        // A connection may have been closed while it was idle, or its server may have stepped down.
        let mut may_redial = true;
        loop {
            let (mut connection, host) = self.take_open().map(Ok).unwrap_or_else(|| {
                // Looking up a name and loading certificates take locks that a forked child would need.
                let _work = Work::begin();
                self.server.dial()
            })?;
            match ask(&mut connection, &self.server) {
                Ok(answer) => {
                    self.open = Some((connection, host));
                    return Ok(answer);
                }
                Err(error)
                    if matches!(error.code(), Some("ASK" | "TRYAGAIN"))
                        && started.elapsed() < self.server.address.timeout =>
                {
                    self.open = Some((connection, host));
                    std::thread::sleep(MIGRATION_POLL);
                }
                Err(error) if may_redial && !error.is_timeout() => may_redial = false,
                Err(error) => {
                    self.server.demote(&host);
                    return Err(self.server.problem(self.server.explain(&host, &error)));
                }
            }
        }
    }

    fn take_open(&mut self) -> Option<(Connection, Host)> {
        self.open.take().filter(|(_, host)| self.server.is_primary(host))
    }
}

impl fmt::Debug for PrimaryConnection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrimaryConnection").field("host", &self.host()).finish_non_exhaustive()
    }
}
