//! `post-start`: all of `wait`; compares with the record; starts a fresh canary; hands the node back.

mod judge;
mod options;
mod snapshot;

pub use options::Options;

use super::canary;
use super::lifecycle::{HAND_BACK, Lifecycle, OwnNode};
use super::surge::{self, Replacements};
use crate::engine::{Blocked, CLEAN_UP, Command, Context, Ending, Finding, PATIENT_CLEAN_UP, Reading, Setup, Waiting};
use crate::fault::Fault;
use crate::health::wait::healthy_for;
use crate::host;
use crate::state::{Phase, Step, halt_text};
use snapshot::Restored;
use std::cell::Cell;
use std::time::Duration;

pub struct PostStart<'a> {
    options: &'a Options,
    lifecycle: Lifecycle,
    /// Once our cordon is to be lifted, it stays so until the verdict.
    is_open_for_pods: Cell<bool>,
    /// With `--recheck`, until a reading shows that the Node has a record or a halt.
    only_judges: Cell<bool>,
}

impl<'a> PostStart<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            lifecycle: Lifecycle::new(options.shared.owner.clone(), false),
            is_open_for_pods: Cell::new(false),
            only_judges: Cell::new(options.recheck),
        }
    }

    /// Takes the steps that a reading calls for. Returns whether the node has passed, and nothing is left to write.
    async fn act_on<'r>(&self, waiting: &mut Waiting<'_, Restored<'r>>, reading: &Reading<Restored<'r>>) -> bool {
        let (Some(own), cx) = (&reading.own, waiting.context()) else {
            return false;
        };
        if own.state.phase() != Phase::Idle {
            self.only_judges.set(false);
        }
        if own.objection.is_some() {
            return reading.has_passed();
        }
        if reading.has_passed() {
            let step = Step::HandBack(reading.plan.last_pass.clone());
            return self.only_judges.get() || self.lifecycle.take(waiting, reading, own, &step).await;
        }
        if self.lifecycle.run().has_handed_back() {
            // It passed, and only the answer to its hand-back was lost. It need not hold a second time.
            cx.journal.confirm(HAND_BACK);
            waiting.end_hold();
            return false;
        }
        self.is_open_for_pods
            .update(|is_open| is_open || reading.plan.opens_for_pods);
        let canaries = &mut waiting.stage.canaries;
        if let (Some(pods), true) = (
            reading.pods().seen(),
            reading.plan.replaces_canary && canaries.denial.is_none(),
        ) {
            canary::delete_old_pods(cx, reading, pods, canaries).await;
            if canaries.denial.is_some() {
                waiting.pause_for(Duration::ZERO);
            }
        }
        if own.state.record.is_ok() && !self.only_judges.get() {
            let step = if self.is_open_for_pods.get() {
                Step::OpenForPods
            } else {
                Step::Cordon
            };
            self.lifecycle.take(waiting, reading, own, &step).await;
        }
        false
    }
}

impl Command for PostStart<'_> {
    fn setup(&self) -> Setup {
        let wait = &self.options.wait;
        Setup::new("post-start", "is not healthy", &wait.live)
            .about(&wait.this)
            .with_kubelets_credential()
            .with_peers(self.options.shared.peers_kubeconfig.as_deref())
            .cleaning_up(wait.hold())
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let hold = self.options.wait.hold();
        let mut waiting = cx.wait_for(Restored::new(self.options, &self.lifecycle), hold);
        loop {
            let Some(reading) = waiting.next().await? else { continue };
            // This comes first, since the token that it may need ends with the canary.
            let may_write = |own: &OwnNode| {
                own.objection.is_none() && !(self.only_judges.get() && own.state.phase() == Phase::Idle)
            };
            if let (true, Some(pods)) = (reading.own.as_ref().is_some_and(may_write), reading.pods().seen())
                && let Err(fault) = cx.in_time(surge::settle(cx, pods, Replacements::Trusted)).await?
            {
                waiting.retry(surge::PUT_BACK.failure(&fault), &fault);
                continue;
            }
            if reading
                .own
                .as_ref()
                .is_some_and(|own| own.objection.is_none() && own.state.is_halted_by_drain())
            {
                return Err(Blocked);
            }
            if self.act_on(&mut waiting, &reading).await {
                if reading
                    .own
                    .as_ref()
                    .is_some_and(|own| own.state.is_from_copy && own.objection.is_none())
                {
                    let _ = self.lifecycle.remove_copy(cx).await;
                }
                let compared = if reading.expected.baseline().is_some() {
                    ", and has what it had"
                } else {
                    ""
                };
                return Ok(format!("{}{compared}", healthy_for(hold)));
            }
        }
    }

    fn unconfirmed_pass(&self) -> Option<Finding> {
        let run = self.lifecycle.run();
        let fault = Fault::new("it passed, but its hand-back was sent and is not confirmed");
        (run.may_have_handed_back() && !run.has_handed_back())
            .then(|| HAND_BACK.failure(&fault).next_step("run node-gate post-start again"))
    }

    async fn clean_up(&self, cx: &Context, ending: &Ending, summary: &str) {
        let last_step = match ending {
            Ending::Passed(_) => None,
            _ if self.only_judges.get() => None,
            // The rollout goes on, so a node that kept its cordon and turn would only be in the way.
            Ending::Bypassed(_) => Some(Step::HandBack(None)),
            Ending::Failed if self.options.wait.live.warn_only => Some(Step::HandBackAfterWarning),
            Ending::Failed => Some(Step::Halt(halt_text(host::now(), summary))),
            Ending::Signal(_) => self.is_open_for_pods.get().then_some(Step::Cordon),
        };
        let write = async {
            if let Some(step) = &last_step {
                self.lifecycle.finish_with(cx, step).await;
            }
        };
        let limit = match ending {
            Ending::Failed => PATIENT_CLEAN_UP,
            _ => CLEAN_UP,
        };
        cx.finish(limit, write, self.lifecycle.announce(cx, "PostStart", ending, summary))
            .await;
    }
}
