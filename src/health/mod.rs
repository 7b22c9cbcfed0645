//! Is one node healthy: its conditions, taints and pods. `wait` and `check`.

pub mod api_ready;
pub mod check;
pub mod commands;
mod conditions;
pub mod cordon;
pub mod halt;
pub mod healthy;
pub mod node;
pub mod options;
pub mod pods;
#[cfg(test)]
pub mod properties;
pub mod readiness;
pub mod registration;
pub mod relapse;
mod resources;
pub mod rules;
mod runtime;
mod saved;
mod table;
pub mod taints;
pub mod this_machine;
mod version;
pub mod wait;
mod words;
