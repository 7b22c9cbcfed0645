//! A Node as the API server would keep it, and what is really so of its machine.

use crate::api::{HALTED, Node, RECORD};
use crate::state::{FIELD_MANAGER, NodeState, Patch};
use crate::testing::healthy;
use serde_json::Value;

pub const GPU: &str = "a.test/gpu";

/// Who sent a patch, as far as the promises care.
#[derive(Clone, Copy)]
pub enum Cause {
    /// By the number of its process.
    PreStop(usize),
    /// By its process, and by how many runs of `pre-stop` had passed when it began. A hook is entitled to none.
    PostStart(usize, Option<usize>),
    Reset,
}

pub struct Machine {
    pub node: Node,
    /// It was told that it may stop, and has not been handed back. It still reads Ready, so only its turn shows this.
    pub has_gone: bool,
    pub passes: usize,
    pub updates: usize,
    /// The GPUs that a `pre-stop` has passed with, since the last hand-back.
    promised_gpus: u64,
    has_admins_cordon: bool,
    /// The processes that have finished their undo, or have handed the node back.
    pub finished: Vec<usize>,
    broken: Option<&'static str>,
}

impl Machine {
    pub fn new(index: usize, is_voter: bool) -> Self {
        let mut node = healthy(&format!("n{index}"));
        node.resource_version = "0".into();
        node.allocatable.insert(GPU.into(), "4".into());
        node.labels
            .extend(is_voter.then(|| ("node-role.kubernetes.io/etcd".into(), String::new())));
        Self {
            node,
            has_gone: false,
            passes: 0,
            updates: 0,
            promised_gpus: 0,
            has_admins_cordon: false,
            finished: Vec::new(),
            broken: None,
        }
    }

    fn touch(&mut self) {
        self.node.resource_version = (self.node.resource_version.parse::<u64>().unwrap() + 1).to_string();
    }

    fn set_cordon(&mut self, is_cordoned: bool, manager: &str) {
        self.node.is_cordoned = is_cordoned;
        self.node.cordoned_by = is_cordoned.then(|| manager.to_owned()).into_iter().collect();
    }

    pub fn admin_toggles_cordon(&mut self) {
        self.has_admins_cordon = !self.node.is_cordoned;
        self.set_cordon(self.has_admins_cordon, "kubectl");
        self.touch();
    }

    pub fn kubelet_reports(&mut self, gpus: u32) {
        self.node.allocatable.insert(GPU.into(), gpus.to_string());
        self.touch();
    }

    /// Applies the patch as the API server would. Returns false for a conflict.
    pub fn receive(&mut self, patch: &Patch, cause: Cause) -> bool {
        let body = patch.body();
        if body["metadata"]
            .get("resourceVersion")
            .is_some_and(|version| *version != *self.node.resource_version)
        {
            return false;
        }
        let annotation = |key: &str| body["metadata"]["annotations"][key].as_str().map(str::to_owned);
        (self.node.record, self.node.halt) = (annotation(RECORD), annotation(HALTED));
        if let Some(spec) = body.get("spec") {
            self.set_cordon(spec["unschedulable"] == true, FIELD_MANAGER);
        }
        self.touch();
        let is_clean = self.node.record.is_none() && self.node.halt.is_none();
        match cause {
            Cause::PreStop(process) if self.finished.contains(&process) => {
                self.broken = Some("nothing lands after an undo")
            }
            Cause::PostStart(process, _) if self.finished.contains(&process) => {
                self.broken = Some("nothing follows a hand-back")
            }
            Cause::PostStart(process, passes) if is_clean => {
                self.finished.push(process);
                if passes == Some(self.passes) {
                    self.end_update();
                }
            }
            Cause::Reset if !is_clean || self.has_cordon_of_ours() => self.broken = Some("reset leaves nothing behind"),
            Cause::Reset => self.end_update(),
            _ => {}
        }
        true
    }

    fn end_update(&mut self) {
        self.updates += usize::from(self.has_gone);
        (self.has_gone, self.promised_gpus) = (false, 0);
    }

    pub fn pre_stop_passes(&mut self, with_turn: bool, gpus_seen: u64) {
        self.passes += 1;
        self.has_gone |= with_turn;
        self.promised_gpus = self.promised_gpus.max(gpus_seen);
    }

    fn has_cordon_of_ours(&self) -> bool {
        self.node.cordoned_by == [FIELD_MANAGER]
    }

    fn recorded_gpus(&self) -> u64 {
        let record: Value = serde_json::from_str(self.node.record.as_deref().unwrap_or("null")).unwrap();
        record["baseline"]["resources"][GPU]
            .as_str()
            .map_or(0, |count| count.parse().unwrap())
    }

    pub fn broken_promise(&self) -> Option<&'static str> {
        if self.has_admins_cordon && !self.node.is_cordoned {
            Some("an admin's cordon is never lifted")
        } else if self.promised_gpus > 0 && self.recorded_gpus() < self.promised_gpus {
            Some("a baseline is never lowered")
        } else if self.has_cordon_of_ours() && !NodeState::of(&self.node).has_our_cordon() {
            Some("reset can always lift our cordon")
        } else {
            self.broken
        }
    }
}
