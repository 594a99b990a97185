//! The SQLite store: a folder with a file each for the budgets, the journal and the history, which the processes of one
//! machine share.

pub(super) mod budgets;
mod budgets_file;
mod connection;
mod disposable;
pub(super) mod history;
pub(super) mod journal;
mod transport;
