//! Properties of the verdicts, over random Nodes and flags.

use super::enough_nodes::{self, Fleet};
use super::peer::Peer;
use super::spare::{self, Spare};
use crate::api::{Lease, Node, Taint};
use crate::engine::report::Verdict;
use crate::engine::{Assessment, Sample, Stage};
use crate::fault::Fault;
use crate::health::healthy::{self, Healthy};
use crate::health::rules::Rules;
use crate::host::{Host, Kubelet, Process};
use crate::liveness::history::LeaseHistories;
use crate::liveness::proof::Life;
use crate::testing::{condition, healthy, now, options, seeded};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use std::time::{Duration, UNIX_EPOCH};

const TYPES: [&str; 9] = [
    "MemoryPressure",
    "diskpressure",
    "EtcdIsVoter",
    "SysctlChanged",
    "DeprecatedX",
    "OutOfDisk",
    "",
    "Custom",
    "GpuReady",
];

/// Healthy often enough for both verdicts to be met.
fn node() -> impl Strategy<Value = Node> {
    let other = (
        select(&TYPES[..]),
        select(&["False", "False", "False", "True", "Unknown", ""][..]),
    );
    (
        select(&["True", "True", "True", "False", "Unknown"][..]),
        prop::collection::vec(other, 0..4),
    )
        .prop_map(|(ready, others)| {
            let conditions = [("Ready", ready)]
                .into_iter()
                .chain(others)
                .map(|(kind, status)| condition(kind, status))
                .collect();
            Node {
                conditions,
                ..healthy("n")
            }
        })
}

/// Flags for the health rules that ignore nothing.
fn flags() -> impl Strategy<Value = String> {
    let flags = vec![
        "--positive=R*",
        "--positive=custom",
        "--negative=*Ready",
        "--strict",
        "--require=Custom",
    ];
    subsequence(flags, 0..3).prop_map(|flags| flags.join(" "))
}

fn any_flags() -> impl Strategy<Value = String> {
    (
        flags(),
        select(&["", "--ignore=*", "--ignore=*Pressure", "--positive=*"][..]),
    )
        .prop_map(|(a, b)| format!("{a} {b}"))
}

/// A kubelet that started at the given second. The heartbeat is from second 600.
fn started_at(second: u64, histories: LeaseHistories) -> Life {
    let process = Process {
        pid: 1,
        started: UNIX_EPOCH + Duration::from_secs(second),
        is_stopped: false,
    };
    Life::Local(
        Ok(Host {
            boot_id: "boot".into(),
            kubelet: Some(Kubelet {
                socket: 1,
                process: Some(process),
            }),
        }),
        Ok(histories),
    )
}

fn facts(node: Node) -> healthy::Facts {
    healthy::Facts {
        now: now(),
        name: node.name.parse().unwrap(),
        node: Ok(Some(node)),
        life: started_at(0, LeaseHistories::default()),
        pods: Some(Ok(Vec::new())),
        readyz: Some(Ok(Vec::new())),
    }
}

fn passes(assessment: Assessment) -> bool {
    Verdict::of(&assessment.findings) == Verdict::Pass
}

fn wait(flags: &str, facts: &healthy::Facts) -> Assessment {
    Healthy::new(&options(flags)).judge(facts)
}

fn peers(nodes: &[Node]) -> Vec<Peer> {
    nodes
        .iter()
        .map(|node| Peer::of(node.clone(), &Rules::default(), None, now()))
        .collect()
}

/// As the first of the nodes.
fn can_stop(flags: &str, nodes: &[Node], histories: Result<LeaseHistories, Fault>) -> bool {
    let name = nodes[0].name.parse().unwrap();
    let facts = spare::Facts {
        name,
        nodes: peers(nodes),
        histories,
        boot_id: Ok("boot".into()),
    };
    passes(Spare::new(&options(flags)).judge(&facts))
}

fn cluster(flags: &str, nodes: &[Node], kubelets: Option<Result<LeaseHistories, Fault>>) -> bool {
    let facts = enough_nodes::Facts {
        readyz: None,
        leaders: None,
        kubelets,
        nodes: Ok(peers(nodes)),
    };
    passes(Fleet::new(&options(flags)).judge(&facts))
}

/// After a sample at each of these seconds, in which each Lease has renewed up to its count of times.
fn renewed(seconds: impl Iterator<Item = u64>, nodes: &[Node], counts: &[usize]) -> LeaseHistories {
    let mut histories = LeaseHistories::default();
    for (index, second) in seconds.enumerate() {
        let lease = |(node, count): (&Node, &usize)| Lease {
            renew_time: Some(index.min(*count).to_string()),
            ..Lease::absent(&node.name)
        };
        let (at, leases) = (
            Duration::from_secs(second),
            nodes.iter().zip(counts).map(lease).collect(),
        );
        histories
            .follow(Ok(Sample {
                series: 0,
                started: at,
                ended: at,
                leases,
            }))
            .unwrap();
    }
    histories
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
fn a_heartbeat_vouches_only_from_the_kubelets_start_until_now() {
    let since = |second| healthy::Facts {
        life: started_at(second, LeaseHistories::default()),
        ..facts(healthy("n"))
    };
    assert!(passes(wait("", &since(600))));
    assert!(!passes(wait("", &since(601))));
    assert!(!passes(wait(
        "",
        &healthy::Facts {
            now: UNIX_EPOCH + Duration::from_secs(100),
            ..since(50)
        }
    )));
}

#[test]
fn a_reading_that_failed_never_passes() {
    let (whole, fault) = (facts(healthy("n")), || Fault::new("blind"));
    assert!(passes(wait("--api-ready --critical-pods", &whole)));
    for facts in [
        healthy::Facts {
            node: Err(fault()),
            ..whole.clone()
        },
        healthy::Facts {
            readyz: Some(Err(fault())),
            ..whole.clone()
        },
        healthy::Facts {
            pods: Some(Err(fault())),
            ..whole.clone()
        },
        healthy::Facts {
            life: Life::Local(Err(fault()), Ok(LeaseHistories::default())),
            ..whole.clone()
        },
        healthy::Facts {
            life: Life::Lease(Err(fault())),
            ..whole.clone()
        },
    ] {
        assert_eq!(
            Verdict::of(&wait("--api-ready --critical-pods", &facts).findings),
            Verdict::Unknown
        );
    }
    assert!(!can_stop("", &voters(3), Err(fault())));
    assert!(!can_stop("--proof lease", &[healthy("a"), healthy("b")], Err(fault())));
    assert!(!cluster("", &voters(3), Some(Err(fault()))));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_unknown_status_never_passes(
        mut node in node(),
        flags in flags(),
        kind in select(&["Ready", "MemoryPressure", "EtcdIsVoter", "Swap", "Custom", "GpuReady"][..]),
    ) {
        node.conditions.push(condition(kind, "Unknown"));
        let ignore = if kind == "Ready" { "--ignore=*" } else { "" };
        let flags = format!("{flags} {ignore}");
        prop_assert!(!passes(wait(&flags, &facts(node))));
    }

    #[test]
    fn a_lease_that_renews_at_most_once_never_passes(gaps in prop::collection::vec(0..60_u64, 1..20), count in 0..2_usize) {
        let nodes = voters(3);
        let histories = renewed(gaps.iter().scan(0, |second, gap| { *second += gap; Some(*second) }), &nodes, &[count; 3]);
        for life in [Life::Lease(Ok(histories.clone())), started_at(900, histories.clone())] {
            let facts = healthy::Facts { life, ..facts(nodes[0].clone()) };
            prop_assert!(!passes(wait("", &facts)));
        }
        prop_assert!(!can_stop("", &nodes, Ok(histories.clone())));
        prop_assert!(!can_stop("--voters 0 --proof lease", &nodes, Ok(histories.clone())));
        prop_assert!(!cluster("", &nodes, Some(Ok(histories))));
    }

    #[test]
    fn the_order_of_conditions_is_irrelevant(
        (node, shuffled) in node().prop_flat_map(|node| (Just(node.clone()), Just(node.conditions).prop_shuffle())),
        flags in any_flags(),
    ) {
        let findings = |node: Node| {
            let mut findings = wait(&flags, &facts(node)).findings;
            findings.sort();
            findings
        };
        prop_assert_eq!(findings(node.clone()), findings(Node { conditions: shuffled, ..node }));
    }

    #[test]
    fn each_fault_blocks_whatever_the_conditions_and_their_flags(mut node in node(), flags in any_flags(), fault in 0..4) {
        let taint = |key: &str| Taint { key: key.into(), effect: "NoSchedule".into() };
        match fault {
            0 => node.taints.push(taint("node.cilium.io/agent-not-ready")),
            1 => node.taints.push(taint("a.test/Uninitialised")),
            2 => node.runtime_version = "containerd://Unknown".into(),
            _ => node.is_cordoned = true,
        }
        let flags = format!("{flags} --require-schedulable");
        prop_assert!(!passes(wait(&flags, &facts(node))));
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
        let is_healthy = |node: &Node| passes(wait("", &facts(node.clone())));
        let (this, others) = (&nodes[0], &nodes[1..]);
        prop_assume!(this.is_ready());
        let healthy = nodes.iter().filter(|node| is_healthy(node)).count();
        prop_assert_eq!(cluster(&format!("--min-ready {amount}"), &nodes, None), healthy >= amount);
        let counted = others.iter().filter(|peer| if is_healthy(this) { !is_healthy(peer) } else { !peer.is_ready() });
        let may_stop = counted.count() < amount;
        prop_assert_eq!(can_stop(&format!("--max-unavailable {amount}"), &nodes, Ok(LeaseHistories::default())), may_stop);
    }
}
