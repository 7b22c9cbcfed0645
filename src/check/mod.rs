//! Facts to findings. Nothing here touches a clock, a file or the network.

mod api_ready;
mod budget;
mod conditions;
mod cordon;
mod health;
mod leaders;
mod lease;
mod pods;
mod proof;
#[cfg(test)]
mod properties;
mod quorum;
mod ready_nodes;
mod removal;
mod runtime;
mod table;
mod taints;
mod version;

use crate::finding::Assessment;
use crate::policy::{Command, Policy};
use crate::snapshot::Snapshot;

type Check = fn(&Policy, &Snapshot, &mut Assessment);

fn checks(command: Command) -> &'static [Check] {
    match command {
        Command::Wait => &[api_ready::check, health::this_node, proof::check, version::check, pods::check],
        Command::Check => &[health::every_node],
        Command::CanStop => &[budget::check, quorum::check],
        Command::Cluster => &[api_ready::check, leaders::check, ready_nodes::check],
        Command::Deregister => &[removal::check],
    }
}

pub fn assess(policy: &Policy, snapshot: &Snapshot) -> Assessment {
    let mut assessment = Assessment::default();
    for check in checks(policy.command) {
        check(policy, snapshot, &mut assessment);
    }
    assessment
}
