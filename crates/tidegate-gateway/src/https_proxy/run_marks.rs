//! What a companion knows of the calls that do not come through it, from the marks in its run's folder. It reports a bot
//! that is not protected.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tidegate::Problem;
use tidegate::embed::Mark;
use tokio::time::{Instant, sleep};

use super::Proxy;
use crate::server::State;

const CHECK_EVERY: Duration = Duration::from_millis(250);
/// Long enough for a large bot to start on a slow machine.
const SILENCE: Duration = Duration::from_secs(30);

/// What `tidegate run` leaves in its folder for the companion, which outlasts it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RunNotes {
    /// The bot's name.
    pub bot: String,
    /// Each way in which the run falls short of protecting the bot, with its cure. The run has logged them.
    pub gaps: Vec<(String, String)>,
}

impl RunNotes {
    /// The file's name.
    pub const FILE: &str = "notes.json";

    /// The gaps, as problems.
    pub fn problems(&self) -> impl Iterator<Item = Problem> {
        self.gaps.iter().map(|(text, cure)| Problem::unprotected(Some(&self.bot), text, cure))
    }
}

impl Proxy {
    fn notes(&self) -> Option<&RunNotes> {
        if self.notes.get().is_none() {
            let file = self.settings.run.as_ref()?.0.join(RunNotes::FILE);
            let _ = self.notes.set(serde_json::from_slice(&std::fs::read(file).ok()?).ok()?);
        }
        self.notes.get()
    }

    /// A problem of this run's bot.
    fn unprotected(&self, text: &str, cure: &str) -> Problem {
        Problem::unprotected(self.notes().map(|notes| &*notes.bot), text, cure)
    }

    /// Logs and reports a problem, unless it has been already.
    pub(super) fn warn_of(&self, problem: Problem, venue: Option<&str>, state: &State) {
        if self.warned.insert(&problem.text) {
            let ledger = venue.and_then(|venue| state.backends.config.settings().ledger_name(venue).ok());
            state.store.history().warn_of(ledger.iter().fold(problem, |problem, ledger| problem.at(ledger)));
        }
    }

    /// Whether the bot charges its own calls to this venue.
    pub(super) fn leaves_to_bot(&self, venue: &str, state: &State) -> bool {
        let is_left = self.settings.run.as_ref().is_some_and(|run| run.has(Mark::Limited, venue));
        if is_left {
            let text = format!(
                "a Limiter of the bot's own is in use for {venue}. Any REST call to it in this run that asks no Limiter is \
                 UNPROTECTED, except those of ccxt in Python."
            );
            let cure = "If every call asks the Limiter, start the bot without `tidegate run`. Otherwise remove the Limiter.";
            self.warn_of(self.unprotected(&text, cure), Some(venue), state);
        }
        is_left
    }

    pub(super) fn note_protected(&self, bot: Option<&str>, venue: &str) {
        if self.bots.insert(bot.unwrap_or("default"))
            && let Some(run) = &self.settings.run
        {
            run.set(Mark::Protected, venue);
        }
    }

    /// Runs until the future is dropped.
    pub(crate) async fn watch_marks(&self, state: &State) {
        let Some(run) = &self.settings.run else { return std::future::pending().await };
        let is_silent = || run.names(Mark::Protected).is_empty() && run.names(Mark::Limited).is_empty();
        let (mut silence_ends, mut silence) = (Some(Instant::now() + SILENCE), None);
        loop {
            sleep(CHECK_EVERY).await;
            self.report_gaps(state);
            if silence_ends.take_if(|end| Instant::now() >= *end).is_some() && is_silent() {
                let text = format!(
                    "no call to a known venue has been seen in {} s. If the bot is trading, it is UNPROTECTED.",
                    SILENCE.as_secs()
                );
                let cure = "Its client may ignore HTTPS_PROXY, a launcher may have replaced that or PYTHONPATH or \
                            NODE_OPTIONS, or `tidegate venues` may not list its exchange.";
                self.warn_of(silence.insert(self.unprotected(&text, cure)).clone(), None, state);
            }
            if let Some(disproved) = silence.take_if(|_| !is_silent()) {
                state.store.history().withdraw(&disproved);
            }
        }
    }

    /// Reports what the run and its shims have noted so far.
    pub(crate) fn report_gaps(&self, state: &State) {
        let Some(run) = &self.settings.run else { return };
        // The process that has found one of these has logged it.
        let only_tunnels = self.settings.certificate.is_none().then(|| {
            let text =
                "its proxy only tunnels, so all its calls are UNPROTECTED, except those of ccxt in Python.";
            self.unprotected(text, "Restart the bot.")
        });
        for problem in self.notes().into_iter().flat_map(RunNotes::problems).chain(only_tunnels) {
            if self.warned.insert(&problem.text) {
                state.store.history().report(problem);
            }
        }
        for host in run.names(Mark::Direct) {
            if let Some(venue) =
                state.backends.hosts().venues_on(&host).find(|venue| !run.has(Mark::Limited, venue))
            {
                let text =
                    format!("the bot connects to {host} past Tidegate, so those calls are UNPROTECTED.");
                let cure = "Its client ignores HTTPS_PROXY, pins a certificate, or has a proxy or a source address that \
                            Tidegate cannot take over. Remove that setting, or give the client a gateway's URL.";
                self.warn_of(self.unprotected(&text, cure), Some(venue), state);
            }
        }
    }
}
