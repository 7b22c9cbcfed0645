//! `status`: where a rollout stands, from one list of Nodes.

mod row;
mod table;

use super::relapses::Relapses;
use crate::engine::options::{Live, parse_duration};
use crate::engine::{Assessment, Blocked, Check, Command, Context, Setup, stage};
use crate::fault::Fault;
use crate::health::rules::Rules;
use crate::host;
use crate::state::Phase;
use crate::text;
use clap::Args;
use row::Row;
use std::time::Duration;

#[derive(Args)]
// It waits for nothing but an answer, and an alert should not have to wait five minutes for that.
#[command(mut_arg("timeout", |flag| flag.default_value("30s")))]
pub struct Options {
    /// Exit 1 if a node has been updating for longer than this
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = parse_duration)]
    pub stuck_after: Duration,
    #[command(flatten)]
    pub live: Live,
}

impl Command for &Options {
    fn setup(&self) -> Setup {
        Setup::new("status", "needs attention", &self.live).without_waiting()
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let read = async || StatusSnapshot::read(cx, self).await;
        let mut waiting = cx.wait_for(stage("Nodes", read, StatusSnapshot::judge), Duration::ZERO);
        loop {
            let Some(reading) = waiting.next().await? else { continue };
            cx.listing.set(Some(table::listing(&reading.rows)));
            return reading.has_passed().then(|| reading.summary()).ok_or(Blocked);
        }
    }
}

struct StatusSnapshot {
    node_count: usize,
    /// For the nodes that are not idle.
    rows: Vec<Row>,
}

impl StatusSnapshot {
    fn summary(&self) -> String {
        if self.rows.is_empty() {
            return format!(
                "has no update under way on its {}",
                text::count(self.node_count, "node")
            );
        }
        let mut counts = Vec::new();
        for phase in [Phase::Updating, Phase::Parked, Phase::Leaving] {
            let count = self.rows.iter().filter(|row| row.phase == phase).count();
            counts.extend((count > 0).then(|| format!("{count} {}", phase.word())));
        }
        format!("has {}: {}", text::count(self.node_count, "node"), counts.join(", "))
    }
    async fn read(cx: &Context, options: &Options) -> Result<Self, Fault> {
        let (mut rows, now) = (Vec::new(), host::now());
        let rules = Rules::default();
        let mut relapses = Relapses::new(&rules, now);
        let listed = cx.cluster.nodes(None, |node| {
            relapses.see(&node, node.has_only_ready_true());
            rows.extend(Row::of(&node, options.stuck_after, now));
        });
        let node_count = listed.await?.len();
        for (name, relapse) in relapses.finish(&cx.cluster).await? {
            rows.push(Row::of_relapse(&name, &relapse));
        }
        Ok(Self { node_count, rows })
    }

    fn judge(&self, out: &mut Assessment) {
        out.add(Check::Api.pass("Nodes", "listed"));
        out.findings.extend(self.rows.iter().filter_map(Row::alarm));
    }
}
