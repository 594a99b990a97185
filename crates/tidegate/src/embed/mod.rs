//! The one way in for Tidegate's own frontends: the gateway, the program and the Python package. Nothing here has a
//! promise of stability.

mod dispatch;
#[cfg(any(feature = "alerts", feature = "binance", feature = "feed"))]
pub mod http;
pub(crate) mod run_folder;
pub mod socket;
mod user_variables;
pub(crate) mod watch;

pub use tidegate_core::{
    Access, Answer, Answers, AuditSettings, Clients, Config, Cost, Defaults, GatewaySettings, HostUse, Hosts,
    KeptCandles, Key, MessageKind, OutboundMessage, Quote, ReceiverUrl, SendFailure, SendTime, Series,
    Sharing, Span, StreamEndpoint, Tail, UnixTime, Venue, checked_name, is_layout_control, is_same_id,
    printable, proxy_label, shell_word, shows_order,
};
pub use tidegate_core::{Comparison, Probe, history, journal};

pub use self::dispatch::{Dispatch, End};
pub use self::run_folder::{Mark, RunFolder};
pub use self::user_variables::{REPLACED_VARIABLE, TRUST_VARIABLES, URL_VARIABLE, user_variables};
pub use self::watch::{Listener, PlacementHandle, Watch, WatchedOrder};
pub use crate::config::StoreSource;
#[cfg(feature = "feed")]
pub use crate::feed::FeedItem;
pub use crate::history::{History, Observer, Receiver, VenueUse, finish_histories};
pub use crate::limiter::WaitMode;
#[cfg(feature = "alerts")]
pub use crate::notify::{HttpReceiver, host_name};
pub use crate::orders::relay::{IoRequest, Job, Method, Relayed, Settings};
pub use crate::retry::run::{Next, Run};
pub use crate::runtime::fork;

/// What differs by operating system.
pub mod os {
    pub use crate::os::*;
}
