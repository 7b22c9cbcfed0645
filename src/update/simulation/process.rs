//! One run of a command, a request at a time.

use super::machine::{Cause, GPU, Machine};
use crate::api::{Lease, Node};
use crate::engine::Sample;
use crate::fleet::options::CanStop;
use crate::fleet::spare::{self, Spare};
use crate::liveness::history::LeaseHistories;
use crate::state::{Answer, NodeState, Patch, Recording, Run, Step, StoredBaseline, patch_for};
use crate::testing::now;
use crate::update::baseline::{Baseline, Present};
use crate::update::survey::{OptionalRead, Survey};
use crate::update::turn;
use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Kind {
    /// A hook has an `--owner`.
    PreStop {
        takes_turn: bool,
        drains: bool,
        is_hook: bool,
        is_leaving: bool,
    },
    Park,
    PostStart {
        is_hook: bool,
    },
    Reset,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Turn,
    Record,
    Drain,
    Compare,
    /// The last write, of a run that has failed or of `park` or `reset`.
    Finish,
    Ended,
}

pub struct Process {
    pub kind: Kind,
    pub machine: usize,
    number: usize,
    run: Run,
    stage: Stage,
    passes_at_start: usize,
    /// The list of Nodes, while its own Node is yet to be read.
    list: Option<Vec<Node>>,
    /// The patch to send next, and the stage that follows if it is applied.
    outgoing: Option<Patch>,
    next_stage: Stage,
    gpus_seen: u64,
    should_halt: bool,
}

impl Process {
    pub fn start(kind: Kind, number: usize, index: usize, machine: &Machine) -> Self {
        let is_hook = matches!(
            kind,
            Kind::PreStop { is_hook: true, .. } | Kind::PostStart { is_hook: true }
        );
        let mut run = Run::new(number.to_string(), is_hook.then(|| "hook".into()));
        run.observe(&NodeState::of(&machine.node));
        let stage = match kind {
            Kind::PreStop { takes_turn: true, .. } => Stage::Turn,
            Kind::PreStop { .. } => Stage::Record,
            Kind::PostStart { .. } => Stage::Compare,
            Kind::Park | Kind::Reset => Stage::Finish,
        };
        Self {
            kind,
            machine: index,
            number,
            run,
            stage,
            passes_at_start: machine.passes,
            list: None,
            outgoing: None,
            next_stage: stage,
            gpus_seen: 0,
            should_halt: false,
        }
    }

    pub fn cause(&self) -> Cause {
        match self.kind {
            Kind::PreStop { .. } => Cause::PreStop(self.number),
            Kind::PostStart { is_hook } => Cause::PostStart(self.number, (!is_hook).then_some(self.passes_at_start)),
            Kind::Park => Cause::Park,
            Kind::Reset => Cause::Reset,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.stage == Stage::Ended
    }

    pub fn take_patch(&mut self) -> Option<Patch> {
        self.outgoing.take()
    }

    pub fn run_out_of_time(&mut self, have_replacements_failed: bool) {
        self.should_halt |= self.stage == Stage::Drain && have_replacements_failed;
        self.stage = Stage::Finish;
    }

    pub fn hear(&mut self, answer: Answer, machine: &mut Machine) {
        self.run.answered(answer);
        if answer == Answer::Applied {
            self.enter(self.next_stage, machine);
        }
    }

    fn enter(&mut self, stage: Stage, machine: &mut Machine) {
        match self.kind {
            Kind::PreStop { .. } if (self.stage, stage) == (Stage::Finish, Stage::Ended) => {
                machine.finished.push(self.number)
            }
            Kind::PreStop { is_leaving: true, .. } if stage == Stage::Ended => machine.leaves(),
            Kind::PreStop { takes_turn, .. } if stage == Stage::Ended => {
                machine.pre_stop_passes(takes_turn, self.gpus_seen)
            }
            _ => {}
        }
        self.stage = stage;
    }

    pub fn read(&mut self, machines: &mut [Machine], options: &CanStop, random: &mut fastrand::Rng) {
        if self.stage == Stage::Turn && self.list.is_none() {
            self.list = Some(machines.iter().map(|machine| machine.node.clone()).collect());
            return;
        }
        let machine = &mut machines[self.machine];
        let state = NodeState::of(&machine.node);
        self.run.observe(&state);
        let Some((step, next_stage)) = self.choose_step(&machine.node, &state, options, random) else {
            return;
        };
        match patch_for(&state, &step, &self.run) {
            Err(_) => self.stage = Stage::Ended,
            Ok(None) => self.enter(next_stage, machine),
            Ok(Some(patch)) => {
                self.run.sending(&state, &patch);
                // An undo is over only when a reading shows nothing left to take back.
                self.next_stage = if matches!(step, Step::Undo { .. }) {
                    Stage::Finish
                } else {
                    next_stage
                };
                self.outgoing = Some(patch);
            }
        }
    }

    fn choose_step(
        &mut self,
        node: &Node,
        state: &NodeState,
        options: &CanStop,
        random: &mut fastrand::Rng,
    ) -> Option<(Step, Stage)> {
        let is_leaving = matches!(self.kind, Kind::PreStop { is_leaving: true, .. });
        Some(match (self.stage, self.kind) {
            (Stage::Turn, _) => match turn::next_step(
                state,
                &self.run,
                is_clear(self.list.take()?, node, state, options),
                now(),
            )? {
                Step::ConfirmTurn => (Step::ConfirmTurn, Stage::Record),
                step => (step, Stage::Turn),
            },
            (Stage::Record, Kind::PreStop { drains: false, .. }) if is_leaving => {
                (Step::Leave("now".into()), Stage::Ended)
            }
            (Stage::Record, Kind::PreStop { drains, .. }) => {
                let recording = Recording {
                    baseline: self.baseline(node, state),
                    drains,
                    is_leaving,
                    ..Recording::default()
                };
                (
                    Step::Record(recording),
                    if drains { Stage::Drain } else { Stage::Ended },
                )
            }
            (Stage::Drain, _) => {
                let baseline = state.readable_record().and_then(|record| record.baseline.clone());
                let recording = Recording {
                    baseline,
                    drains: true,
                    is_leaving,
                    ..Recording::default()
                };
                if !node.is_cordoned || random.bool() {
                    (Step::Record(recording), Stage::Drain)
                } else if is_leaving {
                    (Step::Leave("now".into()), Stage::Ended)
                } else {
                    (Step::FinishDrain(recording), Stage::Ended)
                }
            }
            (Stage::Compare, _) => match random.u8(..6) {
                2 | 3 => (Step::Halt("why".into()), Stage::Ended),
                0 => (Step::Cordon, Stage::Compare),
                1 => (Step::OpenForPods, Stage::Compare),
                _ => (Step::HandBack, Stage::Ended),
            },
            (_, Kind::PreStop { .. }) if self.should_halt && !state.is_halted() => {
                (Step::HaltDrain("why".into()), Stage::Ended)
            }
            (_, Kind::PreStop { .. }) => (
                Step::Undo {
                    keeps_baseline: self.number.is_multiple_of(4),
                },
                Stage::Ended,
            ),
            (_, Kind::PostStart { .. }) => (Step::Halt("why".into()), Stage::Ended),
            (_, Kind::Park) => (
                Step::Park {
                    since: "now".into(),
                    is_down: false,
                },
                Stage::Ended,
            ),
            (_, Kind::Reset) => (Step::Reset, Stage::Ended),
        })
    }

    fn baseline(&mut self, node: &Node, state: &NodeState) -> Option<StoredBaseline> {
        let present = Present {
            node,
            pods: OptionalRead::Seen(&[]),
            survey: &Survey::default(),
            is_on_the_node: true,
            ignores_workloads: false,
            now: now(),
        };
        let earlier = Baseline::of(state.readable_record()).unwrap();
        self.gpus_seen = if state.is_halted() {
            0
        } else {
            node.allocatable[GPU].parse().unwrap()
        };
        StoredBaseline::new(&Baseline::updated(earlier, &present, state.is_halted()))
    }
}

/// Every kubelet in the list has been seen to renew its Lease.
fn is_clear(list: Vec<Node>, own: &Node, state: &NodeState, options: &CanStop) -> bool {
    let mut histories = LeaseHistories::default();
    for second in 0..3 {
        let renewed = |node: &Node| Lease {
            renew_time: Some(second.to_string()),
            ..Lease::absent(&node.name)
        };
        let at = Duration::from_secs(second);
        histories
            .follow(Ok(Sample {
                series: 0,
                started: at,
                ended: at,
                leases: list.iter().map(renewed).collect(),
            }))
            .unwrap();
    }
    let peers = spare::Facts {
        name: own.name.parse().unwrap(),
        nodes: list.into_iter().map(|node| spare::peer(options, node, now())).collect(),
        histories: Ok(histories),
        boot_id: Ok(String::new()),
    };
    turn::judge(&Spare::new(options), &Ok(peers), Some(state)).is_clear()
}
