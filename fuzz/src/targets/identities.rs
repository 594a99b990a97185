//! Fuzzes how a request names its account. The input has a line each for a key, a nonce, some headers and a query, and
//! then a body. The key is written in each form that a venue may ask for. The rest is sent as it is.

use std::sync::{Arc, LazyLock};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};
use tidegate_core::{Call, Defaults, Venue};

use super::{Target, lines, rig, seeds_of, text};

pub(super) const TARGET: Target = Target { name: "identities", run, seeds: || seeds_of(&SEEDS) };

const SEEDS: [&str; 5] = [
    "key-1\n17\nAuthorization:Bearer eyJraWQiOiJrIn0.eyJzdWIiOiJhIn0.c2ln\nAccessKeyId=a%20b\n{\"sub\":\"a\",\"uid\":7}",
    "0xAbCdEf0123456789abcdef0123456789ABCDEF01\n\n\n\n{\"vaultAddress\":\"abcdef0123456789abcdef0123456789ABCDEF01\"}",
    "organizations/a/apiKeys/b\n1\nAuthorization:deri-hmac-sha256 id=\"k\",ts=1,sig=s\tApiKey: k \n\nkey=1",
    "é k\np:w\nAuthorization:Basic dXNlcjpwdw==\tX-MEXC-APIKEY:k\tCB-ACCESS-KEY:k\nauth={\"key\":[\"a\"]}\n",
    "eyJraWQiOiJrIn0.eyJzdWIiOiJhIn0=.c2ln\n\nOK-ACCESS-KEY:k\tX-Key:e30.e30.\n\n{\"access_key\":[],\"iss\":true}",
];

/// It takes an account from any place.
const ACME: &str = "
name = 'acme'
key_header = 'X-Key'
identity = [
  { header = 'X-User' },
  { header = 'Authorization', claim = 'sub' },
  { header = 'Authorization', claim = 'user' },
  { field = 'key' },
  { field = 'auth.key' },
]
pools.calls = { limit = 9, period = '1s', per = 'account' }
";

/// The built-in venues that name accounts in ways of their own, each with a call that is counted by account.
const CALLS: [[&str; 3]; 6] = [
    ["coinbase", "GET", "/api/v3/brokerage/accounts?"],
    ["deribit", "GET", "/api/v2/private/buy?"],
    ["htx", "POST", "/v1/order/orders/place?"],
    ["hyperliquid", "POST", "/exchange?"],
    ["mexc", "POST", "/api/v3/order?"],
    ["okx", "GET", "/api/v5/account/balance?"],
];

static VENUE: LazyLock<Arc<Venue>> =
    LazyLock::new(|| Arc::new(rig::config(ACME).unwrap().venue("acme").unwrap()));

/// The account that the call is charged to, which is never shown as the request wrote it.
fn account(venue: &Arc<Venue>, call: &Call) -> Option<String> {
    let costs = venue.quote(call, &Defaults::default()).unwrap().price().costs;
    let account = costs.iter().find_map(|cost| cost.scope.strip_prefix("account="))?.split(' ').next()?;
    let is_hash = |digits: &str| digits.len() == 16 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    assert!(account.ends_with("default") || account.strip_prefix("key-").is_some_and(is_hash), "{account}");
    Some(account.to_owned())
}

fn jwt(payload: &[u8], signature: &str) -> String {
    let [header, payload, signature] =
        [b"{}", payload, signature.as_bytes()].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
    format!("Bearer {header}.{payload}.{signature}")
}

fn run(input: &[u8]) -> bool {
    let [key, nonce, headers, query, body] = lines(input);
    let (key, nonce, headers) = (text(key), text(nonce), rig::headers(headers));
    for [venue, method, path] in CALLS {
        let call = Call::new(method, format!("{path}{}", text(query))).body(body);
        let call = headers
            .iter()
            .fold(call, |call, (name, value)| call.header(name.as_str(), text(value.as_bytes())));
        account(&rig::venue(venue.as_bytes()).unwrap(), &call);
    }
    let (of, get) = (|call: Call| account(&VENUE, &call).unwrap(), || Call::get("/"));
    // A token whose payload is no JSON object is an opaque key.
    let is_jwt = serde_json::from_slice::<Map<String, Value>>(body).is_ok();
    for header in ["X-Key", "Authorization"] {
        let [first, second] = [&*nonce, "s"].map(|signature| of(get().header(header, jwt(body, signature))));
        assert!(!is_jwt || first == second, "a JWT's signature changes its account");
    }
    // A field that holds a list stands for its first item.
    if key.trim().is_empty() || key.trim_start().starts_with('[') {
        return false;
    }

    let (expected, escaped) = (of(get().api_key(&*key)), utf8_percent_encode(&key, NON_ALPHANUMERIC));
    let token = jwt(json!({ "sub": key, "nonce": nonce }).to_string().as_bytes(), &nonce);
    let mut forms = vec![
        get().header("x-key", &*key),
        get().header("X-USER", format!(" {key} ")).api_key(&*nonce),
        Call::get(format!("/?key={escaped}&{}", text(query))),
        Call::post("/").body(format!("key={escaped}&nonce={nonce}")),
        Call::post("/").body(json!({ "auth": { "key": key }, "nonce": nonce }).to_string()),
        get().header("Authorization", &token),
        get().header("X-Key", &token),
    ];
    if !key.contains(':') {
        forms.push(
            get().header(
                "Authorization",
                format!("Basic {}", BASE64_STANDARD.encode(format!("{key}:{nonce}"))),
            ),
        );
    }
    for form in forms {
        assert_eq!(of(form.clone()), expected, "one key has two accounts: {form:?}");
    }
    assert_ne!(expected, "default");
    assert!(
        key.contains('.') || of(get().api_key(format!("{key}x"))) != expected,
        "two keys have one account"
    );

    let wallet = format!("{:0<40.40}", key.replace(|c: char| !c.is_ascii_hexdigit(), ""));
    let [first, rest @ ..] =
        [format!("0x{wallet}"), format!("0x{}", wallet.to_uppercase()), wallet].map(|address| {
            let body = json!({ "action": { "type": "order", "orders": [{}] }, "vaultAddress": address });
            account(&rig::venue(b"hyperliquid").unwrap(), &Call::post("/exchange").body(body.to_string()))
                .unwrap()
        });
    assert!(rest.iter().all(|other| *other == first), "one wallet has two accounts");
    true
}
