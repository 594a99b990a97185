//! The gateway's promises, checked on loopback sockets against a scripted venue.
#![allow(clippy::unwrap_used)]

mod rig;
mod venue;
mod wire;

mod access;
mod bad_input;
mod drain;
mod egress;
mod endings;
mod passing;
mod streams;
mod waiting;
