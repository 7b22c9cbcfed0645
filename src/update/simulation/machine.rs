//! A Node as the API server would keep it, and what is really so of its machine.

use crate::api::{Annotation, HALTED, Node, RECORD, SCALE_DOWN_GUARDS};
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
    Park,
    Reset,
}

pub struct Machine {
    pub node: Node,
    /// It was told that it may stop, and has not been handed back. It still reads Ready, so only its turn shows this.
    pub has_gone: bool,
    /// It was told that it may go for good. It spends no budget, and is a dead voter.
    pub has_left: bool,
    pub is_parked: bool,
    pub parkings: usize,
    pub departures: usize,
    pub passes: usize,
    pub updates: usize,
    /// The GPUs that a `pre-stop` has passed with, since the last hand-back.
    promised_gpus: u64,
    has_halted_since_it_went: bool,
    has_admins_cordon: bool,
    has_admins_guard: bool,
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
            has_left: false,
            is_parked: false,
            parkings: 0,
            departures: 0,
            has_admins_guard: false,
            has_halted_since_it_went: false,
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

    fn has_guard(&self, key: &str) -> bool {
        self.node.scale_down_guards.iter().any(|guard| guard.key == key)
    }

    fn set_guard(&mut self, key: &'static str, is_set: bool, manager: &str) {
        let guards = &mut self.node.scale_down_guards;
        guards.retain(|guard| guard.key != key);
        guards.extend(is_set.then(|| Annotation {
            key,
            value: "true".into(),
            managers: vec![manager.into()],
        }));
        guards.sort_by_key(|guard| guard.key);
    }

    pub fn admin_toggles_guard(&mut self) {
        self.has_admins_guard = !self.has_guard(SCALE_DOWN_GUARDS[0]);
        self.set_guard(SCALE_DOWN_GUARDS[0], self.has_admins_guard, "kubectl");
        self.touch();
    }

    /// A new machine takes over the Node of one that has left.
    pub fn replace(&mut self) {
        if std::mem::take(&mut self.has_left) {
            self.node.boot_id.push('+');
            self.touch();
        }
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
        let before = NodeState::of(&self.node);
        for key in SCALE_DOWN_GUARDS {
            if let Some(value) = body["metadata"]["annotations"].get(key) {
                self.set_guard(key, !value.is_null(), FIELD_MANAGER);
            }
        }
        let annotation = |key: &str| body["metadata"]["annotations"][key].as_str().map(str::to_owned);
        (self.node.record, self.node.halt) = (annotation(RECORD), annotation(HALTED));
        if let Some(spec) = body.get("spec") {
            self.set_cordon(spec["unschedulable"] == true, FIELD_MANAGER);
        }
        self.touch();
        let is_clean = self.node.record.is_none() && self.node.halt.is_none();
        let after = NodeState::of(&self.node);
        let has_baseline = after.readable_record().is_some_and(|record| record.baseline.is_some());
        if after.leaving().is_some() && !has_baseline {
            self.has_left |= std::mem::take(&mut self.has_gone);
            self.promised_gpus = 0;
        }
        self.has_halted_since_it_went |= match cause {
            Cause::PostStart(..) => after.is_halted(),
            _ => after.is_halted_by_drain(),
        };
        match cause {
            Cause::PreStop(process) if self.finished.contains(&process) => {
                self.broken = Some("nothing lands after an undo")
            }
            Cause::PostStart(process, _) if self.finished.contains(&process) => {
                self.broken = Some("nothing follows a hand-back")
            }
            Cause::PostStart(process, passes) if is_clean => {
                self.finished.push(process);
                if passes == Some(self.passes) || (passes.is_none() && self.is_parked) {
                    self.end_update();
                }
            }
            // It was started again, and has failed.
            Cause::PostStart(_, passes) if passes == Some(self.passes) && after.is_halted() => self.has_left = false,
            Cause::Park if self.has_gone && !self.has_halted_since_it_went => {
                self.broken = Some("a node that may be about to stop is not parked")
            }
            Cause::Park if after.holds_turn() || after.is_halted() != before.is_halted() => {
                self.broken = Some("a parked node gives up its turn, and keeps its halt")
            }
            Cause::Park if !self.node.is_cordoned && !after.is_halted_by_drain() => {
                self.broken = Some("a parked node has a cordon")
            }
            Cause::Park => {
                self.has_left &= after.leaving().is_some();
                (self.has_gone, self.is_parked) = (false, true);
                self.parkings += 1;
            }
            Cause::Reset if !is_clean || self.has_cordon_of_ours() || self.has_guard_of_ours() => {
                self.broken = Some("reset leaves nothing behind")
            }
            Cause::Reset => self.end_update(),
            _ => {}
        }
        true
    }

    fn end_update(&mut self) {
        self.updates += usize::from(self.has_gone);
        (self.has_gone, self.promised_gpus) = (false, 0);
        (self.has_left, self.is_parked) = (false, false);
    }

    pub fn pre_stop_passes(&mut self, with_turn: bool, gpus_seen: u64) {
        self.passes += 1;
        if with_turn {
            (self.has_gone, self.has_left, self.is_parked) = (true, false, false);
            self.has_halted_since_it_went = false;
        }
        self.promised_gpus = self.promised_gpus.max(gpus_seen);
    }

    pub fn leaves(&mut self) {
        self.passes += 1;
        self.departures += 1;
        (self.has_gone, self.has_left, self.is_parked) = (false, true, false);
    }

    fn has_guard_of_ours(&self) -> bool {
        self.node
            .scale_down_guards
            .iter()
            .any(|guard| guard.managers == [FIELD_MANAGER])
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
        } else if self.has_admins_guard && !self.has_guard(SCALE_DOWN_GUARDS[0]) {
            Some("an admin's annotation is never removed")
        } else if self.node.record.is_none() && self.has_guard_of_ours() {
            Some("our annotations go with the record")
        } else if self.promised_gpus > 0 && self.recorded_gpus() < self.promised_gpus {
            Some("a baseline is never lowered")
        } else if self.has_cordon_of_ours() && !NodeState::of(&self.node).has_our_cordon() {
            Some("reset can always lift our cordon")
        } else {
            self.broken
        }
    }
}
