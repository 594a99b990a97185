//! Bots that do more than repeat one call: one quotes and cancels, and one keeps dialling and subscribing.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use tidegate::embed::socket::{Dialed, Listener, Socket};
use tidegate::{Call, Verdict};
use tidegate_sim::Frame;

use super::menus::Trading;
use crate::bench::secs;
use crate::world::{Caller, Door, Letter, Mishap};

/// A bot that trades one coin with one key.
#[derive(Clone)]
pub(super) struct Dealer {
    pub(super) bot: String,
    pub(super) key: &'static str,
    pub(super) coin: &'static str,
    pub(super) trading: Trading,
}

impl Dealer {
    pub(super) fn letter(&self, line: &str, client_id: &str) -> Letter {
        Letter::new(&self.bot, &line.replace("{coin}", self.coin).replace("{id}", client_id), Some(self.key))
    }

    /// For an order that may be another process's. Kraken charges its pair, which a cancel does not name.
    pub(super) fn naming_the_pair(&self, letter: &Letter) -> Call {
        letter.call.clone().param("pair", format!("{}USD", self.coin))
    }

    /// Asks until the call has left. With no reply, its verdict is `Ambiguous`.
    pub(super) async fn send(&self, caller: &Caller, letter: &Letter) -> Verdict {
        loop {
            match caller.admit(Door::Limiter, caller.limiter.acquire(letter.call.clone())).await {
                Ok(permit) => match caller.send(permit, letter).await {
                    Ok((verdict, _)) => return verdict,
                    Err(Mishap::NotSent) => {}
                    Err(_) => return Verdict::Ambiguous,
                },
                Err(error) => caller.rest(error.retry_after().unwrap_or(secs(1))).await,
            }
        }
    }

    /// Places a bid, perhaps amends it, and cancels it. After a crash it first cancels the one that it had out.
    pub(super) async fn quote(self, caller: Caller, holds_for: Duration, quotes: Rc<Cell<u64>>) {
        let client_id = || format!("{}n{}", self.bot, quotes.get());
        let inherited = quotes.get();
        loop {
            let mut cancel = self.letter(self.trading.cancel, &client_id());
            if quotes.get() == inherited {
                cancel.call = self.naming_the_pair(&cancel);
            }
            let mut verdict = if quotes.get() == 0 { Verdict::NotFound } else { Verdict::Ambiguous };
            while verdict == Verdict::Ambiguous {
                verdict = self.send(&caller, &cancel).await;
            }
            if verdict == Verdict::Ok {
                caller.succeed();
            }
            caller.rest(self.trading.rest).await;
            quotes.set(quotes.get() + 1);
            self.send(&caller, &self.letter(self.trading.bid, &client_id())).await;
            caller.rest(caller.up_to(holds_for)).await;
            if let Some(amend) = self.trading.amend.filter(|_| caller.below(2) == 0) {
                self.send(&caller, &self.letter(amend, &client_id())).await;
            }
        }
    }
}

/// Dials, subscribes to up to so many topics one after another, and hangs up.
pub(super) async fn subscribe(caller: Caller, trading: Trading, max_topics: u64) {
    let (limiter, listener) = (&caller.limiter, Listener::default());
    let place = limiter.venue().place(trading.stream).unwrap();
    loop {
        let socket = Socket::new(limiter, &place, None, None).unwrap();
        if let Err(error) = caller.admit(Door::Socket, socket.admit_dial(Some(secs(5)))).await {
            caller.rest(error.retry_after().unwrap_or(secs(1))).await;
            continue;
        }
        if !caller.dial(trading.stream).await {
            continue;
        }
        socket.dialed(Dialed::Open);
        for topic in 0..=caller.below(max_topics) {
            let text = trading.subscribe.replace("{id}", &topic.to_string());
            let lookup = socket.admit(socket.on_outbound(text.as_bytes()), Some(secs(5)), &listener);
            let Ok(admitted) = caller.admit(Door::Socket, lookup).await else { break };
            drop(socket.depart(admitted));
            for frame in caller.say(text).await {
                if let Frame::Text(answer) = frame {
                    socket.on_inbound(&answer);
                    caller.succeed();
                }
            }
            socket.tend().await;
        }
    }
}
