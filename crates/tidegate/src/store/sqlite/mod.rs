//! The SQLite store: a folder with a file for the budgets and a file for the journal, which the processes of one
//! machine share.

pub(super) mod budgets;
mod budgets_file;
mod connection;
pub(super) mod journal;
mod transport;
