//! `can-stop`: until the cluster can spare this node.

use super::can_stop_check::CanStopCheck;
use super::options::CanStop;
use crate::engine::{Blocked, Command, Context, Setup};

impl Command for &CanStop {
    fn setup(&self) -> Setup {
        Setup::new("can-stop", "cannot be spared", &self.live).about(&self.this)
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let spared = cx.until(CanStopCheck::new(self)).await?;
        let tally = spared.budget(self, self.proof).and_then(|budget| budget.tally());
        Ok(tally.map_or("can stop".into(), |tally| format!("can stop: {tally}")))
    }
}
