//! Bots that do more than repeat one call: one quotes and cancels, and one keeps dialling and subscribing.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use tidegate::embed::socket::{Dialed, Listener, Socket};
use tidegate::{Call, Verdict};
use tidegate_sim::Frame;

use super::workloads::Trading;
use crate::bench::secs;
use crate::world::{CallFault, Caller, Frontend, SimCall};

/// A bot that trades one coin with one key.
#[derive(Clone)]
pub(super) struct TradingBot {
    pub(super) bot: String,
    pub(super) key: &'static str,
    pub(super) coin: &'static str,
    pub(super) trading: Trading,
}

impl TradingBot {
    pub(super) fn sim_call(&self, line: &str, client_id: &str) -> SimCall {
        let line = line.replace("{coin}", self.coin).replace("{key}", self.key);
        SimCall::new(&self.bot, &line.replace("{id}", &(self.trading.client_id)(client_id)), Some(self.key))
    }

    /// For an order that may be another process's. Kraken charges its pair, which a cancel does not name.
    pub(super) fn with_pair(&self, sim_call: &SimCall) -> Call {
        sim_call.call.clone().param("pair", format!("{}USD", self.coin))
    }

    /// Tries until the call has been sent. With no reply, its verdict is `Ambiguous`.
    pub(super) async fn send(&self, caller: &Caller, sim_call: &SimCall) -> Verdict {
        loop {
            match caller.admit(Frontend::Limiter, caller.limiter.acquire(sim_call.call.clone())).await {
                Ok(permit) => match caller.send(permit, sim_call).await {
                    Ok((verdict, _)) => return verdict,
                    Err(CallFault::NotSent) => {}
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
            let mut cancel = self.sim_call(self.trading.cancel, &client_id());
            if quotes.get() == inherited {
                cancel.call = self.with_pair(&cancel);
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
            self.send(&caller, &self.sim_call(self.trading.bid, &client_id())).await;
            caller.rest(caller.up_to(holds_for)).await;
            if let Some(amend) = self.trading.amend.filter(|_| caller.below(2) == 0) {
                self.send(&caller, &self.sim_call(amend, &client_id())).await;
            }
        }
    }
}

/// Connects, subscribes to up to so many topics one after another, and disconnects.
pub(super) async fn subscribe(caller: Caller, [path, message]: [&'static str; 2], max_topics: u64) {
    let (limiter, listener) = (&caller.limiter, Listener::default());
    let place = limiter.venue().stream_endpoint(path).unwrap();
    loop {
        let socket = Socket::new(limiter, &place, None, None).unwrap();
        if let Err(error) = caller.admit(Frontend::Socket, socket.admit_dial(Some(secs(5)))).await {
            caller.rest(error.retry_after().unwrap_or(secs(1))).await;
            continue;
        }
        if !caller.dial(path).await {
            continue;
        }
        socket.dialed(Dialed::Open);
        for topic in 0..=caller.below(max_topics) {
            let text = message.replace("{id}", &topic.to_string());
            let admission = socket.admit(socket.on_outbound(text.as_bytes()), Some(secs(5)), &listener);
            let Ok(admitted) = caller.admit(Frontend::Socket, admission).await else { break };
            drop(socket.depart(admitted));
            for frame in caller.send_message(text).await {
                if let Frame::Text(inbound) = frame {
                    socket.on_inbound(&inbound);
                    caller.succeed();
                }
            }
            socket.on_timer().await;
        }
    }
}
