//! Re-exports the venue definitions and settings that the frontends read.

pub use tidegate_core::{
    Access, Answer, Answers, AuditSettings, Clients, Config, Cost, Defaults, GatewaySettings, Venue,
    checked_name, proxy_label, shows_order,
};
