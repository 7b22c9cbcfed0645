//! Rolling updates of three real nodes under traffic, with node-gate and then with kubectl.

use crate::measure::at_most;
use crate::support::applications::{Application, QUICK_AND_SLOW, THREE_NODES};
use crate::support::pods::{Host, Rig};
use crate::support::*;
use serde_json::Value;
use std::time::Instant;

/// One node's drain, in seconds.
struct Drain {
    took: f64,
    /// The longest that one of its replacements took from its creation to being Ready.
    slowest_start: f64,
}

impl Drain {
    fn just_ended(host: Host, took: f64) -> Self {
        let time = |text: &Value| humantime::parse_rfc3339(text.as_str()?).ok();
        let start = |pod: &Value| {
            let created = time(&pod["metadata"]["creationTimestamp"])?;
            let mut conditions = pod["status"]["conditions"].as_array()?.iter();
            let ready = conditions.find(|it| it["type"] == "Ready" && it["status"] == "True")?;
            let start = time(&ready["lastTransitionTime"])?.duration_since(created).ok()?;
            (created.elapsed().ok()?.as_secs_f64() < took + 1.0).then_some(start.as_secs_f64())
        };
        let pods = host.cluster.call("GET", "/api/v1/pods?labelSelector=app", &Value::Null);
        let starts = pods["items"].as_array().unwrap().iter().filter_map(start);
        Self {
            took,
            slowest_start: starts.fold(0.0, f64::max),
        }
    }

    /// In the ordinary cluster, a replacement starts and is Ready for 10 s before it may serve alone. Where its twin is
    /// on the same node, that one then starts too. Only then does the database sit out its 30 s.
    fn chain(&self, starts_in_a_row: f64) -> f64 {
        starts_in_a_row * self.slowest_start + 10.0 + 30.0
    }
}

type Update = fn(Host) -> Drain;

fn with_node_gate(host: Host) -> Drain {
    let seconds = host.gate("pre-stop --take-turn --drain").run().exits(0).seconds;
    let drain = Drain::just_ended(host, seconds);
    host.reboot();
    host.gate("post-start").run().exits(0);
    drain
}

fn with_kubectl(host: Host) -> Drain {
    let (name, began) = (host.name, Instant::now());
    host.cluster
        .kubectl(&format!("drain {name} --ignore-daemonsets --delete-emptydir-data"));
    let drain = Drain::just_ended(host, began.elapsed().as_secs_f64());
    host.reboot();
    host.cluster
        .kubectl(&format!("wait --for condition=Ready node/{name} --timeout 5m"));
    host.cluster.kubectl(&format!("uncordon {name}"));
    drain
}

/// The first four get traffic.
fn ordinary_cluster() -> Vec<Application<'static>> {
    let on = |nodes: &[usize]| &*Vec::from_iter(nodes.iter().map(|node| THREE_NODES[node - 1])).leak();
    let new = |name, nodes: &[usize]| Application {
        seconds_to_start: 2,
        ..Application::new(name, on(nodes), &THREE_NODES)
    };
    let spread = r#"{"topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "spread"}}}]}"#;
    let apart = r#"{"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution":
        [{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "apart"}}}]}}}"#;
    let mut applications = vec![
        Application {
            more_spec: spread,
            ..new("spread", &[1, 2, 3])
        },
        new("together", &[1, 1]),
        new("single-1", &[1]),
        new("single-2", &[2]),
        Application {
            more_spec: apart,
            ..new("apart", &[1, 2, 3])
        },
        Application {
            has_empty_dir: true,
            ..new("proxy", &[3])
        },
        Application {
            is_slow_to_end: true,
            ..new("slow-pair", &[1, 2])
        },
        Application {
            is_slow_to_end: true,
            ..new("slow-single", &[3])
        },
    ];
    for (index, node) in (1..=3).enumerate() {
        let name = |kind: &str| &*format!("{kind}-{node}").leak();
        applications.extend([
            new(name("pair"), &[node, (index + 1) % 3 + 1]),
            new(name("worker"), &[node]),
            Application {
                is_slow_to_end: true,
                ..new(name("queue"), &[node])
            },
            Application {
                has_local_volume: true,
                is_slow_to_end: true,
                ..new(name("database"), &[node])
            },
        ]);
    }
    applications
}

pub fn run(part: &str) {
    let rig = Rig::start_without_role(&THREE_NODES);
    rig.prepare_for_drains();
    let single = |name, node| Application {
        seconds_to_start: 8,
        ..Application::new(name, node, &THREE_NODES)
    };
    let applications = match part {
        "ordinary" => ordinary_cluster(),
        "singles" => vec![single("one", &THREE_NODES[..1]), single("other", &THREE_NODES[1..2])],
        _ => QUICK_AND_SLOW.to_vec(),
    };
    let with_traffic = Vec::from_iter(applications.iter().take(4).map(|application| application.name));
    if part == "ordinary" {
        rig.kubectl("create cronjob report --image rig.test/busybox:1 --schedule '* * * * *' -- sleep 5");
    }
    for (tool, update) in [("node-gate", with_node_gate as Update), ("kubectl", with_kubectl)] {
        each_at_once(&applications, |application| rig.add_application(*application));
        let mut pods = applications.iter().map(|application| application.starts_on.len()).sum();
        if part == "ordinary" {
            // The scheduler chooses the order in which the nodes get their second replica.
            rig.kubectl("scale deployment spread --replicas 6");
            pods += 3;
            rig.await_serving("app", pods);
        }
        // No pod is so new that it may not serve alone.
        sleep(10.0);
        let (traffic, began) = (rig.send_traffic(&with_traffic), Instant::now());
        let drains = THREE_NODES.map(|name| update(rig.host(name)));
        // An application can still be down when the last command has ended.
        rig.await_serving("app", pods);
        let (seconds, tally) = (began.elapsed().as_secs_f64(), traffic.stop());
        println!(
            "{} workloads, {tool:<9}  {:>4} of {:>4} requests failed  all Ready after {seconds:>5.1} s  drains of {} s",
            applications.len(),
            tally.failures.len(),
            tally.sent,
            drains.each_ref().map(|drain| format!("{:.1}", drain.took)).join(", ")
        );
        if (part, tool) == ("ordinary", "node-gate") {
            for (drain, starts_in_a_row) in drains.iter().zip([2.0, 1.0, 1.0]) {
                let what = format!("  a drain with starts of {} s", drain.slowest_start);
                at_most(&what, "s", drain.took, drain.chain(starts_in_a_row) + 5.0);
            }
        }
        if tool == "kubectl" {
            break;
        }
        let names = Vec::from_iter(applications.iter().map(|application| application.name));
        rig.kubectl(&format!("delete deployment,service {}", names.join(" ")));
        rig.kubectl(&format!("label nodes --all {}-", names.join("- ")));
        eventually("its pods are gone", || rig.pods("app").is_empty());
        rig.kubectl("delete --all persistentvolumeclaims,persistentvolumes");
    }
}
