//! Properties of the verdicts of `can-stop` and `cluster`, over random Nodes and flags.

use super::can_stop_check::{CanStopCheck, PeersSnapshot};
use super::cluster::{self, EnoughNodes};
use super::peer::Peer;
use crate::api::{Lease, Node, Taint};
use crate::engine::Sample;
use crate::fault::Fault;
use crate::health::properties::{node, passes, renewed, sample_times, snapshot, wait};
use crate::health::rules::Rules;
use crate::liveness::history::LeaseHistories;
use crate::testing::{assess, condition, healthy, now, options, seeded};
use proptest::prelude::*;
use proptest::sample::select;
use std::time::Duration;

fn peers(nodes: &[Node]) -> Vec<Peer> {
    nodes
        .iter()
        .map(|node| Peer::of(node, &Rules::default(), None, now()))
        .collect()
}

/// The first of the nodes asks to stop.
fn asking(nodes: &[Node], histories: Result<LeaseHistories, Fault>) -> PeersSnapshot {
    PeersSnapshot {
        name: nodes[0].name.parse().unwrap(),
        nodes: peers(nodes),
        histories,
        boot_id: Ok("boot".into()),
        is_followed: false,
    }
}

fn can_stop(flags: &str, nodes: &[Node], histories: Result<LeaseHistories, Fault>) -> bool {
    passes(assess(
        &CanStopCheck::new(&options(flags)),
        &asking(nodes, histories).into(),
    ))
}

/// After one reading, in which the nodes' Leases were this many seconds old.
fn aged(nodes: &[Node], ages: &[u64]) -> LeaseHistories {
    let lease = |(node, age): (&Node, &u64)| Lease {
        renew_time: Some("once".into()),
        written: Some(now() - Duration::from_secs(*age)),
        served: Some(now()),
        ..Lease::absent(&node.name)
    };
    let sample = Sample {
        leases: nodes.iter().zip(ages).map(lease).collect(),
        ..Sample::default()
    };
    LeaseHistories::default().follow(Ok(sample)).unwrap()
}

fn cluster(flags: &str, nodes: &[Node], kubelets: Option<Result<LeaseHistories, Fault>>) -> bool {
    let snapshot = cluster::ClusterSnapshot {
        readyz: None,
        leaders: None,
        kubelets,
        nodes: Ok(peers(nodes)),
    };
    passes(assess(&EnoughNodes::new(&options(flags)), &snapshot))
}

fn voters(count: usize) -> Vec<Node> {
    let labels = [("node-role.kubernetes.io/etcd".to_owned(), String::new())];
    (0..count)
        .map(|index| Node {
            labels: labels.clone().into(),
            ..healthy(&format!("n{index}"))
        })
        .collect()
}

#[test]
fn a_reading_that_failed_never_passes() {
    let fault = || Fault::new("blind");
    assert!(!can_stop("--proof none", &voters(3), Err(fault())));
    for proof in ["", "--proof lease"] {
        assert!(!can_stop(proof, &[healthy("a"), healthy("b")], Err(fault())));
    }
    assert!(!cluster("", &voters(3), Some(Err(fault()))));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_lease_that_renews_at_most_once_never_passes(seconds in sample_times(), count in 0..2_usize) {
        let nodes = voters(3);
        let histories = renewed(seconds.into_iter(), &nodes, &[count; 3]);
        prop_assert!(!can_stop("", &nodes, Ok(histories.clone())));
        prop_assert!(!can_stop("--voters 0 --proof lease", &nodes, Ok(histories.clone())));
        prop_assert!(!cluster("", &nodes, Some(Ok(histories))));
    }

    #[test]
    fn the_second_check_needs_one_reading_in_which_enough_leases_have_not_lapsed(
        ages in prop::collection::vec(select(&[0, 9, 15, 16, 50_u64][..]), 2..6),
        proof in select(&["fresh", "lease", "none"][..]),
        budget in 1..4_usize,
    ) {
        let nodes = voters(ages.len() + 1);
        let lapsed = ages.iter().filter(|age| **age > 15).count();
        let may_stop = (ages.len() - lapsed) * 2 > nodes.len() && (proof == "none" || lapsed < budget);
        let options = options(&format!("--proof {proof} --max-unavailable {budget}"));
        let snapshot = asking(&nodes, Ok(aged(&nodes[1..], &ages)));
        prop_assert_eq!(passes(assess(&CanStopCheck::in_one_reading(&options), &snapshot.clone().into())), may_stop);
        prop_assert!(!passes(assess(&CanStopCheck::new(&options), &snapshot.into())));
    }

    #[test]
    fn neither_a_dip_nor_a_cordon_changes_whether_this_node_may_stop(
        others in prop::collection::vec((node(), any::<bool>()), 1..5),
        ready in select(&["True", "False", "Unknown"][..]),
        taint in prop::option::of(select(&["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"][..])),
        is_cordoned in any::<bool>(),
        budget in 1..4_usize,
    ) {
        let mut nodes = vec![healthy("this")];
        nodes.extend((0..).zip(others).map(|(index, (node, is_cordoned))| Node { name: format!("n{index}"), is_cordoned, ..node }));
        let may_stop = |nodes: &[Node]| can_stop(&format!("--max-unavailable {budget}"), nodes, Ok(LeaseHistories::default()));
        let before = may_stop(&nodes);
        let pressure = if ready == "Unknown" { "Unknown" } else { "False" };
        nodes[0].conditions = vec![condition("Ready", ready), condition("MemoryPressure", pressure)];
        nodes[0].taints.extend(taint.map(Taint::no_schedule));
        nodes[0].is_cordoned = is_cordoned;
        prop_assert_eq!(may_stop(&nodes), before);
    }

    #[test]
    fn a_voter_may_stop_exactly_when_the_others_keep_a_majority(
        states in prop::collection::vec(select(&["live", "live", "live", "once", "deleted", "learner"][..]), 0..7),
        stated in prop::option::of(0..8_usize),
        is_cordoned in any::<bool>(),
    ) {
        let mut nodes = voters(states.len() + 1);
        nodes[0].is_cordoned = is_cordoned;
        for (node, state) in nodes[1..].iter_mut().zip(&states) {
            node.is_being_deleted = *state == "deleted";
            if *state == "learner" {
                node.conditions.push(crate::api::Condition { reason: "MemberIsLearner".into(), ..condition("EtcdIsVoter", "False") });
            }
        }
        let counts: Vec<usize> = states.iter().map(|state| if *state == "once" { 1 } else { 2 }).collect();
        let count = |wanted: &str| states.iter().filter(|state| **state == wanted).count();
        let total = (nodes.len() - count("learner")).max(stated.unwrap_or(0));
        let flags = format!("--max-unavailable 100% {}", stated.map(|n| format!("--voters {n}")).unwrap_or_default());
        let may_stop = stated == Some(0) || total == 1 || (total, stated) == (2, Some(2)) || count("live") * 2 > total;
        prop_assert_eq!(can_stop(&flags, &nodes, Ok(renewed(0..3, &nodes[1..], &counts))), may_stop);
    }

    #[test]
    fn the_counts_of_cluster_and_can_stop_agree_with_wait(nodes in prop::collection::vec(node(), 1..7), amount in 1..6_usize) {
        let nodes: Vec<Node> = (0..).zip(nodes).map(|(index, node)| Node { name: format!("n{index}"), ..node }).collect();
        let is_healthy = |node: &Node| passes(wait("", &snapshot(node.clone())));
        let (this, others) = (&nodes[0], &nodes[1..]);
        let healthy = nodes.iter().filter(|node| is_healthy(node)).count();
        prop_assert_eq!(cluster(&format!("--min-ready {amount}"), &nodes, None), healthy >= amount);
        prop_assume!(this.is_ready());
        let counted = others.iter().filter(|peer| if is_healthy(this) { !is_healthy(peer) } else { !peer.is_ready() });
        let may_stop = counted.count() < amount;
        prop_assert_eq!(can_stop(&format!("--max-unavailable {amount}"), &nodes, Ok(LeaseHistories::default())), may_stop);
    }
}
