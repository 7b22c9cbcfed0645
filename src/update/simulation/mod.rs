//! The life cycle with no server: steps, kills, lost answers, late patches and an admin's acts, in any order.
//!
//! The real patches, turns, budget, quorum and baseline are used. Only the commands' sequences of steps are restated.

mod machine;
mod process;

use crate::fleet::options::CanStop;
use crate::state::{Answer, Patch};
use crate::testing::options;
use machine::{Cause, Machine};
use process::{Kind, Process};

struct World {
    options: CanStop,
    machines: Vec<Machine>,
    processes: Vec<Process>,
    /// Patches whose sender had no answer. They can arrive at any time, also after it has ended.
    late_patches: Vec<(usize, Patch, Cause)>,
    started: usize,
    random: fastrand::Rng,
}

impl World {
    fn new(count: usize, voters: usize, budget: usize, seed: u64) -> Self {
        Self {
            options: options(&format!("--max-unavailable {budget}")),
            machines: (0..count).map(|index| Machine::new(index, index < voters)).collect(),
            processes: Vec::new(),
            late_patches: Vec::new(),
            started: 0,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    fn step(&mut self) {
        let index = self.random.usize(..self.machines.len());
        match self.random.u8(..100) {
            0..3 => self.machines[index].admin_toggles_cordon(),
            3..5 => self.machines[index].kubelet_reports(self.random.u32(1..9)),
            24 => self.machines[index].admin_toggles_guard(),
            25 => self.machines[index].replace(),
            5..12 if !self.late_patches.is_empty() => {
                let (index, patch, cause) = self
                    .late_patches
                    .swap_remove(self.random.usize(..self.late_patches.len()));
                self.machines[index].receive(&patch, cause);
            }
            12..24 => self.start(index),
            _ if !self.processes.is_empty() => self.advance_one(),
            _ => {}
        }
    }

    /// An operator runs `post-start` when no `pre-stop` is at work. It can then outlast the start of the next.
    fn start(&mut self, index: usize) {
        let running: Vec<Kind> = self
            .processes
            .iter()
            .filter(|it| it.machine == index)
            .map(|it| it.kind)
            .collect();
        let machine = &self.machines[index];
        let is_out = machine.has_gone || machine.has_left || machine.is_parked;
        let kind = match self.random.u8(..24) {
            _ if running.len() >= 3 => return,
            0 => Kind::Reset,
            17..22 if is_out => Kind::Park,
            22 => Kind::PreStop {
                takes_turn: true,
                drains: self.random.bool(),
                is_hook: false,
                is_leaving: true,
            },
            1 | 2 => Kind::PreStop {
                takes_turn: false,
                drains: self.random.bool(),
                is_hook: false,
                is_leaving: false,
            },
            3 if is_out => Kind::PreStop {
                takes_turn: false,
                drains: false,
                is_hook: true,
                is_leaving: false,
            },
            4 if is_out => Kind::PostStart { is_hook: true },
            5..13 if is_out && !running.iter().any(|kind| matches!(kind, Kind::PreStop { .. })) => {
                Kind::PostStart { is_hook: false }
            }
            _ => Kind::PreStop {
                takes_turn: true,
                drains: self.random.bool(),
                is_hook: false,
                is_leaving: false,
            },
        };
        self.started += 1;
        self.processes.push(Process::start(kind, self.started, index, machine));
    }

    /// Each request is a step, so that anything else can fall between two.
    fn advance_one(&mut self) {
        let mut process = self.processes.swap_remove(self.random.usize(..self.processes.len()));
        let luck = self.random.u8(..100);
        if let Some(patch) = process.take_patch() {
            let (machine, cause) = (&mut self.machines[process.machine], process.cause());
            let answer = match luck {
                0..15 => {
                    self.late_patches.push((process.machine, patch, cause));
                    Answer::Lost
                }
                15..25 => {
                    machine.receive(&patch, cause);
                    Answer::Lost
                }
                _ if machine.receive(&patch, cause) => Answer::Applied,
                _ => Answer::Refused,
            };
            process.hear(answer, machine);
        } else if luck < 6 {
            process.run_out_of_time(luck == 0);
        } else {
            process.read(&mut self.machines, &self.options, &mut self.random);
        }
        let is_killed = self.random.u8(..100) < 2;
        if !is_killed && !process.has_ended() {
            self.processes.push(process);
        }
    }
}

#[test]
fn the_promises_hold_in_any_order_of_events() {
    for (count, voters, budget, most) in [(2, 0, 1, 1), (3, 0, 2, 2), (3, 3, 3, 1), (5, 5, 5, 2)] {
        let (mut most_gone, mut updates, mut parkings, mut departures) = (0, 0, 0, 0);
        for seed in 0..4 {
            let mut world = World::new(count, voters, budget, seed);
            for step in 0..3000 {
                world.step();
                let at = || format!("with {count} nodes and seed {seed}, at step {step}");
                for machine in &world.machines {
                    assert_eq!(machine.broken_promise(), None, "{}", at());
                }
                let gone = world.machines.iter().filter(|machine| machine.has_gone).count();
                assert!(gone <= budget, "the budget is never passed, {}", at());
                let is_alive = |machine: &&Machine| !machine.has_gone && !machine.has_left;
                let alive = world.machines[..voters].iter().filter(is_alive).count();
                assert!(voters == 0 || alive * 2 > voters, "quorum is kept, {}", at());
                most_gone = most_gone.max(gone);
            }
            for machine in &world.machines {
                updates += machine.updates;
                parkings += machine.parkings;
                departures += machine.departures;
            }
        }
        assert!(
            most_gone == most && updates > 20 && parkings > 5 && departures > 2,
            "{most_gone} gone at most, in {updates} updates, {parkings} parkings and {departures} departures of {count} nodes"
        );
    }
}
