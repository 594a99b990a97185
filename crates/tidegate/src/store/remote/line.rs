//! The thread that talks to a distant store, so that nobody else has to wait for it.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::Waker;

use tidegate_core::{Error, ErrorKind, Key};

use crate::runtime::fork::Work;
use crate::store::backend::{Courier, Offer, Seen};

#[derive(Debug)]
pub(super) enum Errand {
    Read(Vec<Key>),
    Swap(Arc<Offer>),
}

/// Nothing, if an offer was taken.
pub(super) type Answer = Result<Option<Seen>, Error>;

/// The thread ends when this is dropped.
#[derive(Debug)]
pub(super) struct Line {
    errands: Sender<(Errand, Waker)>,
    answers: Receiver<Answer>,
}

impl Line {
    pub(super) fn start(mut courier: Box<dyn Courier>) -> Result<Line, Error> {
        let ((errands, to_run), (answered, answers)) = (channel::<(Errand, Waker)>(), channel());
        let run = move || {
            for (errand, waker) in to_run {
                let answer = match errand {
                    Errand::Read(keys) => courier.read(&keys).map(Some),
                    Errand::Swap(offer) => courier.swap(&offer),
                };
                let has_failed = answer.is_err();
                let _ = answered.send(answer);
                let work = Work::begin();
                waker.wake();
                drop(work);
                if has_failed {
                    // Connecting holds back a fork, and during an outage some line is always connecting.
                    drop(Work::begin_after_forks());
                }
            }
        };
        let spawned = std::thread::Builder::new().name("tidegate-store".to_owned()).spawn(run);
        spawned.map_err(|error| Error::new(ErrorKind::Store, format!("cannot start a thread: {error}")))?;
        Ok(Line { errands, answers })
    }

    /// `waker` is woken once the answer is there.
    pub(super) fn send(&self, errand: Errand, waker: &Waker) {
        let _ = self.errands.send((errand, waker.clone()));
    }

    pub(super) fn answer(&self) -> Option<Answer> {
        self.answers.try_recv().ok()
    }
}
