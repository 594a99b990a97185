//! The error that a command ends with: a message for the user, and the program's exit status.

use std::fmt::Display;

#[derive(Debug)]
pub(crate) struct Failure {
    message: String,
    pub(crate) status: u8,
}

impl Failure {
    /// The command could not do its work.
    pub(crate) fn failed(message: impl Display) -> Failure {
        Failure { message: message.to_string(), status: 1 }
    }

    /// The command was called wrongly.
    pub(crate) fn usage(message: impl Display) -> Failure {
        Failure { message: message.to_string(), status: 2 }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<tidegate::Error> for Failure {
    fn from(error: tidegate::Error) -> Failure {
        Failure::failed(error)
    }
}
