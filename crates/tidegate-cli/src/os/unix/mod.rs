//! Linux and macOS.

pub(crate) mod companion;
pub(crate) mod files;
pub(crate) mod process;
pub(crate) mod shell;
