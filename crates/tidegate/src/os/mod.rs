//! What the library, the gateway and the Python module do differently on each operating system. Both modules have the
//! same items.

#![cfg_attr(not(feature = "sqlite"), allow(dead_code, reason = "a store is left out"))]

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use self::unix::*;
#[cfg(windows)]
pub use self::windows::*;
