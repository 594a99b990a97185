//! Tests of receivers' URLs, and of what each service is sent.

use std::time::Duration;

use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use super::{Message, ReceiverUrl};
use crate::history::{Alert, AlertState, Event};
use crate::report::problem::{Problem, ProblemKind};
use crate::values::{Span, UnixTime};

const NOW: UnixTime = UnixTime(1_800_000_000_250_000);
const WEBHOOK: &str = "https://example.com/SECRET";
const SLACK: &str = "https://hooks.slack.com/services/T01/B02/SECRET";
const DISCORD: &str = "https://discord.com/api/webhooks/12/SECRET";
const TELEGRAM: &str = "https://api.telegram.org/bot12:SECRET/sendMessage?chat_id=-34";
const NTFY: &str = "https://ntfy.sh/SECRET";
const HOSTILE: &str = "🙂 @everyone <!channel> *b* [a](https://e.test) &amp;\n# x";

fn url(text: &str) -> ReceiverUrl {
    ReceiverUrl::parse(text).unwrap()
}

fn ban(venue: &str, bot: &str) -> Event {
    let problem = Problem::new(ProblemKind::Banned, "ip", format!("{venue} has banned {bot}.")).at(venue);
    let command = Some(format!("tidegate resume {venue}"));
    Event::new(&Problem { command, ..problem.of_bot(Some(bot)).advise("Run:") }, NOW)
}

fn start_of(event: Event) -> Message {
    Message::of(&Alert { event, state: AlertState::Started, others: Vec::new() }, "box")
}

fn body(receiver: &str, message: &Message) -> Value {
    serde_json::from_slice(url(receiver).request(message).body()).unwrap()
}

#[test]
fn a_service_is_known_by_its_url_and_shown_by_its_host_alone() {
    for (text, shown) in [
        (SLACK, "Slack at hooks.slack.com"),
        ("http://127.0.0.1:9/services/T01/B02/SECRET", "Slack at 127.0.0.1:9"),
        (DISCORD, "Discord at discord.com"),
        (
            "https://canary.discord.com/api/v10/webhooks/12/SECRET/?thread_id=5",
            "Discord at canary.discord.com",
        ),
        (TELEGRAM, "Telegram at api.telegram.org"),
        ("http://[::1]:8081/bot12:SECRET/sendmessage?chat_id=@a", "Telegram at [::1]:8081"),
        (" HTTPS://Ntfy.sh/SECRET ", "ntfy at ntfy.sh"),
        ("https://:SECRET@ntfy.example.com/a", "ntfy at ntfy.example.com"),
        ("ntfy+http://nas:8080/push/SECRET", "ntfy at nas:8080"),
        ("https://me:SECRET@example.com", "the webhook at example.com"),
        ("https://example.com/api/webhooks/bots/SECRET", "the webhook at example.com"),
        ("https://example.com/services/a/b/c?key=SECRET", "the webhook at example.com"),
    ] {
        assert_eq!(format!("{0} {0:?}", url(text)), format!("{shown} ReceiverUrl({shown})"));
    }
}

#[test]
fn a_wrong_url_is_explained_and_never_quoted() {
    for (text, words) in [
        ("hooks.slack.com/services/T01/B02/SECRET", "starts with https://"),
        ("slack://SECRET", "starts with https://"),
        ("https://", "not a valid URL"),
        ("https://:443/SECRET", "not a valid URL"),
        ("https://example.com:99999/SECRET", "not a valid URL"),
        ("https://me:SECRET/x@example.com", "percent-encode"),
        ("https://example.com/SECRET#more", "percent-encode"),
        ("https://example.com/SECRET\u{200b}", "not a valid URL"),
        ("https://a.test/SECRET,https://b.test", "go in a list"),
        ("https://api.telegram.org/bot<SECRET>/sendMessage?chat_id=1", "placeholder"),
        ("https://hooks.slack.com/services/T01/SECRET", "Slack has the form"),
        ("https://discord.com/channels/12/SECRET", "Discord has the form"),
        ("https://api.telegram.org/bot12:SECRET/sendMessage", "chat_id=CHAT"),
        ("https://api.telegram.org/12:SECRET/sendMessage?chat_id=1", "botTOKEN"),
        ("https://ntfy.sh/?auth=SECRET", "TOPIC"),
        ("http://ntfy.sh/SECRET", "ntfy starts with https://"),
    ] {
        let error = ReceiverUrl::parse(text).unwrap_err().to_string();
        assert!(error.contains(words) && !error.contains("SECRET"), "{text}: {error}");
    }
}

#[test]
fn a_login_becomes_basic_auth() {
    let request = url("https://me:p%40ss@example.com/in/?a=1").request(&Message::test("box", NOW));
    assert_eq!(request.headers()["authorization"], "Basic bWU6cEBzcw==");
    assert_eq!(request.uri(), "/in/?a=1");
}

#[test]
fn a_webhooks_text_reads_by_itself() {
    let started = body(WEBHOOK, &start_of(ban("acme", "grid")));
    assert_eq!([&started["kind"], &started["state"], &started["machine"]], ["banned", "started", "box"]);
    assert_eq!(started["text"], "acme has banned grid.");

    let mut event = ban("acme", "grid");
    event.ended = Some(NOW + Span::secs(150));
    let others = vec![ban("b", "x"), ban("a", "x"), ban("b", "y")];
    let ended = body(WEBHOOK, &Message::of(&Alert { event, state: AlertState::Ended, others }, "box"));
    assert_eq!(
        ended["text"],
        "Ended after 2m 30s. At its start: acme has banned grid. And 3 more like it have ended, on a, b."
    );
    assert_eq!((&ended["id"], &ended["duration_ms"]), (&started["id"], &json!(150_000)));
    assert_eq!(ended["others"][1]["venue"], "a");

    let keys = |body: &Value| Vec::from_iter(body.as_object().unwrap().keys().cloned());
    assert_eq!(keys(&body(WEBHOOK, &Message::test("box", NOW))), keys(&started));
}

#[test]
fn slack_gets_plain_text_with_its_three_escapes() {
    let sent = body(SLACK, &start_of(ban("acme", HOSTILE)));
    let text = "acme has banned 🙂 @everyone &lt;!channel&gt; *b* [a](https://e.test) &amp;amp; # x.";
    assert_eq!(sent["text"], format!("Banned: {text}"));
    assert_eq!(
        sent["blocks"][1]["text"],
        json!({ "type": "plain_text", "text": format!("{text}\nRun:"), "emoji": false })
    );
    assert_eq!([&sent["mrkdwn"], &sent["link_names"], &sent["unfurl_links"]], [false; 3]);
}

#[test]
fn discord_gets_escaped_markdown_that_may_mention_nobody() {
    let message = start_of(ban("acme", HOSTILE));
    let lines = [
        "**Banned**",
        r"acme has banned 🙂 \@everyone \<!channel\> \*b\* \[a\](https\:\/\/e.test) &amp; \# x.",
        r"Run\:",
        "```\ntidegate resume acme\n```",
        r"Began 2027-01-15T08\:00\:00Z. Sent by Tidegate on box.",
    ];
    assert_eq!(
        body(DISCORD, &message),
        json!({ "content": lines.join("\n"), "allowed_mentions": { "parse": [] }, "flags": 4 })
    );
    let in_thread = url(&format!("{DISCORD}?wait=false&thread_id=5")).request(&message);
    assert_eq!(in_thread.uri(), "/api/webhooks/12/SECRET?thread_id=5&wait=true");
    assert!(!body(DISCORD, &start_of(ban("```", "x")))["content"].as_str().unwrap().contains("resume"));
}

#[test]
fn telegram_gets_no_markup_and_each_possible_link_as_code() {
    let sent =
        body(&format!("{TELEGRAM}&parse_mode=HTML&message_thread_id=7"), &start_of(ban("acme", HOSTILE)));
    assert_eq!([&sent["chat_id"], &sent["message_thread_id"]], ["-34", "7"]);
    assert_eq!((sent.get("parse_mode"), &sent["link_preview_options"]["is_disabled"]), (None, &json!(true)));
    let units: Vec<u16> = sent["text"].as_str().unwrap().encode_utf16().collect();
    let marked = sent["entities"].as_array().unwrap().iter().map(|entity| {
        let [offset, length] = ["offset", "length"].map(|key| entity[key].as_u64().unwrap() as usize);
        String::from_utf16(&units[offset..offset + length]).unwrap()
    });
    assert_eq!(
        Vec::from_iter(marked),
        ["Banned", "@everyone", "[a](https://e.test)", "#", "tidegate resume acme"]
    );
    assert_eq!(body(TELEGRAM, &start_of(ban("acme", &"@a ".repeat(200))))["entities"][0]["type"], "pre");
}

#[test]
fn ntfy_gets_plain_text_with_broken_links_and_an_ascii_title() {
    let request = url(NTFY).request(&start_of(ban("acme", HOSTILE)));
    assert_eq!(["title", "priority"].map(|name| &request.headers()[name]), ["Banned", "4"]);
    let text = str::from_utf8(request.body()).unwrap();
    assert!(
        text.starts_with("acme has banned 🙂 @everyone <!channel> *b* [a](https:\u{2060}//e.\u{2060}test)"),
        "{text}"
    );
}

#[test]
fn the_longest_message_fits_every_service() {
    for filler in ["&", "*", "🙂", ".a"] {
        let long = filler.repeat(5_000);
        let mut event = ban("acme", &long);
        (event.advice, event.command) = (Some(long.clone()), Some(filler.repeat(400 / filler.len())));
        let message = Message::of(&Alert { event, state: AlertState::Started, others: Vec::new() }, &long);
        let length = |text: &Value| text.as_str().unwrap().encode_utf16().count();
        assert!(length(&body(DISCORD, &message)["content"]) <= 2_000);
        assert!(length(&body(TELEGRAM, &message)["text"]) <= 4_096);
        assert!((1..3).all(|at| length(&body(SLACK, &message)["blocks"][at]["text"]["text"]) <= 3_000));
        assert!(url(NTFY).request(&message).body().len() <= 4_096);
    }
}

#[test]
fn a_refusal_is_tried_again_after_its_stated_wait_unless_it_is_for_good() {
    let read = |receiver, status, body: &str| {
        let headers = HeaderMap::from_iter([(http::header::RETRY_AFTER, 30.into())]);
        url(receiver).read_reply(StatusCode::from_u16(status).unwrap(), &headers, body.as_bytes(), NOW)
    };
    assert_eq!(read(DISCORD, 204, ""), Ok(()));
    for (receiver, body, millis) in [
        (SLACK, "rate_limited", 30_000),
        (DISCORD, r#"{"retry_after":1.5}"#, 1_500),
        (DISCORD, r#"{"retry_after":-1}"#, 30_000),
        (TELEGRAM, r#"{"ok":false,"parameters":{"retry_after":7}}"#, 7_000),
    ] {
        let failure = read(receiver, 429, body).unwrap_err();
        assert_eq!((failure.retry_after, failure.is_final), (Some(Duration::from_millis(millis)), false));
    }
    for (receiver, status, is_final) in [
        (SLACK, 404, true),
        (WEBHOOK, 404, false),
        (WEBHOOK, 400, true),
        (WEBHOOK, 302, false),
        (NTFY, 500, false),
    ] {
        let failure = read(receiver, status, "Cannot POST /SECRET").unwrap_err();
        assert!(failure.is_final == is_final && !failure.cause.contains("SECRET"), "{receiver} {failure:?}");
    }
}
