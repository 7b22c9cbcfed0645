//! Properties of the checks, over random Nodes and flags.

use super::assess;
use crate::policy::{Amount, Command, Globs, Policy, Proof, Requirement, Rules};
use crate::report::Verdict;
use crate::snapshot::{Condition, Fault, Kubelet, Lease, Node, NodeName, Process, Pulses, Snapshot, Taint};
use crate::testing::seeded;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

const TYPES: [&str; 8] =
    ["MemoryPressure", "diskpressure", "EtcdIsVoter", "SysctlChanged", "DeprecatedX", "OutOfDisk", "", "Custom"];

fn now() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1000)
}

fn condition(kind: &str, status: &str) -> Condition {
    Condition {
        kind: kind.into(),
        status: status.into(),
        last_heartbeat_time: "1970-01-01T00:10:00Z".into(),
        ..Condition::default()
    }
}

fn healthy(name: &str) -> Node {
    Node {
        name: name.into(),
        is_selected: true,
        boot_id: "boot".into(),
        kubelet_port: 1,
        conditions: vec![condition("Ready", "True")],
        ..Node::default()
    }
}

/// Healthy often enough for both verdicts to be met.
fn node() -> impl Strategy<Value = Node> {
    let other = (select(&TYPES[..]), select(&["False", "False", "False", "True", "Unknown", ""][..]));
    (select(&["True", "True", "True", "False", "Unknown"][..]), prop::collection::vec(other, 0..4)).prop_map(
        |(ready, others)| {
            let conditions =
                [("Ready", ready)].into_iter().chain(others).map(|(kind, status)| condition(kind, status)).collect();
            Node { conditions, ..healthy("n") }
        },
    )
}

fn rules() -> impl Strategy<Value = Rules> {
    let globs = || subsequence(vec!["*", "R*", "custom", "*Pressure"], 0..2).prop_map(|patterns| Globs::new(&patterns));
    (globs(), globs(), any::<bool>(), subsequence(vec!["Custom"], 0..2)).prop_map(
        |(positive, ignore, strict, required)| {
            let require = required.into_iter().map(|kind| Requirement { kind: kind.into(), status: None }).collect();
            Rules { positive, ignore, strict, require, ..Rules::default() }
        },
    )
}

/// A kubelet that started at the given second. The heartbeat is from second 600.
fn kubelet(started: u64) -> Kubelet {
    Kubelet {
        socket: 1,
        process: Some(Process { pid: 1, started: UNIX_EPOCH + Duration::from_secs(started), is_stopped: false }),
    }
}

fn snapshot(nodes: Vec<Node>, node_leases: Pulses) -> Snapshot {
    Snapshot {
        name: NodeName::new(&nodes[0].name, "test").ok(),
        node: Ok(Some(nodes[0].clone())),
        nodes: Ok(nodes),
        node_leases: Ok(node_leases),
        pods: Ok(Vec::new()),
        readyz: Ok(Vec::new()),
        boot_id: Ok("boot".into()),
        kubelet: Ok(Some(kubelet(0))),
        ..Snapshot::unread(now())
    }
}

fn passes(policy: &Policy, snapshot: &Snapshot) -> bool {
    Verdict::of(&assess(policy, snapshot).findings) == Verdict::Pass
}

fn node_passes(rules: &Rules, node: Node) -> bool {
    passes(&Policy { rules: rules.clone(), ..Policy::default() }, &snapshot(vec![node], Pulses::default()))
}

fn record(pulses: &mut Pulses, second: u64, leases: impl Iterator<Item = (String, u64)>) -> Pulses {
    let leases = leases.map(|(name, time)| Lease { renew_time: Some(time.to_string()), ..Lease::absent(&name) });
    *pulses = pulses.after(Duration::from_secs(second), Duration::from_secs(second), leases.collect());
    pulses.clone()
}

#[test]
fn a_heartbeat_vouches_only_from_the_kubelets_start_until_now() {
    let started_at =
        |second| Snapshot { kubelet: Ok(Some(kubelet(second))), ..snapshot(vec![healthy("n")], Pulses::default()) };
    assert!(passes(&Policy::default(), &started_at(600)));
    assert!(!passes(&Policy::default(), &started_at(601)));
    assert!(!passes(&Policy::default(), &Snapshot { now: UNIX_EPOCH + Duration::from_secs(100), ..started_at(50) }));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_reading_that_failed_never_passes(rules in rules(), which in 0..5) {
        let policy = Policy { rules, api_ready: true, critical_pods: true, ..Policy::default() };
        let (mut snapshot, fault) = (snapshot(vec![healthy("n")], Pulses::default()), Fault::new("blind"));
        match which {
            0 => snapshot.node = Err(fault),
            1 => snapshot.readyz = Err(fault),
            2 => snapshot.pods = Err(fault),
            3 => snapshot.boot_id = Err(fault),
            _ => snapshot.kubelet = Err(fault),
        }
        prop_assert!(!passes(&policy, &snapshot));
        for command in [Command::Wait, Command::Check, Command::CanStop, Command::Cluster, Command::Deregister] {
            let verdict = Verdict::of(&assess(&Policy { command, ..policy.clone() }, &Snapshot::unread(now())).findings);
            prop_assert_eq!(verdict, Verdict::Unknown);
        }
    }

    #[test]
    fn an_unknown_status_never_passes(
        mut node in node(),
        rules in rules(),
        kind in select(&["Ready", "MemoryPressure", "EtcdIsVoter", "Swap", "Custom"][..]),
    ) {
        let rules = if kind == "Ready" { rules } else { Rules { ignore: Globs::default(), ..rules } };
        node.conditions.push(condition(kind, "Unknown"));
        prop_assert!(!node_passes(&rules, node));
    }

    #[test]
    fn a_frozen_lease_never_passes(gaps in prop::collection::vec(0..60_u64, 1..20)) {
        let (mut pulses, mut second) = (Pulses::default(), 0);
        let voters: Vec<Node> = ["a", "b", "c"].map(|name| Node { is_etcd: true, ..healthy(name) }).into();
        for gap in gaps {
            second += gap;
            let seen = record(&mut pulses, second, voters.iter().map(|node| (node.name.clone(), 0)));
            let snapshot = Snapshot { kubelet: Ok(Some(kubelet(900))), ..snapshot(voters.clone(), seen) };
            for (command, proof) in [(Command::Wait, Proof::Lease), (Command::Wait, Proof::Local), (Command::Cluster, Proof::Lease), (Command::CanStop, Proof::Lease)] {
                let policy = Policy { command, proof, ..Policy::default() };
                prop_assert!(!passes(&policy, &snapshot));
            }
        }
    }

    #[test]
    fn the_order_of_conditions_is_irrelevant(
        (node, shuffled) in node().prop_flat_map(|node| (Just(node.clone()), Just(node.conditions).prop_shuffle())),
        rules in rules(),
    ) {
        let policy = Policy { rules, ..Policy::default() };
        let findings = |node: Node| {
            let mut findings = assess(&policy, &snapshot(vec![node], Pulses::default())).findings;
            findings.sort();
            findings
        };
        prop_assert_eq!(findings(node.clone()), findings(Node { conditions: shuffled, ..node }));
    }

    #[test]
    fn a_fault_never_turns_a_failure_into_a_pass(
        node in node(),
        rules in rules(),
        fault in 0..4,
        kind in select(&TYPES[..7]),
    ) {
        let mut worse = node.clone();
        match fault {
            0 => worse.conditions.push(condition(kind, "Unknown")),
            1 => worse.taints.push(Taint { key: "node.cilium.io/agent-not-ready".into(), ..Taint::default() }),
            2 => worse.runtime_version = "containerd://Unknown".into(),
            _ => worse.is_cordoned = true,
        }
        prop_assert!(node_passes(&rules, node) || !node_passes(&rules, worse));
    }

    #[test]
    fn a_voter_may_stop_exactly_when_the_others_keep_a_majority(
        alive in prop::collection::vec(any::<bool>(), 0..7),
        is_broken in any::<bool>(),
    ) {
        let mut nodes: Vec<Node> = (0..=alive.len()).map(|index| Node { is_control_plane: true, ..healthy(&format!("n{index}")) }).collect();
        nodes[0].is_cordoned = is_broken;
        let mut pulses = Pulses::default();
        for second in 0..2 {
            record(&mut pulses, second, nodes[1..].iter().zip(&alive).map(|(node, alive)| (node.name.clone(), second * u64::from(*alive))));
        }
        let voters = nodes.len();
        let keeps_majority = alive.iter().filter(|alive| **alive).count() * 2 > voters;
        let policy = Policy { command: Command::CanStop, ..Policy::default() };
        prop_assert_eq!(passes(&policy, &snapshot(nodes, pulses)), voters <= 2 || keeps_majority);
    }

    #[test]
    fn the_counts_of_cluster_and_can_stop_agree_with_wait(
        peers in prop::collection::vec(node(), 0..6),
        amount in 1..6_usize,
    ) {
        let broken = peers.iter().filter(|node| !node_passes(&Rules::default(), (*node).clone())).count();
        let peers = peers.into_iter().enumerate().map(|(index, node)| Node { name: format!("p{index}"), ..node });
        let nodes: Vec<Node> = [healthy("n")].into_iter().chain(peers).collect();
        let ready = nodes.len() - broken;
        let (snapshot, count) = (snapshot(nodes, Pulses::default()), Some(Amount::Count(amount)));
        let policy = |command| Policy { command, proof: Proof::None, min_ready: count, max_unavailable: count, ..Policy::default() };
        prop_assert_eq!(passes(&policy(Command::Cluster), &snapshot), ready >= amount);
        prop_assert_eq!(passes(&policy(Command::CanStop), &snapshot), broken < amount);
    }
}
