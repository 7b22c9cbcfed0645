//! Finds the nodes that have gone bad since they passed. Each counts as halted until it is mended.

use crate::api::{Cluster, Node, Pod, ago};
use crate::engine::{Check, Finding};
use crate::fault::Fault;
use crate::health::relapse;
use crate::health::rules::Rules;
use crate::state::{LastPass, RECENT};
use crate::text;
use futures_util::future::try_join_all;
use std::collections::BTreeMap;
use std::time::SystemTime;

/// The pods of so many nodes are read. So a node is watched during the whole of the next one's drain.
const LATEST: usize = 3;

/// Is shown each Node of a list.
pub struct Relapses<'a> {
    rules: &'a Rules,
    now: SystemTime,
    /// Why, by the node's name.
    found: BTreeMap<String, Finding>,
    /// The nodes with no record that have passed last, the latest first.
    latest: Vec<(SystemTime, Node)>,
    last_pass: Option<SystemTime>,
}

impl<'a> Relapses<'a> {
    pub fn new(rules: &'a Rules, now: SystemTime) -> Self {
        Self {
            rules,
            now,
            found: BTreeMap::new(),
            latest: Vec::new(),
            last_pass: None,
        }
    }

    /// `seems_healthy` spares a second look at the conditions of thousands of Nodes.
    pub fn see(&mut self, node: &Node, seems_healthy: bool) {
        let Some(passed) = LastPass::time_of(node) else { return };
        self.last_pass = self.last_pass.max(Some(passed));
        if node.record.is_some() || node.halt.is_some() {
            return;
        }
        let place = self.latest.partition_point(|(later, _)| *later >= passed);
        if place < LATEST {
            self.latest.insert(place, (passed, node.clone()));
            self.latest.truncate(LATEST);
        }
        let is_recent = self.now <= passed + RECENT;
        if let Some(pass) = (is_recent || !seems_healthy).then(|| LastPass::of(node)).flatten() {
            let devices = || relapse::lost_devices(&pass, node).filter(|_| is_recent);
            let condition = (!seems_healthy).then(|| relapse::bad_condition(&pass, node, self.rules, self.now));
            self.note(node, &pass, condition.flatten().or_else(devices));
        }
    }

    fn note(&mut self, node: &Node, pass: &LastPass, why: Option<String>) {
        let Some(why) = why else {
            return drop(self.found.remove(&node.name));
        };
        let detail = format!("it passed{}, and now {why}", ago(&pass.time, self.now));
        let name = text::shell_word(&node.name);
        let finding = Check::Halt
            .fail("relapsed", detail)
            .brief(format!("relapsed ({why})"))
            .next_step(format!(
                "mend it; or, to let a fix or a rollback through, run this on {name}: node-gate park"
            ));
        self.found.insert(node.name.clone(), finding.on(&node.name));
    }

    /// Reads the pods of the latest passes, as far as the role allows.
    pub async fn finish(mut self, cluster: &Cluster) -> Result<BTreeMap<String, Finding>, Fault> {
        let latest = std::mem::take(&mut self.latest);
        let passes = Vec::from_iter(
            latest
                .iter()
                .filter_map(|(time, node)| Some((*time, node, LastPass::of(node)?))),
        );
        let pods = try_join_all(passes.iter().map(|(_, node, pass)| read_pods(cluster, node, pass))).await?;
        for ((passed, node, pass), (pods, has_all)) in passes.iter().zip(pods) {
            // Nothing dates a loss of devices. But a node that has passed more than an hour later found them there.
            let may_be_in_time = self.last_pass <= Some(*passed + RECENT);
            let is_meant = has_all && relapse::has_lost_a_daemon_set(pass, &pods);
            let why = relapse::bad_condition(pass, node, self.rules, self.now)
                .or_else(|| relapse::lost_devices(pass, node).filter(|_| may_be_in_time && !is_meant))
                .or_else(|| {
                    Some(
                        relapse::failing_daemon_sets(pass, &pods, self.now)
                            .into_iter()
                            .next()?
                            .1,
                    )
                });
            self.note(node, pass, why);
        }
        Ok(self.found)
    }
}

/// With whether they are all of the node's. The server has just listed Nodes, so a denial is about the role.
async fn read_pods(cluster: &Cluster, node: &Node, pass: &LastPass) -> Result<(Vec<Pod>, bool), Fault> {
    for namespace in [None, Some("kube-system")]
        .into_iter()
        .filter(|_| !pass.daemon_sets.is_empty())
    {
        match cluster.pods_on_node_in(&node.name, namespace).await {
            Err(fault) if fault.is_denial() => {}
            pods => return Ok((pods?, namespace.is_none())),
        }
    }
    Ok((Vec::new(), false))
}
