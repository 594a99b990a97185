//! WebSockets, judged by the simulators in virtual time.

mod pair;

mod answers;
mod budgets;
mod dialects;
mod orders;
mod settings;
