//! `park`: a person knows that this node is out, and lets the others go on.

use super::lifecycle::{Lifecycle, OwnNode, PARK};
use crate::api::NodeName;
use crate::engine::options::{Live, ThisNode};
use crate::engine::{
    Assessment, Blocked, CLEAN_UP, Check, Command, Context, Ending, Finding, Outcome, Plan, Stage, State,
};
use crate::fault::Fault;
use crate::liveness::downtime::Downtime;
use crate::state::{Phase, Step};
use crate::text;
use clap::Args;
use std::time::{Duration, SystemTime};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    pub this: ThisNode,
    #[command(flatten)]
    pub live: Live,
}

pub struct Park<'a> {
    options: &'a Options,
    lifecycle: Lifecycle,
}

impl<'a> Park<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            lifecycle: Lifecycle::new(None),
        }
    }
}

impl Command for Park<'_> {
    fn plan(&self) -> Plan<'_> {
        Plan::new("park", "is not parked", &self.options.live)
            .about(&self.options.this)
            .with_kubelets_credential()
            .without_waiting()
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let stage = MayBeParked {
            lifecycle: &self.lifecycle,
            downtime: Downtime::default(),
        };
        let mut waiting = cx.wait_for(stage, Duration::ZERO);
        loop {
            let reading = self.lifecycle.next(&mut waiting).await?;
            let Facts::Found(own, step) = reading.facts() else {
                return Err(Blocked);
            };
            if !reading.has_passed() {
                // Waiting helps only a node that has just stopped being Ready, and will soon count as down.
                if own.node.is_ready() || own.state.record.is_err() {
                    return Err(Blocked);
                }
            } else if own.state.phase() == Phase::Leaving {
                return Ok("is leaving, so the others already go on without it".into());
            } else if self.lifecycle.take(&mut waiting, &reading, own, step).await {
                let way_back = if own.state.is_halted_by_drain() {
                    "a passing pre-stop --drain lifts its halt"
                } else {
                    "a passing post-start hands it back"
                };
                return Ok(format!("is parked: the others may go on, and {way_back}"));
            }
        }
    }

    async fn clean_up(&self, cx: &Context, ending: &Ending, summary: &str) {
        if cx.journal.outcome(PARK) == Some(Outcome::Done) {
            let announce = self.lifecycle.announce(cx, "Park", ending, summary);
            cx.finish(CLEAN_UP, async {}, announce).await;
        }
    }
}

struct MayBeParked<'a> {
    lifecycle: &'a Lifecycle,
    downtime: Downtime,
}

enum Facts {
    NoNode(NodeName),
    Found(Box<OwnNode>, Step),
}

impl Stage for MayBeParked<'_> {
    type Facts = Facts;

    async fn read(&mut self, cx: &Context) -> Result<Facts, Fault> {
        let Some(own) = self.lifecycle.read(cx).await? else {
            return Ok(Facts::NoNode(cx.name().await?));
        };
        let now = SystemTime::now();
        let step = Step::Park {
            since: text::time(now),
            is_down: self.downtime.is_down(&own.node, now, cx.now()),
        };
        Ok(Facts::Found(own.into(), step))
    }

    fn judge(&self, facts: &Facts) -> Assessment {
        let finding = |state: State, detail: &str| Finding::new(Check::Registration, "Node", state, detail);
        Assessment::of(match facts {
            Facts::NoNode(name) => finding(
                State::Fail,
                &format!("no Node has this name, which came from {}", name.origin),
            )
            .next_step("look the name up with kubectl get nodes, and give it with --node"),
            Facts::Found(own, step) => match (&own.objection, self.lifecycle.refusal(own, step)) {
                (Some(objection), _) => objection.finding(),
                (None, Some(refusal)) => refusal.finding(),
                (None, None) => finding(State::Pass, "read"),
            },
        })
    }
}
