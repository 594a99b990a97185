//! Finds and connects to the primary: the one host given, the one that the sentinels name, or the cluster node that
//! owns the store's slot.
//!
//! Every key of a store has one hash tag, so there is only ever one server to talk to, and a plain connection
//! will do. The `redis` crate's cluster client would re-send on its own, and cannot WAIT on the same connection.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use redis::io::tcp::TcpSettings;
use redis::io::tcp::socket2::TcpKeepalive;
use redis::{
    Client, Connection, ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo, RedisError, RedisResult,
    TlsCertificates, Value,
};
use tidegate_core::{Error, ErrorKind, printable};

use super::address::{Address, Host, Login};
use super::replicas::Replicas;
use super::script::{ScriptRequest, StoreClock};
use super::tls::certificates;
use crate::runtime::lock;

/// A NAT forgets an idle connection in silence, and the next order on it would then fail for a timeout.
const KEEP_ALIVE_AFTER: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: usize = 3;
const MOST_HOSTS: usize = 64;

/// What the connections of one store share.
#[derive(Debug)]
pub(super) struct Server {
    pub(super) address: Address,
    pub(super) clock: StoreClock,
    pub(super) replicas: Replicas,
    certificates: Option<TlsCertificates>,
    /// The hosts to try, the likeliest first.
    hosts: Mutex<VecDeque<Host>>,
    /// The primary as last found. After a failover by hand the old one goes on answering, so every connection must
    /// follow this.
    primary: Mutex<Option<Host>>,
    /// When the server was last waited for in vain, unless it has answered since.
    silent_at: Mutex<Option<Instant>>,
}

impl Server {
    pub(super) fn new(address: Address) -> Result<Server, Error> {
        Ok(Server {
            certificates: address.is_tls.then(|| certificates(&address)).transpose()?,
            hosts: Mutex::new(address.hosts.iter().cloned().collect()),
            primary: Mutex::default(),
            silent_at: Mutex::default(),
            clock: StoreClock::default(),
            replicas: Replicas::default(),
            address,
        })
    }

    pub(super) fn key(&self, name: &str) -> String {
        format!("{}:{{fleet}}:{name}", self.address.prefix)
    }

    /// Connects to the primary. Each known host gets one try.
    pub(super) fn dial(&self) -> Result<(Connection, Host), Error> {
        let hosts = lock(&self.hosts).clone();
        let mut causes = Vec::new();
        for host in hosts {
            match self.dial_through(&host) {
                Ok((connection, primary)) => {
                    *lock(&self.primary) = Some(primary.clone());
                    return Ok((connection, primary));
                }
                Err(cause) => causes.push(cause),
            }
            self.demote(&host);
        }
        causes.dedup();
        Err(self.problem(causes.join("; ")))
    }

    pub(super) fn note_silence(&self) {
        *lock(&self.silent_at) = Some(Instant::now());
    }

    pub(super) fn end_silence(&self) {
        *lock(&self.silent_at) = None;
    }

    /// Whether waiting for the server has just proved useless, so that a new limiter need not wait too.
    pub(super) fn is_silent(&self) -> bool {
        lock(&self.silent_at).is_some_and(|at| at.elapsed() < self.address.timeout * 2)
    }

    pub(super) fn is_primary(&self, host: &Host) -> bool {
        lock(&self.primary).as_ref() == Some(host)
    }

    /// Asks one sentinel whether the primary has changed. `kept` saves a handshake the next time.
    pub(super) fn check_primary(&self, kept: &mut Option<(Connection, Host)>) {
        let sentinel = lock(&self.hosts).front().cloned();
        let (Some(sentinel), Some(name)) = (sentinel, &self.address.sentinel) else { return };
        match self.ask_sentinel(&sentinel, name, kept) {
            Ok(primary) => *lock(&self.primary) = Some(primary),
            Err(_) => self.demote(&sentinel),
        }
    }

    fn dial_through(&self, first: &Host) -> Result<(Connection, Host), String> {
        let mut host = match &self.address.sentinel {
            Some(name) => self.ask_sentinel(first, name, &mut None)?,
            None => first.clone(),
        };
        for _ in 0..=MOST_REDIRECTS {
            // A signal cuts a read short, and the client does not take it up again.
            let is_cut_short = |error: &RedisError| {
                error.is_io_error() && !error.is_timeout() && !error.is_connection_refusal()
            };
            match self
                .handshake(&host)
                .or_else(|error| if is_cut_short(&error) { self.handshake(&host) } else { Err(error) })
            {
                Ok(mut connection) => {
                    self.discover_cluster(&mut connection, &host);
                    return Ok((connection, host));
                }
                Err(error) => host = moved_to(&error, &host).ok_or_else(|| self.explain(&host, &error))?,
            }
        }
        Err("the cluster's nodes disagree about which of them has the store".to_owned())
    }

    fn ask_sentinel(
        &self,
        sentinel: &Host,
        name: &str,
        kept: &mut Option<(Connection, Host)>,
    ) -> Result<Host, String> {
        let open = kept.take().filter(|(_, host)| host == sentinel).map(|(connection, _)| Ok(connection));
        let open = open.unwrap_or_else(|| self.connect(sentinel, &self.address.sentinel_login, 0));
        let answer = open.and_then(|mut connection| {
            let answer =
                redis::cmd("SENTINEL").arg("get-master-addr-by-name").arg(name).query(&mut connection)?;
            *kept = Some((connection, sentinel.clone()));
            Ok(answer)
        });
        match answer {
            Ok(Some((name, port))) => Ok(Host { name, port }),
            Ok(None) => Err(format!("the sentinels know no primary named `{}`", printable(name))),
            Err(error) if is_about_login(&error) => {
                Err("the sentinels want another `sentinel_user` or `sentinel_password`".to_owned())
            }
            Err(error) => Err(format!("sentinel {}", self.explain(sentinel, &error))),
        }
    }

    fn handshake(&self, host: &Host) -> RedisResult<Connection> {
        let mut connection = self.connect(host, &self.address.login, self.address.database)?;
        ScriptRequest::new("open", &[self.key("store")]).run(&mut connection, self)?;
        Ok(connection)
    }

    fn connect(&self, host: &Host, login: &Login, database: u32) -> RedisResult<Connection> {
        let (host, port, timeout) = (host.name.clone(), host.port, self.address.timeout);
        let mut settings = RedisConnectionInfo::default().set_db(database.into()).set_skip_set_lib_name();
        if let Some(user) = &login.user {
            settings = settings.set_username(user);
        }
        if let Some(password) = &login.password {
            settings = settings.set_password(password);
        }
        let place = match self.certificates {
            Some(_) => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
            None => ConnectionAddr::Tcp(host, port),
        };
        let info = place.into_connection_info()?.set_redis_settings(settings);
        let keep_alive = TcpKeepalive::new().with_time(KEEP_ALIVE_AFTER);
        let info = info.set_tcp_settings(TcpSettings::default().set_nodelay(true).set_keepalive(keep_alive));
        let client = match &self.certificates {
            Some(certificates) => Client::build_with_tls(info, certificates.clone())?,
            None => Client::open(info)?,
        };
        let connection = client.get_connection_with_timeout(timeout)?;
        connection.set_read_timeout(Some(timeout))?;
        connection.set_write_timeout(Some(timeout))?;
        Ok(connection)
    }

    /// Learns a cluster's other nodes, which can redirect to the store when those in the URL are down.
    fn discover_cluster(&self, connection: &mut Connection, primary: &Host) {
        if self.address.sentinel.is_some() {
            return;
        }
        // Outside a cluster this is an error.
        let ranges: Vec<Vec<Value>> =
            redis::cmd("CLUSTER").arg("SLOTS").query(connection).unwrap_or_default();
        let nodes = ranges.iter().flat_map(|range| range.iter().skip(2)).filter_map(|node| {
            let [name, port, ..] = node.as_sequence()? else { return None };
            let name: String = redis::from_redis_value_ref(name).ok()?;
            Some(cluster_host(primary, &name, redis::from_redis_value_ref(port).ok()?))
        });
        let mut hosts = lock(&self.hosts);
        let mut known = VecDeque::from([primary.clone()]);
        for host in self.address.hosts.iter().cloned().chain(nodes).take(MOST_HOSTS) {
            if !known.contains(&host) {
                known.push_back(host);
            }
        }
        *hosts = known;
    }

    /// Has the other hosts tried before this one, from now on.
    pub(super) fn demote(&self, host: &Host) {
        lock(&self.hosts).make_contiguous().sort_by_key(|known| known == host);
    }

    pub(super) fn explain(&self, host: &Host, error: &RedisError) -> String {
        let message = self.address.without_passwords(error.to_string());
        match error.code() {
            Some("NOAUTH") => "it wants a password; write the URL as redis://USER:PASSWORD@HOST".to_owned(),
            _ if is_about_login(error) => "it refuses the user or the password".to_owned(),
            Some("READONLY") => format!("{host} is a replica; name the primary, or its sentinels"),
            Some("NEWER") => {
                format!(
                    "it has format {}, from a newer Tidegate; upgrade",
                    printable(error.detail().unwrap_or("?"))
                )
            }
            Some("WRONGTYPE") => "its keys belong to another program; choose another `prefix`".to_owned(),
            _ if error.is_timeout() => format!("{host} gave no answer in {:?}", self.address.timeout),
            _ if error.is_connection_refusal() => format!("{host} refuses connections"),
            _ if error.is_connection_dropped() && !self.address.is_tls && lock(&self.primary).is_none() => {
                format!("{host} closed the connection; if it wants TLS, start the URL with rediss://")
            }
            _ => format!("{host}: {message}"),
        }
    }

    pub(super) fn problem(&self, cause: impl Display) -> Error {
        Error::new(ErrorKind::Store, format!("cannot use the store {}: {cause}", self.address))
    }
}

fn is_about_login(error: &RedisError) -> bool {
    error.kind() == redis::ErrorKind::AuthenticationFailed
        || matches!(error.code(), Some("NOAUTH" | "WRONGPASS"))
}

fn moved_to(error: &RedisError, from: &Host) -> Option<Host> {
    let (node, _) = error.redirect_node().filter(|_| error.code() == Some("MOVED"))?;
    let (name, port) = node.rsplit_once(':')?;
    Some(cluster_host(from, name, port.parse().ok()?))
}

/// In a cluster's replies, an empty host name means the node that is replying.
fn cluster_host(reporter: &Host, name: &str, port: u16) -> Host {
    let name = if name.is_empty() { &reporter.name } else { name.trim_matches(['[', ']']) };
    Host { name: name.to_owned(), port }
}
