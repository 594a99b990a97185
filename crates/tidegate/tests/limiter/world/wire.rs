//! The simulated network between a script and the venue.

use std::sync::Arc;
use std::time::Duration;

use tidegate_sim::{Frame, Response};

use super::sim_call::WireRequest;
use super::{CallFault, Event, Simulator, World};
use crate::bench::millis;

pub(super) enum Outbound {
    /// Identical calls that travel together.
    Calls {
        wire: WireRequest,
        count: usize,
        fault: Option<CallFault>,
    },
    Dial(&'static str),
    Message(String),
}

pub(super) enum Inbound {
    Replies(Vec<Response>),
    Frames(Vec<Frame>),
    Nothing,
}

/// A message on its way to the venue, from one generation of a worker.
pub(super) struct Packet {
    outbound: Outbound,
    id: usize,
    generation: u32,
}

impl<E: Simulator + ?Sized> World<E> {
    pub(super) fn send(&mut self, id: usize, mut outbound: Outbound) {
        let (generation, now) = (self.workers[id].generation, self.venue_now());
        let (mut delay, mut gives_up_after) = (Some(self.network.delay()), None);
        if let Outbound::Calls { wire: WireRequest { request, key, deadline }, fault, .. } = &mut outbound {
            if let Some(key) = key {
                // Clients keep their timestamps to the venue's clock, or nothing of theirs would be counted.
                E::exchange(&mut self.exchange).sign(Arc::make_mut(request), key, now, *deadline);
            }
            (delay, gives_up_after) = match fault {
                Some(CallFault::NotSent) => (None, Some(millis(10))),
                Some(CallFault::GivenUp) => {
                    let latest_ms = self.arrival_bound.as_millis() as u64 - 10;
                    (Some(millis(self.random.u64(..latest_ms))), Some(millis(100)))
                }
                Some(CallFault::LostRequest) => (None, Some(self.timeout())),
                Some(CallFault::LostReply) | None => (delay, None),
            };
        }
        if let (Outbound::Message(_), Some(bound)) = (&outbound, self.message_bound) {
            delay = delay.min(Some(bound - millis(10)));
        }
        if let Some(after) = gives_up_after {
            self.schedule(after, Event::Inbound(id, generation, Inbound::Nothing));
        }
        if let Some(delay) = delay {
            self.schedule(delay, Event::Arrive(Packet { outbound, id, generation }));
        }
    }

    pub(super) fn arrive(&mut self, packet: Packet) {
        let is_bounded = match packet.outbound {
            Outbound::Calls { fault, .. } => fault == Some(CallFault::GivenUp),
            Outbound::Message(_) => self.message_bound.is_some(),
            Outbound::Dial(_) => false,
        };
        if self.now < self.stalled_until && !is_bounded {
            return self.schedule(self.stalled_until - self.now, Event::Arrive(packet));
        }
        let (Packet { outbound, id, generation }, now) = (packet, self.venue_now());
        let (worker, exchange) = (&mut self.workers[id], E::exchange(&mut self.exchange));
        let mut mailbox = worker.mailbox.lock();
        let frontend = mailbox.frontend as usize;
        mailbox.served.arrived[frontend] +=
            if let Outbound::Calls { count, .. } = outbound { count as u64 } else { 1 };
        let (inbound, fault) = match (outbound, self.streams.as_mut()) {
            (Outbound::Calls { wire, count, fault }, _) => {
                let replies: Vec<_> = (0..count).map(|_| exchange.handle(now, &wire.request)).collect();
                let succeeded = replies.iter().filter(|reply| fault.is_none() && reply.status().is_success());
                mailbox.served.calls += succeeded.count() as u64;
                (Inbound::Replies(replies), fault)
            }
            (Outbound::Dial(path), Some(streams)) => {
                if let Some(old) = worker.socket {
                    streams.remove(old);
                }
                worker.socket = streams.dial(exchange, now, path).ok();
                (worker.socket.map_or(Inbound::Nothing, |_| Inbound::Frames(Vec::new())), None)
            }
            (Outbound::Message(text), Some(streams)) => {
                // A dead process's message belongs to no later socket.
                let socket = worker.socket.filter(|_| generation == worker.generation);
                (
                    socket.map_or(Inbound::Nothing, |id| {
                        Inbound::Frames(streams.on_message(exchange, now, id, &text))
                    }),
                    None,
                )
            }
            (_, None) => panic!("this venue has no sockets"),
        };
        drop(mailbox);
        let (after, inbound) = match fault {
            None => (self.network.delay(), inbound),
            Some(CallFault::LostReply) => (self.timeout(), Inbound::Nothing),
            Some(_) => return,
        };
        self.schedule(after, Event::Inbound(id, generation, inbound));
    }

    fn timeout(&mut self) -> Duration {
        millis(self.random.u64(500..5_000))
    }
}
