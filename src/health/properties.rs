//! Properties of `wait`'s verdict, over random Nodes and flags. Those of the fleet's verdicts build on them.

use super::healthy::{HealthSnapshot, Healthy};
use crate::api::{Lease, Node, Taint};
use crate::engine::report::Verdict;
use crate::engine::{Assessment, Sample};
use crate::fault::Fault;
use crate::host::{Host, Kubelet, Process};
use crate::liveness::history::LeaseHistories;
use crate::liveness::proof::SignsOfLife;
use crate::testing::{assess, condition, healthy, now, options, seeded};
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
pub fn node() -> impl Strategy<Value = Node> {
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
fn started_at(second: u64, histories: Result<LeaseHistories, Fault>) -> SignsOfLife {
    let process = Process {
        pid: 1,
        started: UNIX_EPOCH + Duration::from_secs(second),
        is_stopped: false,
    };
    SignsOfLife::Local(
        Ok(Host {
            boot_id: "boot".into(),
            kubelet: Ok(Some(Kubelet {
                socket: 1,
                process: Some(process),
            })),
        }),
        histories,
    )
}

pub fn snapshot(node: Node) -> HealthSnapshot {
    HealthSnapshot {
        now: now(),
        name: node.name.parse().unwrap(),
        node: Ok(Some(node)),
        life: started_at(0, Ok(LeaseHistories::default())),
        pods: Some(Ok(Vec::new())),
        readyz: Some(Ok(Vec::new())),
        check: None,
    }
}

pub fn passes(assessment: Assessment) -> bool {
    Verdict::of(&assessment.findings) == Verdict::Pass
}

pub fn wait(flags: &str, snapshot: &HealthSnapshot) -> Assessment {
    assess(&Healthy::new(&options(flags)), snapshot)
}

/// After a sample at each of these seconds, in which each Lease has renewed up to its count of times.
pub fn renewed(seconds: impl Iterator<Item = u64>, nodes: &[Node], counts: &[usize]) -> LeaseHistories {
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

/// Seconds at which samples are taken.
pub fn sample_times() -> impl Strategy<Value = Vec<u64>> {
    prop::collection::vec(0..600_u64, 1..20).prop_map(|mut seconds| {
        seconds.sort_unstable();
        seconds
    })
}

#[test]
fn a_heartbeat_vouches_only_from_the_kubelets_start_until_now() {
    let since = |second| HealthSnapshot {
        life: started_at(second, Ok(LeaseHistories::default())),
        ..snapshot(healthy("n"))
    };
    assert!(passes(wait("", &since(600))));
    assert!(!passes(wait("", &since(601))));
    assert!(!passes(wait(
        "",
        &HealthSnapshot {
            now: UNIX_EPOCH + Duration::from_secs(100),
            ..since(50)
        }
    )));
}

#[test]
fn a_reading_that_failed_never_passes() {
    let (whole, fault) = (snapshot(healthy("n")), || Fault::new("blind"));
    assert!(passes(wait("--api-ready --critical-pods", &whole)));
    for snapshot in [
        HealthSnapshot {
            node: Err(fault()),
            ..whole.clone()
        },
        HealthSnapshot {
            readyz: Some(Err(fault())),
            ..whole.clone()
        },
        HealthSnapshot {
            pods: Some(Err(fault())),
            ..whole.clone()
        },
        HealthSnapshot {
            life: SignsOfLife::Local(Err(fault()), Ok(LeaseHistories::default())),
            ..whole.clone()
        },
        HealthSnapshot {
            life: started_at(0, Err(fault())),
            ..whole.clone()
        },
        HealthSnapshot {
            life: SignsOfLife::Lease(Err(fault())),
            ..whole.clone()
        },
    ] {
        assert_eq!(
            Verdict::of(&wait("--api-ready --critical-pods", &snapshot).findings),
            Verdict::Unknown
        );
    }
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
        prop_assert!(!passes(wait(&flags, &snapshot(node))));
    }

    #[test]
    fn a_lease_that_renews_at_most_once_is_no_proof(seconds in sample_times(), count in 0..2_usize) {
        let nodes = [healthy("n")];
        let histories = renewed(seconds.into_iter(), &nodes, &[count]);
        for life in [SignsOfLife::Lease(Ok(histories.clone())), started_at(900, Ok(histories))] {
            let snapshot = HealthSnapshot { life, ..snapshot(nodes[0].clone()) };
            prop_assert!(!passes(wait("", &snapshot)));
        }
    }

    #[test]
    fn the_order_of_conditions_is_irrelevant(
        (node, shuffled) in node().prop_flat_map(|node| (Just(node.clone()), Just(node.conditions).prop_shuffle())),
        flags in any_flags(),
    ) {
        let findings = |node: Node| {
            let mut findings = wait(&flags, &snapshot(node)).findings;
            findings.sort();
            findings
        };
        prop_assert_eq!(findings(node.clone()), findings(Node { conditions: shuffled, ..node }));
    }

    #[test]
    fn each_fault_blocks_whatever_the_conditions_and_their_flags(mut node in node(), flags in any_flags(), fault in 0..4) {
        let taint = Taint::no_schedule;
        match fault {
            0 => node.taints.push(taint("node.cilium.io/agent-not-ready")),
            1 => node.taints.push(taint("a.test/Uninitialised")),
            2 => node.runtime_version = "containerd://Unknown".into(),
            _ => node.is_cordoned = true,
        }
        let flags = format!("{flags} --require-schedulable");
        prop_assert!(!passes(wait(&flags, &snapshot(node))));
    }
}
