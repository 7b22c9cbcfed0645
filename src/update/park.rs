//! `park`: a person knows that this node is out, and lets the others go on.

use super::lifecycle::{Lifecycle, OwnNode, PARK};
use crate::api::NodeName;
use crate::engine::options::NodeOptions;
use crate::engine::{
    Blocked, CLEAN_UP, Check, Command, Context, Ending, Finding, Outcome, Setup, Stage, State, Waiting, stage,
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

enum ParkSnapshot {
    NoNode(NodeName),
    /// With whether it is going down: it is not Ready, or its Lease has lapsed, so it will soon count as down.
    Found(Box<OwnNode>, Step, bool),
}

pub struct Park<'a> {
    options: &'a Options,
    lifecycle: Lifecycle,
}

impl<'a> Park<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            lifecycle: Lifecycle::new(None, options.dry_run),
        }
    }

    /// `downtime` and `leases` follow the node from one reading to the next.
    async fn read(
        &self,
        cx: &Context,
        downtime: &mut Downtime,
        leases: &mut LeaseHistories,
    ) -> Result<ParkSnapshot, Fault> {
        let Some(own) = self.lifecycle.read(cx).await? else {
            return Ok(ParkSnapshot::NoNode(cx.name().await?));
        };
        let (name, now, mut is_going_down) = (&own.node.name, host::now(), !own.node.is_ready());
        if !is_going_down && own.state.may_be_stopping() {
            let leases = leases.follow(cx.sample(cx.cluster.node_leases(&[name])).await)?;
            is_going_down = leases.get(name).is_some_and(LeaseHistory::has_lapsed);
        }
        let step = Step::Park {
            since: text::time(now),
            // A dry run does not wait for a node that is going down, as the real run would.
            is_down: downtime.is_down(&own.node, now, cx.now()) || (self.options.dry_run && is_going_down),
        };
        Ok(ParkSnapshot::Found(own.into(), step, is_going_down))
    }

    fn judge(&self, snapshot: &ParkSnapshot) -> Finding {
        let (own, step, is_going_down) = match snapshot {
            ParkSnapshot::Found(own, step, is_going_down) => (own, step, *is_going_down),
            ParkSnapshot::NoNode(name) => {
                let detail = format!("no Node has this name, which came from {}", name.origin);
                let step = "look the name up with kubectl get nodes, and give it with --node";
                return Check::Registration.fail("Node", detail).next_step(step);
            }
        };
        match own.objection.clone().or_else(|| self.lifecycle.refusal(own, step)) {
            Some(Refusal::MayBeStopping) if is_going_down => {
                let limit = text::span(DOWN_AFTER);
                let detail = format!("it holds a turn, so it is parked only once it has not been Ready for {limit}");
                let step = "allow a longer --timeout: that comes about 80s after a machine dies";
                Check::Turn.pending("turn", detail).next_step(step)
            }
            Some(refusal) => own.refusal_finding(&refusal),
            None => Check::Registration.pass("Node", "read"),
        }
    }

    async fn dry_run(&self, mut waiting: Waiting<'_, impl Stage<Snapshot = ParkSnapshot>>) -> Result<String, Blocked> {
        let reading = waiting.decided().await?;
        let (ParkSnapshot::Found(own, step, _), true) = (&reading.snapshot, reading.has_passed()) else {
            return Err(Blocked);
        };
        if let Some(mut refusal) = self.lifecycle.try_out(waiting.context(), own, step).await {
            refusal.state = State::Unknown;
            waiting.add_finding(refusal);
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
        let (mut downtime, mut leases) = Default::default();
        let read = async || self.read(cx, &mut downtime, &mut leases).await;
        let mut waiting = cx.wait_for(stage("Node", read, |it, out| out.add(self.judge(it))), Duration::ZERO);
        if self.options.dry_run {
            return self.dry_run(waiting).await;
        }
        loop {
            let reading = self.lifecycle.next(&mut waiting).await?;
            let ParkSnapshot::Found(own, step, is_going_down) = &reading.snapshot else {
                return Err(Blocked);
            };
            if !reading.has_passed() {
                if !is_going_down || own.state.record.is_err() {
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
