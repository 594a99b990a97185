//! Replies whose meaning is in a header, a flag or a text, and not in an error code.

use tidegate::Call;
use tidegate::Verdict::*;

use super::fields::acme;
use crate::bench::secs;

#[test]
fn a_rule_can_test_a_header_a_field_and_whether_the_call_named_an_account() {
    let file = "
        [reply]
        envelope = ['code', 'status']
        code = 'code'
        ok = 0
        rules = [
            { code = 429, when = 'header:gw-limit != *', verdict = 'transient' },
            { code = 429, when = '$account', verdict = 'rate_limited', wait = '2m' },
            { code = 429, verdict = 'rate_limited', wait = '15m' },
            { when = 'code = 0 and data != *', verdict = 'not_found' },
            { when = 'status = ok and result != *', verdict = 'not_found' },
            { route = 'GET /list', when = 'data != *', verdict = 'not_found' },
        ]
        [routes]
        'GET /list' = {}";
    let refusal = |call, headers| {
        let outcome = acme(file).answer(call, 429, headers, r#"{"code":429}"#);
        (outcome.verdict(), outcome.retry_after())
    };
    let usage = [("gw-limit", "10")];
    assert_eq!(refusal(Call::get("/a"), &[]), (Transient, None));
    assert_eq!(refusal(Call::get("/a").api_key("k"), &usage), (RateLimited, Some(secs(120))));
    assert_eq!(refusal(Call::get("/a"), &usage), (RateLimited, Some(secs(900))));

    let verdict = |path, body: &str| acme(file).answer(Call::get(path), 200, &[], body).verdict();
    assert_eq!(verdict("/a", r#"{"code":0,"data":null}"#), NotFound);
    assert_eq!(verdict("/a", r#"{"code":0,"data":{"id":1}}"#), Ok);
    assert_eq!(verdict("/a", r#"{"status":"ok","result":[{"id":1}]}"#), Ok);
    let long = format!(r#"{{"code":0,"data":"{}"}}"#, "x".repeat(5_000));
    assert_eq!(verdict("/list", &long), Ok, "a body that was not parsed lacks no field");
    assert_eq!(["<html>", "{}"].map(|body| verdict("/list", body)), [Transient; 2]);
}

const TEXTS: &str = "
    routes.'POST /exchange' = { priority = 'order', items = 'response.data.statuses' }
    [reply]
    code = 'status'
    ok = 'ok'
    message = ['response', 'error']
    rules = [
        { status = 429, when = 'body != *', verdict = 'rate_limited' },
        { message = 'never placed', verdict = 'not_found' },
        { when = ['error', 'success = false', 'status = err'], verdict = 'permanent' },
    ]";

#[test]
fn an_item_can_fail_with_a_text_or_a_flag_and_succeed_as_a_bare_string() {
    let answer = |items: &str| {
        let body = format!(r#"{{"status":"ok","response":{{"data":{{"statuses":[{items}]}}}}}}"#);
        let outcome = acme(TEXTS).answer(Call::post("/exchange"), 200, &[], &body);
        (outcome.verdict(), outcome.items().to_vec())
    };
    let mixed = r#""success",{"error":"It was never placed."},{"success":false}"#;
    assert_eq!(answer(mixed), (Ok, vec![Ok, NotFound, Permanent]));
    assert_eq!(answer(r#"{"error":"Too small."}"#), (Permanent, vec![Permanent]));
}

#[test]
fn a_rule_can_take_a_429_with_a_null_body_for_the_venues_own() {
    let stops_another_bot = |body| {
        let bench = acme(TEXTS);
        bench.answer(Call::post("/exchange").bot("ann"), 429, &[], body);
        bench.limiter.try_acquire(Call::post("/exchange").bot("bob")).map(|permit| permit.not_sent()).is_err()
    };
    assert_eq!(["null", "<html>"].map(stops_another_bot), [true, false]);
}
