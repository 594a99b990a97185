//! What a check has found, and how the findings are printed, for people and as JSON.

use serde::Serialize;
use serde_json::{Value, json};
use tidegate::{Problem, ProblemKind, Severity};

use crate::Failure;
use crate::output::{escaped, print_line};

const WIDTH: usize = 110;
/// The columns of a finding's status and title.
const STATUS_WIDTH: usize = 9;
const TITLE_WIDTH: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Ok,
    Warning,
    Problem,
}

/// What was checked. The names in JSON are stable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Check {
    Config,
    VenueFile,
    Store,
    Container,
    Bots,
    SharedStore,
    Ccxt,
    Clock,
    Unprotected,
    Orders,
    Health,
    Room,
    Alerts,
    Replies,
    RoundTrip,
    Limits,
    Weights,
    Headers,
}

impl Check {
    fn title(self) -> &'static str {
        match self {
            Check::Config => "Config",
            Check::VenueFile => "Venue file",
            Check::Store => "Store",
            Check::Container => "Container",
            Check::Bots => "Bots",
            Check::SharedStore => "Sharing",
            Check::Ccxt => "ccxt",
            Check::Clock => "Clock",
            Check::Unprotected => "Protection",
            Check::Orders => "Orders",
            Check::Health => "Health",
            Check::Room => "Room",
            Check::Alerts => "Alerts",
            Check::Replies => "Replies",
            Check::RoundTrip => "Round trip",
            Check::Limits => "Limits",
            Check::Weights => "Weights",
            Check::Headers => "Headers",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Finding {
    check: Check,
    status: Status,
    venue: Option<String>,
    text: String,
    cure: Option<String>,
    /// The command that the cure ends with.
    command: Option<String>,
    /// The figures and names in the text, for programs.
    details: Value,
}

impl Finding {
    pub(super) fn ok(check: Check, text: impl Into<String>) -> Finding {
        Finding {
            check,
            status: Status::Ok,
            venue: None,
            text: text.into(),
            cure: None,
            command: None,
            details: json!({}),
        }
    }

    pub(super) fn warning(check: Check, text: impl Into<String>, cure: impl Into<String>) -> Finding {
        Finding { status: Status::Warning, cure: Some(cure.into()), ..Finding::ok(check, text) }
    }

    pub(super) fn problem(check: Check, text: impl Into<String>, cure: impl Into<String>) -> Finding {
        Finding { status: Status::Problem, ..Finding::warning(check, text, cure) }
    }

    /// A problem of the health summary. A bot that runs without a shared budget needs a cure as much as one that has
    /// been banned for it.
    pub(super) fn of(check: Check, problem: &Problem) -> Finding {
        let status = match (problem.kind, problem.severity) {
            (ProblemKind::Unprotected | ProblemKind::SeparateStores, _) | (_, Severity::Critical) => {
                Status::Problem
            }
            (_, Severity::Warning) => Status::Warning,
            _ => Status::Ok,
        };
        let Problem { kind, venue, bot, text, advice, command, .. } = problem.clone();
        let cure = advice
            .or_else(|| (status != Status::Ok).then(|| "`tidegate status` has the details.".to_owned()));
        Finding { check, status, venue, text, cure, command, details: json!({ "kind": kind, "bot": bot }) }
    }

    pub(super) fn at(self, venue: &str) -> Finding {
        Finding { venue: Some(venue.to_owned()), ..self }
    }

    pub(super) fn with(self, details: Value) -> Finding {
        Finding { details, ..self }
    }

    pub(super) fn then_run(self, command: String) -> Finding {
        Finding { command: Some(command), ..self }
    }

    /// The same finding, about something that is no longer going on.
    pub(super) fn only_a_warning(self) -> Finding {
        Finding { status: self.status.min(Status::Warning), ..self }
    }

    fn describe(&self) -> String {
        let status = match self.status {
            Status::Ok => "ok",
            Status::Warning => "WARNING",
            Status::Problem => "PROBLEM",
        };
        let mut lines = wrap(&self.text);
        lines.extend(self.cure.iter().flat_map(|cure| wrap(&format!("Cure: {cure}"))));
        lines.extend(self.command.iter().map(|command| format!("  {}", escaped(command))));
        let indent = format!("\n{}", " ".repeat(STATUS_WIDTH + TITLE_WIDTH));
        format!("{status:STATUS_WIDTH$}{:TITLE_WIDTH$}{}", self.check.title(), lines.join(&indent))
    }
}

/// Lines are broken only on a terminal, so that a search of the output finds each sentence whole.
fn wrap(text: &str) -> Vec<String> {
    let is_on_screen = std::io::IsTerminal::is_terminal(&std::io::stdout());
    let width = if is_on_screen { WIDTH - STATUS_WIDTH - TITLE_WIDTH } else { usize::MAX };
    let mut lines: Vec<String> = Vec::new();
    for word in escaped(text).split(' ') {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < width => line.extend([" ", word]),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

pub(super) struct Report {
    pub(super) heading: Option<String>,
    pub(super) findings: Vec<Finding>,
}

impl Report {
    /// Fails if a finding is a problem, so that the exit status shows it.
    pub(super) fn print(&self, as_json: bool) -> Result<(), Failure> {
        let count = |status| self.findings.iter().filter(|finding| finding.status == status).count();
        let (problems, warnings) = (count(Status::Problem), count(Status::Warning));
        if as_json {
            let status = self.findings.iter().map(|finding| finding.status).max().unwrap_or(Status::Ok);
            let version = env!("CARGO_PKG_VERSION");
            print_line(format!(
                "{:#}",
                json!({ "version": version, "status": status, "findings": self.findings })
            ));
        } else {
            let findings = self.findings.iter().map(Finding::describe).collect::<Vec<_>>().join("\n");
            print_line(
                self.heading.iter().map(|heading| format!("{heading}\n\n")).collect::<String>()
                    + &findings
                    + "\n",
            );
        }
        match (problems, warnings) {
            (1.., 0) => return Err(Failure::failed(format!("found {}", counted(problems, "problem")))),
            (1.., _) => {
                let [problems, warnings] = [counted(problems, "problem"), counted(warnings, "warning")];
                return Err(Failure::failed(format!("found {problems} and {warnings}")));
            }
            _ if as_json => {}
            (0, 0) => print_line("All is well."),
            (0, _) => print_line(format!("No problems, and {}.", counted(warnings, "warning"))),
        }
        Ok(())
    }
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of many names, as in "a, b and 3 more".
pub(super) fn listed(names: impl IntoIterator<Item = String>) -> String {
    const MOST: usize = 6;
    let mut names = Vec::from_iter(names);
    if names.len() > MOST {
        let more = names.split_off(MOST - 1).len();
        names.push(format!("{more} more"));
    }
    match names.pop() {
        Some(last) if !names.is_empty() => format!("{} and {last}", names.join(", ")),
        last => last.unwrap_or_default(),
    }
}
