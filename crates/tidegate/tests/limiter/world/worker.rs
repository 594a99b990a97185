//! Runs one script, and restarts it each time that its process is killed.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use tidegate_sim::SocketId;

use super::caller::{Caller, CallerStats, Faults, Mailbox};
use super::process::Running;
use super::wire::{Inbound, Outbound};

type Task = Pin<Box<dyn Future<Output = ()>>>;
type Script = Box<dyn Fn(Caller) -> Task>;

pub(super) struct Worker {
    pub(super) process: usize,
    pub(super) bot: String,
    pub(super) mailbox: Arc<Mutex<Mailbox>>,
    pub(super) socket: Option<SocketId>,
    /// How often it has been killed.
    pub(super) generation: u32,
    /// `None` once it has ended.
    script: Option<Script>,
    task: Option<Task>,
    /// Killed tasks are kept, because dropping them would end their permits.
    dead: Vec<Task>,
    waker: Waker,
}

impl Worker {
    pub(super) fn new(
        process: usize,
        bot: &str,
        script: Script,
        waker: Waker,
        random: fastrand::Rng,
    ) -> Worker {
        let (bot, mailbox, script) =
            (bot.to_owned(), Arc::new(Mutex::new(Mailbox::new(random))), Some(script));
        Worker {
            process,
            bot,
            mailbox,
            socket: None,
            generation: 0,
            script,
            task: None,
            dead: Vec::new(),
            waker,
        }
    }

    /// Returns when the script wants to be woken, and what it has sent.
    pub(super) fn poll(
        &mut self,
        running: &Running,
        now: Duration,
        faults: Faults,
    ) -> (Option<Duration>, Option<Outbound>) {
        let Some(script) = &self.script else { return (None, None) };
        let mut mailbox = self.mailbox.lock();
        (mailbox.now, mailbox.faults) = (now, faults);
        drop(mailbox);
        let task = self.task.get_or_insert_with(|| script(Caller::new(running, &self.mailbox)));
        if task.as_mut().poll(&mut Context::from_waker(&self.waker)).is_ready() {
            self.stop();
        }
        let mut mailbox = self.mailbox.lock();
        (mailbox.alarm.take(), mailbox.outbound.take())
    }

    pub(super) fn deliver(&mut self, generation: u32, inbound: Inbound) {
        if generation == self.generation {
            self.mailbox.lock().inbound = Some(inbound);
        }
    }

    pub(super) fn kill(&mut self) {
        self.generation += 1;
        self.dead.extend(self.task.take());
        let mut mailbox = self.mailbox.lock();
        (mailbox.inbound, mailbox.asked_at) = (None, None);
    }

    pub(super) fn stop(&mut self) {
        (self.script, self.task) = (None, None);
        self.mailbox.lock().asked_at = None;
    }

    /// A wait that is not over counts too.
    pub(super) fn served(&self, now: Duration) -> CallerStats {
        let Mailbox { served, asked_at, .. } = *self.mailbox.lock();
        CallerStats { longest_wait: served.longest_wait.max(now - asked_at.unwrap_or(now)), ..served }
    }
}

/// The workers whose futures want to be polled.
#[derive(Clone, Default)]
pub(super) struct Woken(Arc<Mutex<VecDeque<usize>>>);

struct WorkerWaker(usize, Woken);

impl Woken {
    pub(super) fn waker(&self, id: usize) -> Waker {
        Arc::new(WorkerWaker(id, self.clone())).into()
    }

    pub(super) fn next(&self) -> Option<usize> {
        self.0.lock().pop_front()
    }
}

impl Wake for WorkerWaker {
    fn wake(self: Arc<Self>) {
        self.1.0.lock().push_back(self.0);
    }
}
