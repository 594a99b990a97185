//! The way from a script to the venue, and back.

use std::sync::Arc;
use std::time::Duration;

use tidegate_sim::{Frame, Response};

use super::letter::Envelope;
use super::{Event, Mishap, Simulator, World};
use crate::bench::millis;

/// Just inside the 5 s in which a call that was given up on must arrive.
const LATEST_MS: u64 = 4_990;

pub(super) enum Post {
    /// So many of the same, which travel together.
    Calls {
        envelope: Envelope,
        count: usize,
        mishap: Option<Mishap>,
    },
    Dial(&'static str),
    Message(String),
}

pub(super) enum Answer {
    Replies(Vec<Response>),
    Frames(Vec<Frame>),
    Nothing,
}

/// A post on its way, from a worker in one of its lives.
pub(super) struct Parcel {
    post: Post,
    id: usize,
    life: u32,
}

impl<E: Simulator + ?Sized> World<E> {
    pub(super) fn send(&mut self, id: usize, mut post: Post) {
        let (life, now) = (self.workers[id].life, self.venue_now());
        let (mut delay, mut gives_up_after) = (Some(self.network.delay()), None);
        if let Post::Calls { envelope: Envelope { request, key, deadline }, mishap, .. } = &mut post {
            if let Some(key) = key {
                // Clients keep their timestamps to the venue's clock, or nothing of theirs would be counted.
                E::exchange(&mut self.exchange).sign(Arc::make_mut(request), key, now, *deadline);
            }
            (delay, gives_up_after) = match mishap {
                Some(Mishap::NotSent) => (None, Some(millis(10))),
                Some(Mishap::GivenUp) => (Some(millis(self.random.u64(..LATEST_MS))), Some(millis(100))),
                Some(Mishap::LostRequest) => (None, Some(self.timeout())),
                Some(Mishap::LostReply) | None => (delay, None),
            };
        }
        gives_up_after
            .into_iter()
            .for_each(|after| self.schedule(after, Event::Answer(id, life, Answer::Nothing)));
        if let Some(delay) = delay {
            self.schedule(delay, Event::Arrive(Parcel { post, id, life }));
        }
    }

    pub(super) fn arrive(&mut self, parcel: Parcel) {
        let is_late = matches!(parcel.post, Post::Calls { mishap: Some(Mishap::GivenUp), .. });
        if self.now < self.stalled_until && !is_late {
            return self.schedule(self.stalled_until - self.now, Event::Arrive(parcel));
        }
        let (Parcel { post, id, life }, now) = (parcel, self.venue_now());
        let (worker, exchange) = (&mut self.workers[id], E::exchange(&mut self.exchange));
        let mut port = worker.port.lock();
        let door = port.door as usize;
        port.served.arrived[door] += if let Post::Calls { count, .. } = post { count as u64 } else { 1 };
        let (answer, mishap) = match (post, self.streams.as_mut()) {
            (Post::Calls { envelope, count, mishap }, _) => {
                let replies: Vec<_> = (0..count).map(|_| exchange.handle(now, &envelope.request)).collect();
                let succeeded =
                    replies.iter().filter(|reply| mishap.is_none() && reply.status().is_success());
                port.served.calls += succeeded.count() as u64;
                (Answer::Replies(replies), mishap)
            }
            (Post::Dial(path), Some(streams)) => {
                worker.socket.into_iter().for_each(|old| streams.hang_up(old));
                worker.socket = streams.dial(exchange, now, path).ok();
                (worker.socket.map_or(Answer::Nothing, |_| Answer::Frames(Vec::new())), None)
            }
            (Post::Message(text), Some(streams)) => {
                // A dead process's message belongs to no later socket.
                let socket = worker.socket.filter(|_| life == worker.life);
                (
                    socket
                        .map_or(Answer::Nothing, |id| Answer::Frames(streams.hear(exchange, now, id, &text))),
                    None,
                )
            }
            (_, None) => panic!("this venue has no sockets"),
        };
        drop(port);
        let (after, answer) = match mishap {
            None => (self.network.delay(), answer),
            Some(Mishap::LostReply) => (self.timeout(), Answer::Nothing),
            Some(_) => return,
        };
        self.schedule(after, Event::Answer(id, life, answer));
    }

    fn timeout(&mut self) -> Duration {
        millis(self.random.u64(500..5_000))
    }
}
