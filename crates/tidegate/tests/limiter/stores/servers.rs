//! Real Redis servers on free loopback ports. `REDIS_SERVER` names another program, such as `valkey-server`.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::{FromRedisValue, RedisResult};
use tokio::net::TcpSocket;

use crate::bench::{millis, secs};

/// A shell script that passes signals to the server and confirms each. It cleans up once its input closes, so no server
/// outlives the tests even if they are killed.
const SUPERVISOR: &str = r#""$@" >/dev/null & while read -r signal; do
    if [ "$signal" = AGAIN ]; then "$@" >/dev/null & else kill -"$signal" $!; fi
    if [ "$signal" = KILL ]; then wait $!; dead=$!; fi
    echo
done; [ "$dead" = $! ] || kill -KILL $!; wait; rm -rf "$PWD""#;
const DURABLE: &str = "appendonly yes\nappendfsync always";

static PROGRAM: LazyLock<String> = LazyLock::new(|| {
    let program = std::env::var("REDIS_SERVER").unwrap_or_else(|_| "redis-server".to_owned());
    // Only once: the signal of a child that ends so soon can interrupt another thread's read.
    let version = Command::new(&program).arg("--version").output();
    assert!(version.is_ok(), "these tests need {program}; scripts/test installs it");
    program
});

#[track_caller]
pub(crate) fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < secs(60), "it never came about that {what}");
        std::thread::sleep(millis(10));
    }
}

/// A port that refuses connections, and that the system gives to nobody else for as long as this lives. A server
/// that is told to can still listen on it, so none loses its port before it starts or while it is down.
pub(super) fn reserve_port() -> (TcpSocket, u16) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}

pub(super) struct Server {
    pub(super) port: u16,
    folder: PathBuf,
    supervisor: Mutex<Child>,
    _ports: [TcpSocket; 2],
}

impl Server {
    /// With no persistence.
    pub(super) fn plain() -> Server {
        Server::with("")
    }

    pub(super) fn durable() -> Server {
        Server::with(DURABLE)
    }

    pub(super) fn with(settings: &str) -> Server {
        Server::start(settings, &[])
    }

    fn start(settings: &str, flags: &[&str]) -> Server {
        let ((first, port), (second, other_port)) = (reserve_port(), reserve_port());
        let folder = tempfile::tempdir().unwrap().keep();
        let settings = settings.replace("FREE_PORT", &other_port.to_string());
        std::fs::write(
            folder.join("conf"),
            format!("bind 127.0.0.1\nport {port}\nlogfile log\n{settings}\n"),
        )
        .unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", SUPERVISOR, "keeper", &PROGRAM, "./conf"]).args(flags).current_dir(&folder);
        let supervisor = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let server = Server { port, folder, supervisor: supervisor.unwrap().into(), _ports: [first, second] };
        eventually("the server starts", || server.is_up());
        server
    }

    fn is_up(&self) -> bool {
        self.try_query::<String>("PING").map_or_else(|error| error.code() == Some("NOAUTH"), |_| true)
    }

    pub(super) fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn try_query<T: FromRedisValue>(&self, line: &str) -> RedisResult<T> {
        let mut connection = redis::Client::open(self.url())?.get_connection_with_timeout(secs(30))?;
        redis::Cmd::new().arg(line.split(' ').collect::<Vec<_>>()).query(&mut connection)
    }

    #[track_caller]
    pub(super) fn query<T: FromRedisValue>(&self, line: &str) -> T {
        self.try_query(line).unwrap()
    }

    #[track_caller]
    pub(super) fn run(&self, line: &str) {
        self.query::<redis::Value>(line);
    }

    pub(super) fn reply_contains(&self, line: &str, text: &str) -> bool {
        self.try_query::<String>(line).is_ok_and(|answer| answer.contains(text))
    }

    fn signal(&self, name: &str) {
        let mut supervisor = self.supervisor.lock();
        writeln!(supervisor.stdin.as_ref().unwrap(), "{name}").unwrap();
        supervisor.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    }

    pub(super) fn kill(&self) {
        self.signal("KILL");
        eventually("the server dies", || {
            self.try_query::<String>("PING").is_err_and(|error| error.is_connection_refusal())
        });
    }

    pub(super) fn restart(&self) {
        self.signal("AGAIN");
        eventually("the server is back", || self.is_up());
    }

    /// As `kill -STOP` does.
    pub(super) fn pause(&self) {
        let mut connection = redis::Client::open(self.url()).unwrap().get_connection().unwrap();
        connection.set_read_timeout(Some(Duration::from_millis(100))).unwrap();
        self.signal("STOP");
        eventually("the server stops", || redis::cmd("PING").exec(&mut connection).is_err());
    }

    pub(super) fn resume(&self) {
        self.signal("CONT");
    }

    pub(super) fn replica(&self) -> Server {
        self.run("CONFIG SET repl-diskless-sync-delay 0");
        let replica = Server::with(&format!("replicaof 127.0.0.1 {}", self.port));
        self.await_replica();
        replica
    }

    fn await_replica(&self) {
        eventually("the replica is in step", || self.reply_contains("INFO replication", "state=online"));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // This closes its input first.
        self.supervisor.get_mut().wait().unwrap();
    }
}

/// A primary, its replica and three sentinels.
pub(super) struct Sentinels {
    pub(super) primary: Server,
    pub(super) replica: Server,
    pub(super) sentinels: [Server; 3],
}

impl Sentinels {
    /// A primary that is only slow is never replaced.
    pub(super) fn start() -> Sentinels {
        let primary = Server::plain();
        let replica = primary.replica();
        let settings = format!(
            "sentinel monitor main 127.0.0.1 {} 2\nsentinel down-after-milliseconds main 600000\n\
             sentinel failover-timeout main 2000",
            primary.port
        );
        let sentinels = [(); 3].map(|()| Server::start(&settings, &["--sentinel"]));
        // After a stall of 2 s a sentinel would do nothing for 30, and then find the replica too stale to promote.
        for sentinel in &sentinels {
            sentinel.run("SENTINEL DEBUG tilt-period 1");
        }
        Sentinels { primary, replica, sentinels }
    }

    /// The sentinels that are alive replace it after a second.
    pub(super) fn kill_primary(&self) {
        self.primary.kill();
        for sentinel in self.sentinels.iter().filter(|sentinel| sentinel.is_up()) {
            sentinel.run("SENTINEL SET main down-after-milliseconds 1000");
        }
    }

    pub(super) fn url(&self) -> String {
        let hosts = self.sentinels.each_ref().map(|sentinel| format!("127.0.0.1:{}", sentinel.port));
        format!("redis://{}?sentinel=main", hosts.join(","))
    }

    /// Makes the sentinels name whatever is at this port as the primary, without reconfiguring any server.
    pub(super) fn name(&self, port: u16) {
        for sentinel in &self.sentinels {
            sentinel.run("SENTINEL REMOVE main");
            sentinel.run(&format!("SENTINEL MONITOR main 127.0.0.1 {port} 2"));
            sentinel.run("SENTINEL SET main down-after-milliseconds 600000");
        }
    }

    pub(super) fn await_quorum(&self) {
        for sentinel in &self.sentinels {
            eventually("the sentinels meet", || {
                sentinel.reply_contains("INFO sentinel", "slaves=1,sentinels=3")
            });
        }
    }
}

/// Three primaries. The first has nearly every slot, and the store's among them; the URL names only the last.
pub(super) struct Cluster {
    pub(super) nodes: [Server; 3],
}

impl Cluster {
    /// A node that is slow must not pass for a dead one. But one that has is forgiven only after twice this.
    pub(super) const NODE_TIMEOUT: Duration = secs(15);

    pub(super) fn start() -> Cluster {
        let nodes = [(); 3].map(|()| Cluster::node());
        for (at, (node, slots)) in nodes.iter().zip(["2 16383", "1 1", "0 0"]).enumerate() {
            node.run(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
            node.run(&format!("CLUSTER SET-CONFIG-EPOCH {}", at + 1));
        }
        for at in 0..3 {
            Cluster::meet(&nodes[at], &nodes[(at + 1) % 3]);
        }
        for node in &nodes {
            eventually("the cluster forms", || node.reply_contains("CLUSTER INFO", "cluster_state:ok"));
        }
        Cluster { nodes }
    }

    fn node() -> Server {
        Server::with(&format!(
            "cluster-enabled yes\ncluster-port FREE_PORT\ncluster-node-timeout {}\nrepl-diskless-sync-delay 0\n\
             cluster-replica-validity-factor 0",
            Cluster::NODE_TIMEOUT.as_millis()
        ))
    }

    fn meet(node: &Server, other: &Server) {
        let [_, bus]: [String; 2] = other.query("CONFIG GET cluster-port");
        node.run(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", other.port));
    }

    /// A replica of the node that has the store.
    pub(super) fn add_replica(&self) -> Server {
        let (replica, owner) = (Cluster::node(), &self.nodes[0]);
        for node in &self.nodes {
            Cluster::meet(&replica, node);
        }
        let follow = format!("CLUSTER REPLICATE {}", owner.query::<String>("CLUSTER MYID"));
        eventually("the replica joins", || replica.try_query::<String>(&follow).is_ok());
        owner.await_replica();
        for node in &self.nodes {
            eventually("the replica is known", || node.reply_contains("CLUSTER NODES", "slave"));
        }
        replica
    }

    pub(super) fn url(&self) -> String {
        self.nodes[2].url()
    }
}
