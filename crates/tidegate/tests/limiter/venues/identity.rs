//! A request's account is found wherever its venue file says, and stays the same when the signature changes.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use tidegate::{Call, Config, Limiter};

use crate::bench::Bench;

/// Base64 of `{"alg":"HS256"}` and of `{"kid":"key-1"}`.
const PLAIN: &str = "eyJhbGciOiJIUzI1NiJ9";
const WITH_KID: &str = "eyJraWQiOiJrZXktMSJ9";
/// Base64 of `{"access_key":"key-1","nonce":N}` for N of 1, 2 and 3.
const KEY_1: [&str; 3] = [
    "eyJhY2Nlc3Nfa2V5Ijoia2V5LTEiLCJub25jZSI6MX0",
    "eyJhY2Nlc3Nfa2V5Ijoia2V5LTEiLCJub25jZSI6Mn0",
    "eyJhY2Nlc3Nfa2V5Ijoia2V5LTEiLCJub25jZSI6M30",
];
/// Base64 of `{"access_key":"key-2"}`, of `{"nonce":1}` and of `{"nonce":2}`.
const KEY_2: &str = "eyJhY2Nlc3Nfa2V5Ijoia2V5LTIifQ";
const NO_KEY: [&str; 2] = ["eyJub25jZSI6MX0", "eyJub25jZSI6Mn0"];

fn acme(identity: &str) -> Bench {
    let file =
        format!("name = 'acme'\n{identity}\npools.calls = {{ limit = 2, period = '1m', per = 'account' }}");
    Bench::new(Limiter::builder("acme").config(&Config::parse(&file).unwrap()))
}

fn with_jwt(header: &str, payload: &str) -> Call {
    Call::get("/accounts").header("Authorization", format!("Bearer {header}.{payload}.c2ln"))
}

fn account(bench: &Bench, call: &Call) -> String {
    bench.limiter.quote(call).unwrap().price().costs.remove(0).scope
}

#[test]
fn a_jwt_that_changes_with_each_request_spends_one_accounts_budget() {
    let bench = acme("key_header = 'Authorization'");
    let admits =
        |payload| bench.limiter.try_acquire(with_jwt(PLAIN, payload)).map(|permit| permit.lost()).is_ok();
    assert_eq!(KEY_1.map(admits), [true, true, false]);
    assert!(admits(KEY_2));
}

#[test]
fn a_jwt_names_the_same_account_as_the_key_inside_it() {
    let bench = acme("key_header = 'Authorization'");
    let by_key = account(&bench, &Call::get("/accounts").api_key("key-1"));
    assert_eq!(account(&bench, &with_jwt(PLAIN, KEY_1[0])), by_key);
    assert_eq!(account(&bench, &with_jwt(WITH_KID, NO_KEY[0])), by_key);
}

#[test]
fn a_wallet_inside_a_jwt_is_the_same_in_any_letter_case() {
    let (bench, wallet) = (acme("key_header = 'Authorization'"), format!("0x{}", "aB".repeat(20)));
    let token = with_jwt(PLAIN, &BASE64_URL_SAFE_NO_PAD.encode(format!(r#"{{"sub":"{wallet}"}}"#)));
    assert_eq!(account(&bench, &token), account(&bench, &Call::get("/a").api_key(wallet.to_lowercase())));
}

#[test]
fn jwts_with_no_known_claim_count_as_one_account_unless_the_file_names_the_claim() {
    let accounts = |identity| NO_KEY.map(|payload| account(&acme(identity), &with_jwt(PLAIN, payload)));
    let [first, second] = accounts("key_header = 'Authorization'");
    assert_eq!(first, second);
    let [first, second] = accounts("identity = { header = 'Authorization', claim = 'nonce' }");
    assert_ne!(first, second);
}

#[test]
fn a_field_or_a_wallet_names_the_account_whatever_key_the_caller_gives() {
    let bench = acme("identity = [{ field = 'AccessKeyId' }, { field = 'auth.wallet' }]");
    let of = |call: Call| account(&bench, &call);
    assert_eq!(
        of(Call::get("/a?AccessKeyId=one").api_key("two")),
        of(Call::post("/b").body("AccessKeyId=one"))
    );
    assert_ne!(of(Call::get("/a?AccessKeyId=one")), of(Call::get("/a?AccessKeyId=two")));
    let wallet = |digits: &str| {
        of(Call::post("/c").body(format!(r#"{{"auth":{{"wallet":"0x{}"}}}}"#, digits.repeat(20))))
    };
    assert_eq!(wallet("aB"), wallet("Ab"));
    assert_ne!(wallet("ab"), wallet("cd"));
    assert_eq!(of(Call::get("/a")), "account=default");
}

#[test]
fn a_frontend_must_pass_on_the_header_that_names_the_account() {
    let venue = acme("key_header = 'X-Key'\nidentity.header = 'X-User'").limiter.venue();
    assert_eq!(venue.request_headers().collect::<Vec<_>>(), ["x-user", "x-key"]);
    assert_eq!(venue.key_header(), None, "a call without X-Key may still be signed");
}
