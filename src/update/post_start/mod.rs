//! `post-start`: all of `wait`; compares with the record; starts a fresh canary; hands the node back.

pub mod restored;

use super::canary::delete;
use super::cordon::Cordon;
use super::event;
use super::hand_back::{halt, hand_back, hand_back_anyway};
use super::options;
use super::post_start::restored::Restored;
use crate::engine::{Blocked, CLEAN_UP, Command, Context, Ending, Plan};
use crate::health::wait::healthy_for;
use crate::update::writes;

pub struct PostStart<'a> {
    options: &'a options::PostStart,
    cordon: Cordon,
}

impl<'a> PostStart<'a> {
    pub fn new(options: &'a options::PostStart) -> Self {
        Self {
            options,
            cordon: Cordon::default(),
        }
    }
}

impl Command for PostStart<'_> {
    fn plan(&self) -> Plan<'_> {
        let wait = &self.options.wait;
        let plan = Plan::new("post-start", "is not healthy", &wait.live).about(&wait.this);
        plan.with_kubelets_credential().cleaning_up(wait.hold())
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let hold = self.options.wait.hold();
        let mut waiting = cx.wait_for(Restored::new(self.options), hold);
        loop {
            let Some(reading) = waiting.next().await? else { continue };
            let is_healthy = reading.is_healthy(self.options);
            if is_healthy && !waiting.stage.canaries.is_denied() {
                delete::restart(cx, &reading, &mut waiting.stage.canaries).await;
                if waiting.stage.canaries.is_denied() {
                    waiting.pause_for(std::time::Duration::ZERO);
                }
            }
            if !reading.has_passed() {
                self.cordon.tend(cx, &reading, is_healthy).await;
            }
            let Some(passed) = reading.passed() else { continue };
            let Some(node) = passed.node() else { continue };
            match hand_back(cx, &passed, node, &self.cordon).await {
                Ok(()) if passed.record.as_ref().is_ok_and(|record| record.baseline.is_some()) => {
                    return Ok(format!("{}, and has what it had", healthy_for(hold)));
                }
                Ok(()) => return Ok(healthy_for(hold)),
                Err(fault) => waiting.retry(writes::failure(writes::HAND_BACK, &fault), &fault),
            }
        }
    }

    async fn clean_up(&self, cx: &Context, ending: &Ending, summary: &str) {
        let last_write = async {
            match ending {
                Ending::Passed(_) => {}
                // The rollout goes on, so a node that kept its cordon and turn would only be in the way.
                Ending::Bypassed(_) => hand_back_anyway(cx, &self.cordon).await,
                Ending::Deadline if self.options.wait.live.warn_only => hand_back_anyway(cx, &self.cordon).await,
                Ending::Deadline => halt(cx, &self.cordon, summary).await,
                Ending::Signal(_) => self.cordon.restore(cx).await,
            }
        };
        cx.finish(CLEAN_UP, last_write, event::post(cx, "PostStart", ending, summary))
            .await;
    }
}
