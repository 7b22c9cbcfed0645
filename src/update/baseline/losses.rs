//! `post-start`: the node has what it had. What it lacked before is not required.

use crate::api::object::node::amount;
use crate::api::{Node, Pod};
use crate::engine::{Assessment, Check, Finding, State};
use crate::health::pods::{self, Trouble};
use crate::health::rules::covers;
use crate::health::{cordon, taints};
use crate::state::Baseline;
use crate::text;
use crate::update::options::PostStart;
use std::time::SystemTime;

#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    pub options: &'a PostStart,
    pub baseline: &'a Baseline,
    pub now: SystemTime,
}

/// A loss blocks, unless `--accept-loss` covers its name. `repair` is where to look first.
pub fn loss(options: &PostStart, check: Check, name: &str, detail: &str, repair: &str) -> Finding {
    if covers(&options.accept_loss, name) {
        return Finding::new(check, name, State::Note, format!("{detail}; accepted"));
    }
    let step = format!(
        "{repair}; if this loss is meant, add --accept-loss {}",
        text::shell_word(name)
    );
    Finding::new(check, name, State::Fail, detail).next_step(step)
}

/// The loss of a workload, which has this pod on the node or none. `what` is said of it in the summary.
pub fn workload(
    options: &PostStart,
    check: Check,
    name: &str,
    what: &str,
    pod: Option<&Pod>,
    now: SystemTime,
) -> Finding {
    let Some(pod) = pod else {
        let repair = "see why with kubectl describe, and in the kubelet's log";
        return loss(options, check, name, "it has no pod on this node", repair)
            .brief(format!("{what} has no pod here"));
    };
    let trouble = Trouble::of(pod, now);
    let detail = format!("pod {}: {}", text::quote(&pod.name), trouble.detail);
    loss(options, check, name, &detail, &pods::describe(pod)).brief(format!("{what} is not Ready{}", trouble.reason))
}

/// The pod that speaks for a workload: a Ready one, or else one that may yet become so.
pub fn best<'a>(pods: impl Iterator<Item = &'a Pod>) -> Option<&'a Pod> {
    pods.max_by_key(|pod| (pod.is_ready(), pod.is_live()))
}

impl Comparison<'_> {
    fn lost(self, name: &str, detail: &str, repair: &str) -> Finding {
        loss(self.options, Check::Loss, name, detail, repair)
    }

    /// `is_canary` tells the DaemonSets that are judged as canaries instead.
    pub fn pods(self, pods: &[Pod], is_canary: impl Fn(&str) -> bool, out: &mut Assessment) {
        let (paths, sets): (Vec<String>, Vec<Option<String>>) =
            pods.iter().map(|pod| (pod.path(), pod.daemon_set())).unzip();
        let mut judge = |name: String, pod: Option<&Pod>| match pod {
            Some(pod) if pod.is_ready() => {
                // The restarts of a workload that may be lost must not keep the hold from ending.
                out.fingerprints
                    .extend((!covers(&self.options.accept_loss, &name)).then(|| pods::fingerprint(pod)));
                out.add(Finding::new(Check::Loss, &name, State::Pass, "Ready"));
            }
            pod => out.add(workload(
                self.options,
                Check::Loss,
                &name,
                &text::quote(&name),
                pod,
                self.now,
            )),
        };
        for set in self.baseline.daemon_sets.iter().filter(|set| !is_canary(set)) {
            let own = pods.iter().zip(&sets).filter(|(_, owner)| owner.as_ref() == Some(set));
            judge(format!("daemonset/{set}"), best(own.map(|(pod, _)| pod)));
        }
        let named = |path: &String| paths.iter().position(|other| other == path).map(|place| &pods[place]);
        for path in &self.baseline.static_pods {
            judge(format!("pod/{path}"), named(path));
        }
        // One that has left or is leaving is its controller's to replace, on any node.
        for pod in self
            .baseline
            .critical_pods
            .iter()
            .filter_map(named)
            .filter(|pod| pod.is_live())
        {
            judge(format!("pod/{}", pod.path()), Some(pod));
        }
    }

    pub fn drivers(self, drivers: &[String], out: &mut Assessment) {
        for driver in self.baseline.drivers.iter().filter(|driver| !drivers.contains(driver)) {
            let lost = self.lost(
                driver,
                "this CSI driver is no longer registered",
                "check its pod on this node",
            );
            out.add(lost.brief(format!("CSI driver {} is gone", text::quote(driver))));
        }
    }

    /// `node` has no cordon where the cordon is ours.
    pub fn node(self, node: &Node, out: &mut Assessment) {
        self.resources(node, out);
        self.addresses(node, out);
        let rules = &self.options.wait.rules;
        for taint in node
            .taints
            .iter()
            .filter(|taint| taint.keeps_pods_off() && !self.baseline.taints.contains(&taint.key))
        {
            // One that the health rules block on or ignore has been judged.
            if taints::judge(rules, taint).is_some_and(|finding| !finding.blocks()) {
                out.findings
                    .retain(|finding| finding.check != Check::Taint || finding.subject != text::quote(&taint.key));
                let detail = format!("a new taint ({})", text::quote(&taint.effect));
                let lost = self.lost(&taint.key, &detail, "find out what set it");
                out.add(lost.brief(format!("newly tainted {}", text::quote(&taint.key))));
            }
        }
        if self.options.expect_uncordon && node.is_cordoned && !self.baseline.cordoned && !rules.require_schedulable {
            out.findings.retain(|finding| finding.check != Check::Cordon);
            out.add(cordon::failure(&node.name).brief("still cordoned, which it was not before"));
        }
    }

    fn resources(self, node: &Node, out: &mut Assessment) {
        for (name, before) in &self.baseline.resources {
            let after = node.allocatable.get(name).map_or("0", String::as_str);
            if amount(after) >= amount(before) {
                continue;
            }
            let detail = format!("{} allocatable, down from {}", text::quote(after), text::quote(before));
            out.add(match &**name {
                "cpu" | "memory" => Finding::new(Check::Loss, name, State::Note, detail),
                _ => self
                    .lost(
                        name,
                        &detail,
                        "check its driver and device plugin, or the kernel's settings",
                    )
                    .brief(format!("{} has {detail}", text::quote(name))),
            });
        }
    }

    fn addresses(self, node: &Node, out: &mut Assessment) {
        let listed =
            |values: &std::collections::BTreeSet<String>| text::quote(&text::some_of(&Vec::from_iter(values), ", "));
        let present = node.addresses_by_type();
        for (kind, before) in &self.baseline.addresses {
            match present.get(kind) {
                Some(after) if after == before => {}
                Some(after) => {
                    let detail = format!("changed from {} to {}", listed(before), listed(after));
                    out.add(Finding::new(Check::Loss, kind, State::Note, detail));
                }
                None => {
                    let detail = format!("no address of this type; it was {}", listed(before));
                    let lost = self.lost(kind, &detail, "check the kubelet's --node-ip and the cloud controller");
                    out.add(lost.brief(format!("its {} address is gone", text::quote(kind))));
                }
            }
        }
    }
}
