//! Opening a Redis store: URLs, logins, TLS and prefixes.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tidegate::{Config, Error, ErrorKind, Guard, Store};

use super::machine::{Machine, api, with_long_timeout};
use super::servers::{Server, reserve_port};
use crate::bench::{any, millis, ok, secs};

/// What docs/fleet.md says that a user needs.
pub(super) const RIGHTS: &str = "~tidegate:* +eval +evalsha +time +wait +info +config|get +select +cluster|slots \
    +pttl +pexpire +@hash +@sortedset";

#[track_caller]
fn refusal(url: &str, kind: ErrorKind, cause: &str) {
    let error: Error = Store::locate(url).and_then(|store| store.check()).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(cause), "{url}: {error}");
    assert!(!format!("{error} {error:?}").contains("hunter"), "{error}");
}

fn spends(url: &str) -> usize {
    Machine::at(&with_long_timeout(url)).start(api(3)).exhaust(any)
}

#[test]
fn a_wrong_url_says_what_is_wrong_but_never_the_password() {
    for (url, cause) in [
        ("redis:hunter2", "write it as redis://"),
        ("redis://", "a host is a name"),
        ("redis://:hunter2@", "a host is a name"),
        ("redis://bot:hunter2", "a port is a number"),
        ("redis://hunter2@127.0.0.1:1", ":PASSWORD@ with no user"),
        ("redis://bot:@127.0.0.1:1", "needs a password"),
        ("redis://:hunter/2@127.0.0.1:1", "%2F"),
        ("redis://:2?hunter@127.0.0.1:1", "%3F"),
        ("redis://:hunter%FF@127.0.0.1:1", "not UTF-8"),
        ("redis://:hunter2@127.0.0.1:99999", "a port is a number from 1 to 65535"),
        ("redis://:hunter2@[::1:1", "in brackets"),
        ("redis://:hunter2@127.0.0.1:1/first", "the database"),
        ("redis://127.0.0.1:1?password=hunter2", "unknown option; there are prefix"),
        ("redis://127.0.0.1:1?prefix=", "`prefix` needs a value"),
        ("redis://127.0.0.1:1?prefix={a}", "`prefix` takes"),
        ("redis://127.0.0.1:1?timeout_ms=0", "from 50 to 60000"),
        ("redis://127.0.0.1:1?sentinel_password=hunter2", "needs `sentinel`"),
        ("redis://127.0.0.1:1?ca_file=ca.pem", "rediss://"),
        ("rediss://127.0.0.1:1?cert_file=own.pem", "go together"),
        ("rediss://:hunter2@127.0.0.1:1?ca_file=missing.pem", "missing.pem"),
        ("valkey://:hunter2@127.0.0.1:1", "`redis://HOST`"),
    ] {
        refusal(url, ErrorKind::Config, cause);
    }
}

#[test]
fn a_server_that_cannot_be_used_is_named_with_the_cause() {
    let (server, (_reserved, nobody)) = (Server::plain(), reserve_port());
    let replica = server.replica();
    let at = |port: u16, options: &str| format!("redis://:hunter2@127.0.0.1:{port}{options}");
    refusal(&at(nobody, ""), ErrorKind::Store, &format!("127.0.0.1:{nobody} refuses connections"));
    refusal(&with_long_timeout(&at(server.port, "")), ErrorKind::Store, "refuses the user or the password");
    refusal(&with_long_timeout(&replica.url()), ErrorKind::Store, "is a replica");
    refusal(&with_long_timeout(&(server.url() + "?sentinel=main")), ErrorKind::Store, "sentinel 127.0.0.1");
    server.run("SET other:{fleet}:store text");
    refusal(
        &with_long_timeout(&(server.url() + "?prefix=other")),
        ErrorKind::Store,
        "belong to another program",
    );
    server.run("HSET newer:{fleet}:store format 2");
    refusal(&with_long_timeout(&(server.url() + "?prefix=newer")), ErrorKind::Store, "from a newer Tidegate");
    assert_eq!(
        spends(&format!("redis://127.0.0.1:{nobody},127.0.0.1:{},127.0.0.1:{}", replica.port, server.port)),
        3
    );
    server.pause();
    refusal(&at(server.port, "?timeout_ms=50"), ErrorKind::Store, "gave no answer in 50ms");
}

#[test]
fn a_user_with_few_rights_or_a_plain_password_can_use_the_store() {
    let server = Server::with(&format!("requirepass hunter2\nuser bot on >hunter/@2 {RIGHTS}"));
    let url = |login: &str, rest: &str| format!("redis://{login}@127.0.0.1:{}{rest}", server.port);
    assert_eq!((spends(&url("bot:hunter%2F@2", "")), spends(&url(":hunter2", ""))), (3, 0));
    assert_eq!((spends(&url("bot:hunter%2F%402", "/5")), spends(&url(":hunter2", "?prefix=other"))), (3, 3));

    let store = Store::open(&with_long_timeout(&url("bot:hunter%2F@2", "/5"))).unwrap();
    assert_eq!(format!("{store:?}"), format!("Store({}/5)", server.url()));
    refusal(&with_long_timeout(&server.url()), ErrorKind::Store, "it wants a password");
    refusal(
        &with_long_timeout(&url("bot:hunter2", "")),
        ErrorKind::Store,
        "refuses the user or the password",
    );
    refusal(&with_long_timeout(&url("bot:hunter%2F@2", "?prefix=other")), ErrorKind::Store, "permission");
}

#[test]
fn tls_checks_the_server_and_can_show_a_certificate_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let own = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    for (name, pem) in [("ca", authority.pem()), ("cert", own.pem()), ("key", key.serialize_pem())] {
        std::fs::write(folder.path().join(name), pem).unwrap();
    }
    let files = folder.path().display();
    let server = Server::with(&format!(
        "tls-port FREE_PORT\ntls-cert-file {files}/cert\ntls-key-file {files}/key\ntls-ca-cert-file {files}/ca"
    ));
    let [_, port]: [String; 2] = server.query("CONFIG GET tls-port");
    let url = with_long_timeout(&format!("rediss://127.0.0.1:{port}"));

    let file = folder.path().join("tidegate.toml");
    std::fs::write(&file, format!("store = '{url}&ca_file=ca&cert_file=cert&key_file=key'")).unwrap();
    let store = Config::load(file).unwrap().open_store().unwrap();
    assert_eq!((spends(store.secret_url()), spends(&server.url())), (3, 0));
    refusal(&url, ErrorKind::Store, "certificate");
    refusal(&format!("{url}&ca_file={files}/ca"), ErrorKind::Store, &port);
    refusal(&url.replace("rediss", "redis"), ErrorKind::Store, "start the URL with rediss://");
}

#[test]
fn a_damaged_record_fails_an_inspection_until_a_limiter_writes_over_it() {
    let server = Server::plain();
    let machine = Machine::at(&with_long_timeout(&server.url()));
    ok(machine.start(api(10)).take(any()));
    server.run("HSET tidegate:{fleet}:budgets:api /0000000000000000 nonsense");
    let error = machine.open().snapshots().unwrap_err();
    assert!(error.to_string().contains("a record is damaged"), "{error}");
    assert_eq!(machine.start(api(10)).exhaust(any), 9);
    assert_eq!(machine.open().snapshots().unwrap().len(), 1);
}

#[test]
fn the_keys_are_those_of_format_1_and_a_newer_format_stops_even_a_running_process() {
    let server = Server::plain();
    let machine = Machine::at(&with_long_timeout(&server.url()));
    let (running, guard) = (machine.start(api(10)), Guard::builder().store(machine.open()).build().unwrap());
    // The format comes back without a new connection.
    server.run("FLUSHALL");
    ok(running.take(any()));
    assert!(guard.claim("op").unwrap());
    let mut keys: Vec<String> = server.query("KEYS *");
    keys.sort();
    let names = [
        "budgets:api",
        "catalogue",
        "expiries:budgets:api",
        "expiries:journal",
        "journal",
        "listed:journal",
        "store",
    ];
    assert_eq!(keys, names.map(|name| format!("tidegate:{{fleet}}:{name}")));
    assert_eq!(server.query::<String>("HGET tidegate:{fleet}:store format"), "1");

    server.run("HSET tidegate:{fleet}:store format 2");
    let contents = || keys.iter().map(|key| server.query(&format!("DUMP {key}"))).collect::<Vec<Vec<u8>>>();
    let before = contents();
    assert!(guard.claim("next").unwrap_err().to_string().contains("format 2, from a newer Tidegate"));
    assert_eq!(running.exhaust(any), 9);
    assert!(running.limiter.snapshot().unwrap().notices[0].text.contains("format 2"));
    assert!(contents() == before);
}

#[test]
fn records_on_redis_stay_small_however_many_calls_a_window_holds_and_expire_when_idle() {
    let server = Server::plain();
    let machine = Machine::at(&with_long_timeout(&server.url()));
    let bench = machine.start(api(1_000_000));
    let size_after = |calls: u64| {
        for _ in 0..calls {
            ok(bench.take(any()));
            machine.clock.advance(millis(60_000 / calls));
        }
        server.query::<Vec<Vec<u8>>>("HVALS tidegate:{fleet}:budgets:api").concat().len()
    };
    let (few, many) = (size_after(150), size_after(1_500));
    assert!(many < few * 11 / 10 && many < 2_500, "{few} bytes, then {many}");
    let lasts: u64 = server.query("TTL tidegate:{fleet}:budgets:api");
    assert!((86_000..90_000).contains(&lasts), "{lasts}");

    // The pool's time runs out, and a write to another prunes it.
    let pools =
        || server.query::<Vec<String>>("HKEYS tidegate:{fleet}:budgets:api").concat().matches('/').count();
    drop(bench);
    server.run("HINCRBY tidegate:{fleet}:store shift 600000000");
    machine.clock.advance(secs(600));
    ok(machine.start(api(10).ip("other")).take(any()));
    assert_eq!(pools(), 3);
}
