//! `park`: a person knows that this node is out, and lets the others go on.

use super::lifecycle::{Lifecycle, OwnNode, PARK};
use crate::api::NodeName;
use crate::engine::options::NodeOptions;
use crate::engine::{
    Assessment, Blocked, CLEAN_UP, Check, Command, Context, Ending, Finding, Outcome, Setup, Stage, State,
};
use crate::fault::Fault;
use crate::host;
use crate::liveness::downtime::{DOWN_AFTER, Downtime};
use crate::liveness::history::{LeaseHistories, LeaseHistory};
use crate::state::{Phase, Refusal, Step};
use crate::text;
use clap::Args;
use std::time::Duration;

#[derive(Args)]
pub struct Options {
    /// Change nothing: exit 1 if it would be refused, and 3 if this credential cannot write the Node
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub common: NodeOptions,
}

pub struct Park<'a> {
    options: &'a Options,
    lifecycle: Lifecycle,
}

impl<'a> Park<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            lifecycle: if options.dry_run {
                Lifecycle::for_dry_run(None)
            } else {
                Lifecycle::new(None)
            },
        }
    }

    async fn dry_run(&self, cx: &Context, stage: MayBeParked<'_>) -> Result<String, Blocked> {
        let mut waiting = cx.wait_for(stage, Duration::ZERO);
        let reading = waiting.decided().await?;
        let (ParkSnapshot::Found(found), true) = (&reading.snapshot, reading.has_passed()) else {
            return Err(Blocked);
        };
        if let Some(refusal) = self.lifecycle.try_out(cx, &found.own, &found.step).await {
            waiting.add_finding(Finding {
                state: State::Unknown,
                ..refusal
            });
            return Err(Blocked);
        }
        Ok("could be parked (dry run: nothing was changed)".into())
    }
}

impl Command for Park<'_> {
    fn setup(&self) -> Setup {
        Setup::new("park", "is not parked", &self.options.common.live)
            .about(&self.options.common.this)
            .with_kubelets_credential()
            .without_waiting()
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let stage = MayBeParked {
            lifecycle: &self.lifecycle,
            downtime: Downtime::default(),
            leases: LeaseHistories::default(),
            is_dry_run: self.options.dry_run,
        };
        if self.options.dry_run {
            return self.dry_run(cx, stage).await;
        }
        let mut waiting = cx.wait_for(stage, Duration::ZERO);
        loop {
            let reading = self.lifecycle.next(&mut waiting).await?;
            let ParkSnapshot::Found(found) = &reading.snapshot else {
                return Err(Blocked);
            };
            let (own, step) = (&found.own, &found.step);
            if !reading.has_passed() {
                if !found.is_going_down || own.state.record.is_err() {
                    return Err(Blocked);
                }
            } else if own.state.phase() == Phase::Leaving {
                return Ok("is leaving, so the others already go on without it".into());
            } else if self.lifecycle.take(&mut waiting, &reading, own, step).await {
                let way_back = if own.state.is_halted_by_drain() {
                    "its halt is lifted when the same pre-stop passes"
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
    leases: LeaseHistories,
    /// A dry run does not wait for a node that is going down, as the real run would.
    is_dry_run: bool,
}

struct NodeToPark {
    own: OwnNode,
    step: Step,
    /// It is not Ready, or its Lease has lapsed. So it will soon count as down, if it does not yet.
    is_going_down: bool,
}

enum ParkSnapshot {
    NoNode(NodeName),
    Found(Box<NodeToPark>),
}

impl Stage for MayBeParked<'_> {
    type Snapshot = ParkSnapshot;
    type Plan = ();

    async fn read(&mut self, cx: &Context) -> Result<ParkSnapshot, Fault> {
        let Some(own) = self.lifecycle.read(cx).await? else {
            return Ok(ParkSnapshot::NoNode(cx.name().await?));
        };
        let now = host::now();
        let mut is_going_down = !own.node.is_ready();
        if !is_going_down && own.state.may_be_stopping() {
            let name = &own.node.name;
            let leases = self.leases.follow(cx.sample(cx.cluster.node_leases(&[name])).await)?;
            is_going_down = leases.get(name).is_some_and(LeaseHistory::has_lapsed);
        }
        let step = Step::Park {
            since: text::time(now),
            is_down: self.downtime.is_down(&own.node, now, cx.now()) || (self.is_dry_run && is_going_down),
        };
        Ok(ParkSnapshot::Found(Box::new(NodeToPark {
            own,
            step,
            is_going_down,
        })))
    }

    fn judge(&self, snapshot: &ParkSnapshot, out: &mut Assessment) {
        let finding = |state: State, detail: &str| Finding::new(Check::Registration, "Node", state, detail);
        out.add(match snapshot {
            ParkSnapshot::NoNode(name) => finding(
                State::Fail,
                &format!("no Node has this name, which came from {}", name.origin),
            )
            .next_step("look the name up with kubectl get nodes, and give it with --node"),
            ParkSnapshot::Found(found) => match (&found.own.objection, self.lifecycle.refusal(&found.own, &found.step))
            {
                (Some(objection), _) => objection.finding(),
                (None, Some(Refusal::MayBeStopping)) if found.is_going_down => {
                    let limit = text::span(DOWN_AFTER);
                    let detail =
                        format!("it holds a turn, so it is parked only once it has not been Ready for {limit}");
                    Finding::new(Check::Turn, "turn", State::Pending, detail)
                        .next_step("allow a longer --timeout: that comes about 80s after a machine dies")
                }
                (None, Some(refusal)) => found.own.refusal_finding(&refusal),
                (None, None) => finding(State::Pass, "read"),
            },
        })
    }
}
