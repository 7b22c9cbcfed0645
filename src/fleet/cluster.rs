//! `cluster`: until enough nodes, and the control plane, are healthy and have stayed so.

use super::enough_nodes::EnoughNodes;
use super::options::ClusterOptions;
use crate::engine::{Blocked, Command, Context, Setup};
use crate::health::wait::healthy_for;

impl Command for &ClusterOptions {
    fn setup(&self) -> Setup {
        Setup::new("cluster", "is not healthy", &self.live)
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let hold = self.steady.hold(self.live.timeout);
        let fleet = cx.wait_for(EnoughNodes::new(self), hold).passed().await?;
        let tally = fleet.count(self).map(|count| count.tally()).unwrap_or_default();
        Ok(format!("{}: {tally}", healthy_for(hold)))
    }
}
