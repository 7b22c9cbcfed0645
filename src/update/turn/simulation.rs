//! Nodes ask for turns in any interleaving, with crashes, reruns and lost answers. The real judgement and moves run.

use super::asker::{Asker, Move, View};
use super::{Facts, Turn};
use crate::api::{Lease, Node};
use crate::engine::{Sample, Stage};
use crate::fleet::options::CanStop;
use crate::fleet::spare;
use crate::liveness::history::LeaseHistories;
use crate::state::Record;
use crate::testing::{healthy, now, options};
use std::time::Duration;

/// Where a node's run stands. Each step is one request, so any other node's can fall between two.
#[derive(Clone, Default)]
enum Step {
    #[default]
    List,
    ReadOwn(Vec<Node>),
    /// The version that the write is conditional on, and whether it takes the turn or withdraws it.
    Send(String, bool),
    Gone,
}

struct World {
    options: CanStop,
    nodes: Vec<Node>,
    runs: Vec<(Asker, Step)>,
    /// Who has gone and is not handed back. A stopped node still reads Ready, so nothing but its turn shows this.
    is_down: Vec<bool>,
    /// Writes whose sender gave up on them. They can arrive at any time while that run lasts.
    stragglers: Vec<(usize, String, bool)>,
    histories: LeaseHistories,
    updates: usize,
}

impl World {
    fn new(count: usize, voters: usize, budget: usize) -> Self {
        let mut nodes: Vec<Node> = (0..count).map(|index| healthy(&format!("n{index}"))).collect();
        nodes[..voters]
            .iter_mut()
            .for_each(|node| _ = node.labels.insert("node-role.kubernetes.io/etcd".into(), "".into()));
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
                    leases: nodes.iter().map(renewed).collect(),
                }))
                .unwrap();
        }
        let options = options(&format!("--max-unavailable {budget}"));
        let (runs, is_down) = (vec![Default::default(); count], vec![false; count]);
        Self {
            options,
            nodes,
            runs,
            is_down,
            stragglers: Vec::new(),
            histories,
            updates: 0,
        }
    }

    fn write(&mut self, index: usize, version: &str, takes: bool) {
        let (node, mut record) = (&mut self.nodes[index], Record::default());
        if node.resource_version == version {
            record.turn = takes.then(|| "1970-01-01T00:00:00Z".into());
            node.record = record.text();
            node.resource_version.push('+');
        }
    }

    fn decide(&mut self, index: usize, list: Vec<Node>) -> Step {
        let own = self.nodes[index].clone();
        let nodes = list
            .into_iter()
            .map(|node| spare::peer(&self.options, node, now()))
            .collect();
        let peers = spare::Facts {
            name: own.name.parse().unwrap(),
            nodes,
            histories: Ok(self.histories.clone()),
            boot_id: Ok("".into()),
        };
        let is_clear = Turn::new(&self.options)
            .judge(&Facts {
                peers: Ok(peers),
                node: Some(own.clone()),
            })
            .is_clear();
        match self.runs[index].0.next(View {
            is_clear,
            holds_turn: own.record.is_some(),
        }) {
            Move::Wait => Step::List,
            Move::Write => Step::Send(own.resource_version, true),
            Move::Withdraw => Step::Send(own.resource_version, false),
            Move::Go => Step::Gone,
        }
    }

    fn step(&mut self, random: &mut fastrand::Rng) {
        let (index, luck) = (random.usize(..self.nodes.len()), random.u8(..100));
        if luck < 10 && !self.stragglers.is_empty() {
            let (sender, version, takes) = self.stragglers.swap_remove(random.usize(..self.stragglers.len()));
            return self.write(sender, &version, takes);
        }
        self.runs[index].1 = match std::mem::take(&mut self.runs[index].1) {
            // Killed, or run again after it went. Its turn stays.
            _ if luck >= 96 => self.start_over(index),
            // A passing post-start, or a reset by an operator who knows that the node is up.
            step if (matches!(step, Step::Gone) && luck >= 70) || (!self.is_down[index] && luck == 95) => {
                self.updates += usize::from(std::mem::take(&mut self.is_down[index]));
                self.write(index, &self.nodes[index].resource_version.clone(), false);
                self.start_over(index)
            }
            Step::List => Step::ReadOwn(self.nodes.clone()),
            Step::ReadOwn(list) => self.decide(index, list),
            Step::Send(version, takes) => {
                if takes && (luck < 35 || self.nodes[index].resource_version == version) {
                    self.runs[index].0.may_have_written();
                }
                match luck {
                    ..20 => {}
                    20..35 => self.stragglers.push((index, version, takes)),
                    _ => self.write(index, &version, takes),
                }
                Step::List
            }
            Step::Gone => Step::Gone,
        };
        self.is_down[index] |= matches!(self.runs[index].1, Step::Gone);
    }

    fn start_over(&mut self, index: usize) -> Step {
        self.stragglers.retain(|(sender, ..)| *sender != index);
        self.runs[index].0 = Asker::default();
        Step::List
    }
}

#[test]
fn the_budget_and_quorum_are_never_exceeded_and_are_used() {
    for (count, voters, budget, most) in [(2, 0, 1, 1), (5, 0, 2, 2), (3, 3, 3, 1), (5, 5, 5, 2), (6, 3, 3, 3)] {
        let (mut most_down, mut updates) = (0, 0);
        for seed in 0..6 {
            let (mut world, mut random) = (World::new(count, voters, budget), fastrand::Rng::with_seed(seed));
            for step in 0..600 {
                world.step(&mut random);
                let down = |among: usize| world.is_down[..among].iter().filter(|is_down| **is_down).count();
                assert!(down(count) <= budget, "the budget, with seed {seed} at step {step}");
                assert!(
                    voters == 0 || (voters - down(voters)) * 2 > voters,
                    "quorum, with seed {seed} at step {step}"
                );
                most_down = most_down.max(down(count));
            }
            updates += world.updates;
        }
        assert!(
            most_down == most && updates > 10,
            "{most_down} down at most, in {updates} updates of {count} nodes"
        );
    }
}
