//! Waits until no node has relapsed, so that the end of a deploy can judge the nodes that it has passed, and no others.

use crate::engine::{Assessment, Blocked, Check, Command, Context, Finding, Setup, Stage, State};
use crate::fault::Fault;
use crate::fleet::options::ClusterOptions;
use crate::fleet::relapses::Relapses;
use crate::host;

pub struct NoRelapse<'a>(pub &'a ClusterOptions);

impl Command for NoRelapse<'_> {
    fn setup(&self) -> Setup {
        Setup::new("cluster", "is not healthy", &self.0.live)
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        cx.until(NoRelapse(self.0)).await?;
        Ok("has no node that has gone bad since it passed".into())
    }
}

impl Stage for NoRelapse<'_> {
    type Snapshot = Vec<Finding>;
    type Plan = ();

    const SUBJECT: &'static str = "Nodes";

    async fn read(&mut self, cx: &Context) -> Result<Vec<Finding>, Fault> {
        let mut relapses = Relapses::new(&self.0.rules, host::now());
        cx.cluster.nodes(None, |node| relapses.see(&node, false)).await?;
        Ok(relapses.finish(&cx.cluster).await?.into_values().collect())
    }

    fn judge(&self, relapses: &Vec<Finding>, out: &mut Assessment) {
        out.add(Finding::new(Check::Api, "Nodes", State::Pass, "listed"));
        for relapse in relapses {
            let advice = self
                .0
                .park_commands
                .advice(relapse.node.as_deref().unwrap_or_default(), true, false);
            out.add(relapse.clone().next_step(advice));
        }
    }
}
