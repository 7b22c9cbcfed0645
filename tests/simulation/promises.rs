//! What must hold, judged from what happens in the model. Of a command it knows only the exit code.
//!
//! 1. A good update reaches every node, or is refused for a cause that the model confirms.
//! 2. No workload falls below its floor through an act of the gate. Budget and quorum are never passed.
//! 3. Once a pod has failed on an updated node in the gate's sight, or a node has relapsed, no further node is cleared.
//! 4. An admin's act is never undone, a baseline is never lowered, and `reset` leaves nothing.
//! 5. The dry run refuses only what the real run refuses or has to wait for.
//! 6. A surge leaves no pod over, and runs two pods only where their owner allows that. No count changes, since the
//!    model's API server takes no write to a controller.
//! 7. A turn that is free is taken, however many nodes ask for it.

use super::manifests::GPU;
use super::process::{KILLED, ProcessId};
use super::scenario::{Flaw, Kind, NodeNumber};
use super::world::{Cordon, Node, Pod, SECOND, Time, World};
use serde_json::Value;
use std::collections::BTreeSet;

const RECORD: &str = "node-gate/record";
const HALTED: &str = "node-gate/halted";

/// What the promises have to remember.
#[derive(Default)]
pub struct Ledger {
    pub processes: Vec<Process>,
    pub nodes: Vec<NodeLedger>,
    /// The workloads of the pods that the gate has evicted, in order, and when.
    pub evictions: Vec<(usize, Time)>,
    /// The pod that has failed on an updated node in the gate's sight, and that node.
    pub failure_seen: Option<(String, NodeNumber)>,
    pub breaches: Vec<String>,
}

#[derive(Default)]
pub struct Process {
    pub node: NodeNumber,
    pub command_line: String,
    began: Time,
    /// How many of its requests have met trouble.
    pub troubles: u32,
    first_read: Option<Time>,
    first_write: Option<Time>,
    /// The same, if it is sure to have had the answer.
    first_known_write: Option<Time>,
    /// What its first write replaced.
    replaced: Option<Marks>,
    has_handed_back: bool,
    /// The workloads that were whole when it evicted a pod that no other node can take. They may fail from then on.
    pub whole_before_a_wait: Vec<usize>,
    exit: Option<u8>,
    ended: Time,
}

impl Process {
    fn is(&self, command: &str) -> bool {
        self.command_line.starts_with(command) && !self.command_line.contains("--dry-run")
    }

    fn flag(&self, name: &str) -> Option<&str> {
        let mut words = self.command_line.split(' ').skip_while(|word| *word != name);
        words.nth(1)
    }
}

#[derive(Default)]
pub struct NodeLedger {
    /// Since the first write of a `pre-stop` that passed with a turn, until the node is handed back or parked.
    cleared: Option<Time>,
    /// What the baseline had when a `pre-stop` last passed.
    recorded: BTreeSet<String>,
    /// When an admin's `reset` or a hand-back last ended an update.
    update_ended: Option<Time>,
    last_parked: Option<Time>,
    last_writer: Option<ProcessId>,
    /// Each workload that this update's drains have evicted a pod of: when they first did, and how many were Ready.
    pub moved: Vec<(usize, Time, usize)>,
}

impl Ledger {
    pub fn new(nodes: usize) -> Self {
        Self {
            nodes: (0..nodes).map(|_| NodeLedger::default()).collect(),
            ..Self::default()
        }
    }
}

/// What the gate has put on a Node.
#[derive(Clone)]
pub struct Marks {
    record: Value,
    is_halted: bool,
    cordon: Option<Cordon>,
}

impl Marks {
    pub fn of(node: &Node) -> Self {
        let record = node.annotations.get(RECORD);
        Self {
            record: record.map_or(Value::Null, |text| serde_json::from_str(text).unwrap()),
            is_halted: node.annotations.contains_key(HALTED),
            cordon: node.cordon,
        }
    }

    fn has_turn(&self) -> bool {
        self.record["turn"].is_string()
    }

    /// Of "record", "turn", "halt" and "cordon".
    pub fn words(&self) -> String {
        let marks = [
            (self.record.is_object(), "record"),
            (self.has_turn(), "turn"),
            (self.is_halted, "halt"),
            (self.cordon.is_some(), "cordon"),
        ];
        Vec::from_iter(
            marks
                .into_iter()
                .filter_map(|(is_there, word)| is_there.then_some(word)),
        )
        .join(" ")
    }

    /// What `post-start` will require.
    fn baseline(&self) -> BTreeSet<String> {
        let baseline = &self.record["baseline"];
        let daemon_sets = baseline["daemonSets"]
            .as_array()
            .into_iter()
            .flatten()
            .map(Value::to_string);
        let workloads = baseline["workloads"].as_object().into_iter().flatten();
        let waiting = workloads
            .filter(|(_, counts)| counts["waits"] == true)
            .map(|(name, _)| name.clone());
        let gpu = (baseline["resources"][GPU] == "1").then(|| GPU.to_owned());
        daemon_sets.chain(waiting).chain(gpu).collect()
    }
}

impl World {
    pub fn breach(&mut self, promise: u8, how: String) {
        let breach = format!("promise {promise}: {how}");
        self.log(format!("BROKEN {breach}"));
        self.ledger.breaches.push(breach);
    }

    pub fn note_start(&mut self, node: NodeNumber, command_line: &str) -> ProcessId {
        let id = self.ledger.processes.len();
        self.log(format!("#{id} on node-{node}: {command_line}"));
        self.ledger.processes.push(Process {
            node,
            command_line: command_line.to_owned(),
            began: self.now,
            ..Process::default()
        });
        id
    }

    pub fn note_node_read(&mut self, reader: ProcessId, node: NodeNumber) {
        let process = &mut self.ledger.processes[reader];
        if process.node == node && process.troubles == 0 {
            process.first_read.get_or_insert(self.now);
        }
    }

    /// A replacement that an update has broken is in a drain's sight.
    pub fn note_pod_shown(&mut self, reader: ProcessId, index: usize) {
        let (pod, process) = (&self.pods[index], &self.ledger.processes[reader]);
        if !pod.is_hit_by_flaw || !pod.is_live() || !process.is("pre-stop") || self.ledger.failure_seen.is_some() {
            return;
        }
        let (spec, Some(node)) = (self.spec(pod), pod.node) else {
            return;
        };
        let mut moved = self.ledger.nodes[process.node - 1].moved.iter();
        let is_replacement = moved.any(|(workload, since, _)| *workload == pod.workload && pod.created >= *since);
        // Nothing tells a pod that cannot start from one that is starting, until some time has passed.
        let shows_failure = pod.last_run.is_some() || self.now > pod.created + 130 * SECOND;
        let is_excused = process.troubles > 0
            || process.whole_before_a_wait.contains(&pod.workload)
            || !spec.broken.is_empty()
            || self.workloads[pod.workload].revision > 1
            || (!spec.critical && self.has_unforeseen_wait_beside(pod, process.began));
        if is_replacement && shows_failure && node != process.node && spec.kind != Kind::DaemonSet && !is_excused {
            self.ledger.failure_seen = Some((self.pod_name(pod), node));
        }
    }

    pub fn note_patch(&mut self, writer: ProcessId, before: &Node) {
        let (number, now) = (before.number, self.now);
        let (before, after) = (Marks::of(before), Marks::of(self.node(number)));
        self.log(format!(
            "  #{writer} patches node-{number}: [{}] to [{}]",
            before.words(),
            after.words()
        ));
        for (promise, how) in self.faults_of_patch(writer, number, &before, &after) {
            self.breach(promise, format!("#{writer} {how}"));
        }
        let (process, ledger) = (&mut self.ledger.processes[writer], &mut self.ledger.nodes[number - 1]);
        process.first_write.get_or_insert(now);
        // A run that has only asked for a turn cannot tell a reset from its own withdrawal, and may ask again.
        let has_only_asked = after.has_turn() && after.record["turnIsConfirmed"] != true;
        if process.troubles == 0 && !has_only_asked {
            process.first_known_write.get_or_insert(now);
        }
        let was_in_update = before.record.is_object() || before.is_halted;
        process.replaced.get_or_insert(before);
        if !after.record["baseline"].is_object() {
            ledger.moved.clear();
        }
        let ends_update = was_in_update && !process.is("pre-stop") && after.record.is_null() && !after.is_halted;
        process.has_handed_back |= ends_update;
        if ends_update {
            *ledger = NodeLedger {
                update_ended: Some(now),
                ..NodeLedger::default()
            };
        } else if process.is("park") {
            (ledger.cleared, ledger.last_parked) = (None, Some(now));
        }
        ledger.last_writer = Some(writer);
        if ends_update || process.is("park") {
            self.ledger
                .failure_seen
                .take_if(|(_, node)| *node == number || process.is("reset"));
        }
    }

    fn faults_of_patch(
        &self,
        writer: ProcessId,
        node: NodeNumber,
        before: &Marks,
        after: &Marks,
    ) -> Vec<(u8, &'static str)> {
        let (process, ledger) = (&self.ledger.processes[writer], &self.ledger.nodes[node - 1]);
        let is_admins = process.is("reset") || process.is("park");
        let is_hand_back = after.record.is_null() && !after.is_halted && !process.is("pre-stop");
        let is_older_than = |time: Option<Time>| process.first_read.zip(time).is_some_and(|(read, time)| read < time);
        let owner = process.flag("--owner");
        let is_anothers_update = owner.is_some() && before.has_turn() && before.record["owner"].as_str() != owner;
        let has_had_time_to_undo = process.exit.is_some_and(|code| code != KILLED) && process.troubles <= 1;
        let checks = [
            (
                4,
                "lifted an admin's cordon",
                before.cordon == Some(Cordon::ByAdmin) && after.cordon.is_none(),
            ),
            (
                4,
                "went on with an update that had been ended",
                !is_admins
                    && process
                        .first_known_write
                        .zip(ledger.update_ended)
                        .is_some_and(|(wrote, ended)| wrote < ended),
            ),
            (4, "acted on another owner's update", is_anothers_update),
            (
                4,
                "lowered the baseline",
                !is_hand_back && !ledger.recorded.is_subset(&after.baseline()),
            ),
            (
                2,
                "took away the turn of a node that may be stopping",
                ledger.cleared.is_some()
                    && !after.has_turn()
                    && !is_admins
                    && (!is_hand_back || is_older_than(ledger.cleared)),
            ),
            (
                1,
                "halted a node that it had handed back",
                process.has_handed_back && after.is_halted,
            ),
            (
                1,
                "left a turn or a cordon after its undo",
                process.is("pre-stop")
                    && has_had_time_to_undo
                    && ((after.has_turn() && !before.has_turn())
                        || (after.cordon.is_some() && before.cordon.is_none())),
            ),
        ];
        let broken = checks.into_iter().filter(|(.., is_broken)| *is_broken);
        broken.map(|(promise, how, _)| (promise, how)).collect()
    }

    pub fn note_exit(&mut self, id: ProcessId, code: u8, output: &str) {
        self.log(format!("#{id} exits {code}\n{}", output.trim_end()));
        for step in output
            .lines()
            .filter_map(|line| line.trim_start().strip_prefix("next: "))
        {
            let commands =
                ["kubectl ", "node-gate ", "--accept-loss "].map(|start| step.find(start).unwrap_or(step.len()));
            assert!(
                commands.into_iter().min() <= Some(160),
                "a tired operator will not read this: {step}"
            );
        }
        let process = &mut self.ledger.processes[id];
        process.exit = Some(code);
        process.ended = self.now;
        let (process, others) = (&self.ledger.processes[id], self.ledger.processes.iter().enumerate());
        let is_alone = others.clone().all(|(other, it)| {
            other == id || it.node != process.node || (it.exit.is_some() && it.ended <= process.began)
        });
        let has_to_tidy = match code {
            0 => {
                process.is("reset")
                    || process.is("post-start")
                    || (process.is("pre-stop") && process.command_line.contains("--drain"))
            }
            KILLED => false,
            _ => self
                .pods
                .iter()
                .any(|pod| pod.is_surged && pod.relabelled > Some(process.began)),
        };
        let is_in_peace = others
            .clone()
            .all(|(_, it)| it.node != process.node || it.troubles == 0);
        if has_to_tidy && is_alone && is_in_peace && self.node(process.node).ready == "True" {
            self.note_leftovers(id);
        }
        let process = &self.ledger.processes[id];
        if code != 0 || process.command_line.contains("--warn-only") {
        } else if process.is("pre-stop") {
            self.note_cleared(id);
        } else if process.is("post-start") {
            self.note_passed(id);
        } else if process.is("reset") {
            self.note_reset(id);
        }
    }

    fn note_cleared(&mut self, id: ProcessId) {
        let process = &self.ledger.processes[id];
        let (node, began, first_write) = (process.node, process.began, process.first_write);
        let budget = match process.flag("--max-unavailable") {
            Some("100%") => self.nodes.len(),
            count => count.map_or(1, |count| count.parse().unwrap()),
        };
        let (takes_turn, drains) = (
            process.command_line.contains("--take-turn"),
            process.command_line.contains("--drain"),
        );
        let accepts_loss = process.flag("--accept-loss").is_some();
        let (marks, is_up) = (Marks::of(self.node(node)), self.node(node).ready == "True");
        let ledger = &mut self.ledger.nodes[node - 1];
        if ledger.update_ended.max(ledger.last_parked) >= Some(began) || first_write.is_none() {
            return;
        }
        ledger.recorded = marks.baseline();
        if takes_turn {
            ledger.cleared.get_or_insert(first_write.unwrap());
        }
        let is_away = |other: &Node| self.ledger.nodes[other.number - 1].cleared.is_some();
        let away = self.nodes.iter().filter(|other| is_away(other)).count();
        let voters = &self.nodes[..self.cluster.voters];
        let voters_left = voters
            .iter()
            .filter(|voter| !is_away(voter) && voter.ready == "True")
            .count();
        let left_behind = self
            .pods
            .iter()
            .find(|pod| pod.node == Some(node) && self.has_to_leave(pod));
        let is_plain_relapse = |other: &&Node| {
            let is_idle = other.annotations.keys().eq(["node-gate/passed"]);
            let passed = self.ledger.nodes[other.number - 1].update_ended.unwrap_or(0);
            let is_broken = |pod: &Pod| {
                pod.node == Some(other.number)
                    && self.spec(pod).name == "agent"
                    && pod.restarts > 1
                    && pod.is_hit_by_flaw
            };
            match &other.flaw {
                Some((flaw, from)) if is_idle && passed < *from && from + 2 * SECOND < began => {
                    *flaw == Flaw::LosesGpu || self.pods.iter().any(is_broken)
                }
                _ => false,
            }
        };
        // A node that is bad itself may go, so that it can be mended.
        let relapsed = self
            .nodes
            .iter()
            .find(is_plain_relapse)
            .map(|it| it.number)
            .filter(|_| self.node(node).flaw.is_none());
        let breach = match (left_behind, &self.ledger.failure_seen) {
            _ if !is_up => return,
            _ if takes_turn && !marks.has_turn() => (2, "with no turn".into()),
            _ if takes_turn && away > budget => (2, format!("as one of {away}, with a budget of {budget}")),
            _ if takes_turn && voters.len() > 2 && node <= voters.len() && voters_left * 2 <= voters.len() => {
                (2, "though that breaks the quorum".into())
            }
            (Some(pod), _) if drains && marks.cordon.is_some() && pod.ready_changed < began && pod.created < began => {
                (2, format!("with {} still on it", self.pod_name(pod)))
            }
            (_, Some((pod, bad))) if *bad != node && drains && !accepts_loss => {
                (3, format!("after {pod} was seen to fail on node-{bad}"))
            }
            _ if let Some(bad) = relapsed.filter(|_| takes_turn && budget == 1) => {
                (3, format!("after node-{bad} had relapsed"))
            }
            _ => return,
        };
        self.breach(breach.0, format!("#{id} cleared node-{node} {}", breach.1));
    }

    fn note_passed(&mut self, id: ProcessId) {
        let process = &self.ledger.processes[id];
        let node = self.node(process.node);
        let had_gpu = process
            .replaced
            .as_ref()
            .is_some_and(|marks| marks.baseline().contains(GPU));
        let has_shown = |from: Time| from + 8 * SECOND < self.now && from <= process.began + 8 * SECOND;
        let is_crashing = |workload: &str| {
            let mut here = self.pods.iter().filter(|pod| pod.node == Some(node.number));
            here.any(|pod| self.spec(pod).name == workload && pod.is_hit_by_flaw && pod.is_live())
        };
        let is_plain_to_see = match node.flaw.as_ref().filter(|(_, from)| has_shown(*from)) {
            Some((Flaw::NotReady, _)) => true,
            Some((Flaw::LosesGpu, _)) => had_gpu,
            Some((Flaw::StartsNoPods | Flaw::EndsNoPods, from)) => {
                *from <= process.began && self.workload_named("canary").is_some()
            }
            Some((Flaw::Crashes { only, after: 0 }, _)) => only == &["agent"] && is_crashing("agent"),
            _ => false,
        };
        if is_plain_to_see && process.has_handed_back && process.flag("--accept-loss").is_none() {
            self.breach(3, format!("#{id} passed a node that has the flaw {:?}", node.flaw));
        }
    }

    fn note_reset(&mut self, id: ProcessId) {
        let process = &self.ledger.processes[id];
        let node = self.node(process.node);
        let is_last_writer = self.ledger.nodes[node.number - 1].last_writer == Some(id);
        if is_last_writer && (!node.annotations.is_empty() || node.cordon == Some(Cordon::ByGate)) {
            self.breach(
                4,
                format!(
                    "#{id}, a reset, left [{}] {:?}",
                    Marks::of(node).words(),
                    node.annotations.keys()
                ),
            );
        }
    }
}
