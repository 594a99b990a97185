//! A Redis server's contents, as the commands that make them.

use std::collections::BTreeMap;

use crate::stores::servers::Server;

const CLOCK: &str = "tidegate:{fleet}:store";

pub(super) fn dump(server: &Server) -> String {
    let (mut keys, mut lines) = (server.query::<Vec<String>>("KEYS *"), String::new());
    keys.sort();
    for key in keys {
        let entries = |line: String| server.query::<BTreeMap<String, Vec<u8>>>(&line).into_iter();
        match server.query::<String>(&format!("TYPE {key}")).as_str() {
            "hash" => lines.extend(
                entries(format!("HGETALL {key}"))
                    .map(|(field, value)| format!("HSET {key} {field:?} \"{}\"\n", value.escape_ascii())),
            ),
            "zset" => lines.extend(
                entries(format!("ZRANGE {key} 0 -1 WITHSCORES"))
                    .map(|(member, score)| format!("ZADD {key} {} {member:?}\n", score.escape_ascii())),
            ),
            other => panic!("teach this to dump a {other}"),
        }
    }
    lines
}

/// Also turns the store's clock back to when they were written, so that nothing has expired.
pub(super) fn restore(server: &Server, commands: &str) {
    let mut connection = redis::Client::open(server.url()).unwrap().get_connection().unwrap();
    for line in commands.lines() {
        connection.send_packed_command(format!("{line}\r\n").as_bytes()).unwrap();
        assert_eq!(connection.recv_response(), Ok(redis::Value::Int(1)), "{line}");
    }
    let (then, (now, _)): (i64, (i64, i64)) =
        (server.query(&format!("HGET {CLOCK} latest")), server.query("TIME"));
    server.run(&format!("HSET {CLOCK} shift {}", then - now * 1_000_000));
}
