//! What the program does differently on each operating system, beyond what `tidegate::embed::os` has. It needs crates for
//! signals and processes that the library must not bring into a bot. Both folders have the same items.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use self::unix::*;
#[cfg(windows)]
pub(crate) use self::windows::*;
