//! The gateway's promises, checked on loopback sockets against a scripted venue.
#![allow(clippy::unwrap_used)]

mod rig;
mod venue;
mod wire;

mod access;
mod bad_input;
mod doubts;
mod drain;
mod egress;
mod endings;
mod exits;
mod https_proxy;
mod observing;
mod passing;
mod reload;
mod sharing;
mod sharing_ranges;
mod strain;
mod streams;
mod waiting;
