//! Can many nodes spare one: the budget, quorum and the leaders. `can-stop`, `cluster` and `status`.

mod amount;
mod budget;
mod can_stop;
pub mod can_stop_check;
mod cluster;
mod in_the_way;
mod leaders;
pub mod options;
pub mod park_advice;
pub mod peer;
mod proof;
#[cfg(test)]
mod properties;
pub mod quorum;
mod ready_nodes;
pub mod relapses;
pub mod status;
