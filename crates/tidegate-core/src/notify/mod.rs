//! Turns an alert into an HTTP request for its receiver, and reads the receiver's reply.
//!
//! `url` reads a receiver's URL, `message` words an alert, `formats` writes that message as each service wants it, and
//! `reply` decides whether it has to be sent again. The `history` layer decides which alerts are due.

mod formats;
mod message;
mod reply;
#[cfg(test)]
mod tests;
mod url;

pub use self::message::Message;
pub use self::reply::SendFailure;
pub use self::url::ReceiverUrl;
