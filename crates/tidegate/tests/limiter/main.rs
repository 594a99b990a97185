//! The library's promises, through its public API. Time is virtual, except where a real store or thread is the subject.

#![allow(clippy::unwrap_used)]

mod bench;
mod world;

mod adaptive;
mod anchored;
mod audit;
mod breakers;
mod budget;
mod claims;
mod corrections;
mod costs;
mod earned;
mod feeds;
mod files;
mod garbage;
mod guesses;
mod headroom;
mod health;
mod kraken;
mod long_windows;
mod loops;
mod prepared;
mod presend;
mod queue;
mod refusals;
mod replies;
mod reserves;
mod simulations;
mod sockets;
mod stated_limits;
mod stores;
mod storm;
mod threads;
mod usage;
mod venues;
