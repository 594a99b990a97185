//! Writes a message as the request that its receiver's service takes. In each of them a bot's name stays text: it
//! mentions nobody, and makes no markup or link.
//!
//! The sources that are cited here were read on 2026-12-31.

use http::header::{AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method, Request, Uri};
use serde_json::{Value, json};

use super::message::Message;
use super::url::{ReceiverUrl, Service};
use crate::report::problem::Severity;
use crate::values::names::is_layout_control;

/// The most bytes in each part of a message, once it is escaped. Together they keep within the smallest limit of any
/// service, which is Discord's 2,000 characters.
const LONGEST_TEXT: usize = 900;
const LONGEST_ADVICE: usize = 400;
const LONGEST_COMMAND: usize = 400;
const LONGEST_FOOTER: usize = 200;

const DISCORD_SUPPRESS_EMBEDS: u32 = 1 << 2;
/// Telegram is reported to ignore a message's entities past this many.
const MOST_TELEGRAM_ENTITIES: usize = 100;

impl ReceiverUrl {
    /// The request that delivers a message. Its URI is a path and a query.
    pub fn request(&self, message: &Message) -> Request<Vec<u8>> {
        let (path, query) = (self.target.path(), self.target.query().unwrap_or_default());
        let (target, mut request) = match self.service {
            Service::Webhook => (self.target.to_string(), with_json(&message.json)),
            Service::Slack => (self.target.to_string(), with_json(&slack(message))),
            Service::Discord => (discord_target(path, query), with_json(&discord(message))),
            Service::Telegram => (path.to_owned(), with_json(&telegram(message, query))),
            Service::Ntfy => (self.target.to_string(), ntfy(message)),
        };
        *request.method_mut() = Method::POST;
        *request.uri_mut() = target.parse().unwrap_or_else(|_| Uri::from(self.target.clone()));
        let headers = request.headers_mut();
        headers.insert(USER_AGENT, HeaderValue::from_static(concat!("tidegate/", env!("CARGO_PKG_VERSION"))));
        headers.extend(self.authorization.clone().map(|login| (AUTHORIZATION, login)));
        request
    }
}

fn with_json(body: &Value) -> Request<Vec<u8>> {
    let mut request = Request::new(body.to_string().into_bytes());
    request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    request
}

/// A message's parts, each escaped and on one line.
struct Lines {
    /// The text, and any advice on a line of its own.
    body: String,
    /// It is not escaped, since it has to work when it is pasted.
    command: Option<String>,
    footer: String,
}

impl Lines {
    /// `escape` appends a character in the form that the service shows as that character.
    fn of(message: &Message, escape: fn(char, &mut String)) -> Lines {
        let line = |text: &str, longest: usize| {
            let mut line = String::new();
            for c in text.chars() {
                let before = line.len();
                escape(if is_layout_control(c) { ' ' } else { c }, &mut line);
                if line.len() > longest {
                    line.replace_range(before.., "…");
                    break;
                }
            }
            line
        };
        let mut body = line(&message.text, LONGEST_TEXT);
        body.extend(message.advice.iter().map(|advice| format!("\n{}", line(advice, LONGEST_ADVICE))));
        // A command that was cut short could do something else, and a backtick would end Discord's code block.
        let is_safe = |command: &str| {
            command.len() <= LONGEST_COMMAND && !command.contains(|c| c == '`' || is_layout_control(c))
        };
        let command = message
            .command
            .as_deref()
            .map(|command| if is_safe(command) { command } else { "tidegate events" });
        Lines { body, command: command.map(str::to_owned), footer: line(&message.footer, LONGEST_FOOTER) }
    }
}

fn verbatim(c: char, line: &mut String) {
    line.push(c);
}

/// A `plain_text` object takes 3,000 characters, and Slack finds no markup, mention or link in it. `&`, `<` and `>` are
/// escaped everywhere. The top-level `text` is what a notification shows.
///
/// Sources: docs.slack.dev/reference/block-kit/composition-objects/text-object, api.slack.com/docs/message-formatting.
fn slack(message: &Message) -> Value {
    fn escape(c: char, line: &mut String) {
        match c {
            '&' => line.push_str("&amp;"),
            '<' => line.push_str("&lt;"),
            '>' => line.push_str("&gt;"),
            _ => line.push(c),
        }
    }
    let Lines { body, command, footer } = Lines::of(message, escape);
    let plain = |text: &str| json!({ "type": "plain_text", "text": text, "emoji": false });
    let mut blocks = vec![
        json!({ "type": "header", "text": plain(&message.title) }),
        json!({ "type": "section", "text": plain(&body) }),
    ];
    if let Some(command) = command {
        let mut escaped = String::new();
        for c in command.chars() {
            escape(c, &mut escaped);
        }
        blocks.push(json!({ "type": "section", "text": plain(&escaped) }));
    }
    blocks.push(json!({ "type": "context", "elements": [plain(&footer)] }));
    json!({
        "text": format!("{}: {}", message.title, body.lines().next().unwrap_or_default()),
        "blocks": blocks,
        "mrkdwn": false, "parse": "none", "link_names": false, "unfurl_links": false, "unfurl_media": false,
    })
}

/// Without `wait`, Discord reports success even for a message that it has not saved.
fn discord_target(path: &str, query: &str) -> String {
    let kept = query.split('&').filter(|pair| !pair.is_empty() && !pair.starts_with("wait="));
    format!("{path}?{}", Vec::from_iter(kept.chain(["wait=true"])).join("&"))
}

/// `content` takes 2,000 characters and is always Markdown, in which a backslash makes a punctuation mark plain. An
/// empty `allowed_mentions` lets it mention nobody.
///
/// Source: "Execute Webhook" in docs/resources/webhook.mdx of github.com/discord/discord-api-docs.
fn discord(message: &Message) -> Value {
    fn escape(c: char, line: &mut String) {
        line.extend("\\*_~`|<>[]#@:/".contains(c).then_some('\\'));
        line.push(c);
    }
    let Lines { body, command, footer } = Lines::of(message, escape);
    let command = command.map(|command| format!("```\n{command}\n```\n")).unwrap_or_default();
    json!({
        "content": format!("**{}**\n{body}\n{command}{footer}", message.title),
        "allowed_mentions": { "parse": [] },
        "flags": DISCORD_SUPPRESS_EMBEDS,
    })
}

/// `text` takes 4,096 characters, and has no markup without a `parse_mode`. Telegram still finds mentions, links and
/// commands in plain text, so each word that could be one is marked as code. Entities count UTF-16 units.
///
/// Sources: `sendMessage` of core.telegram.org/bots/api, as docs.aiogram.dev quotes it; core.telegram.org/api/entities.
fn telegram(message: &Message, query: &str) -> Value {
    let Lines { body, command, footer } = Lines::of(message, verbatim);
    let units = |text: &str| text.encode_utf16().count();
    let entity = |kind: &str, offset: usize, part: &str| json!({ "type": kind, "offset": offset, "length": units(part) });
    let (mut text, mut entities) = (message.title.clone(), vec![entity("bold", 0, &message.title)]);
    for line in body.lines().chain(command.as_deref()).chain([footer.as_str()]) {
        text.push('\n');
        let is_command = command.as_deref() == Some(line);
        let words = if is_command { vec![line] } else { line.split_inclusive(' ').collect() };
        for word in words {
            if is_command
                || word.contains(['@', '/', '#', '$'])
                || domain_dots(word).next().is_some()
                || is_address(word)
            {
                entities.push(entity("code", units(&text), word.trim_end()));
            }
            text.push_str(word);
        }
    }
    if entities.len() > MOST_TELEGRAM_ENTITIES {
        entities = vec![entity("pre", 0, &text)];
    }
    // The URL's own parameters name the chat, and perhaps a topic in it.
    let own = form_urlencoded::parse(query.as_bytes()).filter(|(name, _)| name != "parse_mode");
    let mut body: Value = own.collect();
    body["text"] = json!(text);
    body["entities"] = json!(entities);
    body["link_preview_options"] = json!({ "is_disabled": true });
    body
}

/// The offsets of the dots that could be in a domain name: those with a letter after them.
fn domain_dots(text: &str) -> impl Iterator<Item = usize> {
    text.match_indices('.').map(|(at, _)| at).filter(|at| text[at + 1..].starts_with(char::is_alphabetic))
}

/// Whether a word could hold an IPv4 address, which Telegram also makes a link of.
fn is_address(word: &str) -> bool {
    word.matches('.').count() >= 3
}

/// The body is the message: up to 4,096 bytes, and plain text unless a header asks for Markdown. Headers are safest in
/// ASCII, so the title has no name in it. Priority 4 vibrates for long, 3 is the default, and 2 makes no sound.
///
/// Source: docs/publish.md of github.com/binwiederhier/ntfy.
fn ntfy(message: &Message) -> Request<Vec<u8>> {
    // Nothing turns off the links that ntfy's apps find in plain text, but an invisible character breaks them.
    const WORD_JOINER: char = '\u{2060}';
    let Lines { body, command, footer } = Lines::of(message, verbatim);
    let mut body = body.replace("://", &format!(":{WORD_JOINER}//"));
    for at in Vec::from_iter(domain_dots(&body)).into_iter().rev() {
        body.insert(at + 1, WORD_JOINER);
    }
    let lines = Vec::from_iter([Some(body), command, Some(footer)].into_iter().flatten());
    let (priority, tag) = match message.urgency {
        Some(Severity::Critical) => ("4", "rotating_light"),
        Some(Severity::Warning) => ("3", "warning"),
        Some(Severity::Info) => ("2", "information_source"),
        None => ("2", "heavy_check_mark"),
    };
    let mut request = Request::new(lines.join("\n").into_bytes());
    let headers = request.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    headers.insert("priority", HeaderValue::from_static(priority));
    headers.insert("tags", HeaderValue::from_static(tag));
    if let Ok(title) = HeaderValue::try_from(&message.title) {
        headers.insert("title", title);
    }
    request
}
