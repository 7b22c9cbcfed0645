//! `pre-stop --drain --ignore-workloads` beside `kubectl drain`, through the real Eviction API, with this process as the kubelet.

use crate::measure::{at_most, compare, median, peak_mb, seconds};
use crate::support::stand_in::StandIn;
use crate::support::*;
use serde_json::json;
use std::collections::HashSet;
use std::sync::mpsc;
use std::time::{Duration, Instant};

const TIME_TO_END: Duration = Duration::from_secs(1);

/// Fills a new node, and runs `measure` while each evicted pod takes a second to end.
///
/// With a budget, one pod may go at a time, and the next once that one has ended.
fn draining(cluster: &Cluster, name: &str, pods: usize, has_budget: bool, measure: impl FnOnce() -> f64) -> f64 {
    let node = &StandIn::new(cluster, name);
    let labels = json!({"metadata": {"labels": {"app": "web"}}});
    (0..pods).for_each(|index| node.add_pod(&format!("web-{index}"), "ReplicaSet/web", labels.clone()));
    if has_budget {
        node.set_budget("one-at-a-time", "web", 1);
    }
    let (evicted, to_end) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut seen = HashSet::new();
            while seen.len() < pods {
                for pod in node.pods().iter().filter_map(|pod| pod.strip_prefix('-')) {
                    if seen.insert(pod.to_owned()) {
                        evicted.send((pod.to_owned(), Instant::now() + TIME_TO_END)).unwrap();
                    }
                }
                sleep(0.1);
            }
        });
        scope.spawn(move || {
            for (pod, end) in to_end {
                std::thread::sleep(end - Instant::now());
                node.remove_pod(&pod);
                if has_budget {
                    node.set_budget("one-at-a-time", "web", 1);
                }
            }
        });
        measure()
    })
}

pub fn run(program: &str) {
    let cluster = Cluster::start();
    let ours = |node: &str| {
        format!(
            "{program} pre-stop -q --drain --ignore-workloads --kubeconfig {}",
            cluster.kubelet_config(node).display()
        )
    };
    let theirs = |node: &str| format!("kubectl drain {node} --kubeconfig {}", cluster.admin_config().display());
    for (what, pods, has_budget, rounds, target) in [
        ("drain, 110 pods", 110, false, 3, 8.0),
        ("drain, 10 behind a budget", 10, true, 1, 1.0),
    ] {
        let time = |tool: &str, line: &dyn Fn(&str) -> String, round: usize| {
            let node = format!("{tool}-{pods}-{round}");
            let line = line(&node);
            draining(&cluster, &node, pods, has_budget, || seconds(&line))
        };
        let (ours, theirs) = (0..rounds)
            .map(|round| (time("gate", &ours, round), time("kubectl", &theirs, round)))
            .unzip();
        compare(what, "s", median(ours), median(theirs), target);
    }
    let line = ours("memory");
    at_most(
        "drain, 110 pods: peak memory",
        "MB",
        draining(&cluster, "memory", 110, false, || peak_mb(&line)),
        10.0,
    );
}
