//! Can many nodes spare one: the budget, quorum and the leaders. `can-stop` and `cluster`.

mod amount;
mod budget;
mod can_stop;
mod cluster;
mod enough_nodes;
mod leaders;
pub mod options;
pub mod peer;
mod proof;
#[cfg(test)]
mod properties;
mod quorum;
mod ready_nodes;
pub mod spare;
