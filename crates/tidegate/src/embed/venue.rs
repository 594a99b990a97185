//! Venue definitions and settings, as the frontends read them.

pub use tidegate_core::{
    Access, Answer, Answers, AuditSettings, Clients, Config, Cost, Defaults, GatewaySettings, Venue,
    checked_name, proxy_label, shows_order,
};
