//! Venue definitions and settings, as the frontends read them.

pub use tidegate_core::{
    Access, Answer, Answers, AuditSettings, Config, Cost, Defaults, GatewaySettings, Venue, checked_name,
    proxy_label,
};
