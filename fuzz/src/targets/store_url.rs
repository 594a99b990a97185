//! Redis URLs. The parser is compiled in from its source, since opening a store would connect.

#[allow(dead_code, reason = "only the parser is used")]
#[path = "../../../crates/tidegate/src/store/redis/address.rs"]
mod address;

use std::path::Path;

use self::address::Address;
use super::targets::{SECRET, Target, assert_discreet, seeds_of, text};

pub(crate) const TARGET: Target = Target { name: "store_url", run, seeds: || seeds_of(&SEEDS) };

const SEEDS: [&str; 3] = [
    "redis://user:p%40ss@host:6379/2?prefix=a:b&timeout_ms=50",
    "rediss://[::1]:1,b.example?ca_file=a%20b.pem&cert_file=c&key_file=/k",
    "redis://a,b?sentinel=main&sentinel_user=u&sentinel_password=p&replicas=1",
];

fn run(input: &[u8]) -> bool {
    let (url, parse) = (text(input), |url: &str| Address::parse(url, Path::new("/base")));
    // People forget to escape what is in a password.
    for guarded in [format!("redis://user:{url}{SECRET}@host"), format!("redis://:{SECRET}{url}@host")] {
        assert_discreet(&format!("{:?}", parse(&guarded)), input);
    }
    let Ok(address) = parse(&url) else { return false };
    let passed_on = parse(&address.url).unwrap();
    assert_eq!(passed_on.to_string(), address.to_string(), "a child process would open another store");
    assert_eq!((passed_on.login.password, passed_on.ca_file), (address.login.password, address.ca_file));
    true
}
