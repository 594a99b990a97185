//! Says where alerts go, and sends a test alert on request.

use std::path::Path;

use serde_json::json;
use tidegate::Config;
use tidegate::embed::{HttpReceiver, ReceiverUrl};

use super::finding::{Check, Finding, listed};

pub(super) fn check(config: &Config, sends_test: bool) -> Vec<Finding> {
    let receivers = match config.receivers() {
        Ok(receivers) => receivers,
        Err(error) => {
            let cure = "Mend that setting, since no bot starts with it.";
            return vec![Finding::problem(
                Check::Alerts,
                format!("A receiver is set wrongly: {error}."),
                cure,
            )];
        }
    };
    let names = Vec::from_iter(receivers.iter().map(ToString::to_string));
    let details = json!({ "receivers": names });
    if receivers.is_empty() {
        let file =
            Config::user_file().map_or_else(|| "tidegate.toml".to_owned(), |file| file.display().to_string());
        let cure = match config.files() {
            [user, local] if has_receivers(user) => {
                format!(
                    "Remove `notify = []` from {}, which overrides the receivers in {file}.",
                    local.display()
                )
            }
            _ => format!(
                "Add notify = [\"URL\"] to {file}, with a webhook or a Slack, Discord, Telegram or ntfy URL."
            ),
        };
        let finding = if sends_test { Finding::problem } else { Finding::warning };
        return vec![
            finding(
                Check::Alerts,
                "Alerts go nowhere, so you would not hear of a ban or a lost order.",
                cure,
            )
            .with(details),
        ];
    }
    if sends_test {
        return receivers.into_iter().map(send_test).collect();
    }
    let text = format!("Alerts go to {}. To try that, add --test-alert.", listed(names));
    vec![Finding::ok(Check::Alerts, text).with(details)]
}

fn has_receivers(file: &Path) -> bool {
    Config::load(file).and_then(|config| config.receivers()).is_ok_and(|receivers| !receivers.is_empty())
}

fn send_test(url: ReceiverUrl) -> Finding {
    let receiver = HttpReceiver::new(url);
    let finding = match receiver.send_test() {
        Ok(()) => Finding::ok(Check::Alerts, format!("A test alert was sent to {receiver}.")),
        Err(failure) => Finding::problem(
            Check::Alerts,
            format!("A test alert could not be sent to {receiver}: {}.", failure.cause),
            "Check its URL in `notify` or TIDEGATE_NOTIFY, and that this machine can reach it.",
        ),
    };
    finding.with(json!({ "receivers": [receiver.to_string()] }))
}
