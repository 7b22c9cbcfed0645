//! `status`: where a rollout stands, from one list of Nodes.

mod row;
mod table;

use super::park_advice::ParkCommands;
use super::relapses::Relapses;
use crate::engine::options::{Live, parse_duration};
use crate::engine::report::Listing;
use crate::engine::{Assessment, Blocked, Check, Command, Context, Finding, Setup, Stage, State};
use crate::fault::Fault;
use crate::health::rules::Rules;
use crate::host;
use crate::state::Phase;
use crate::text;
use clap::Args;
use row::Row;
use std::cell::Cell;
use std::time::Duration;

#[derive(Args)]
// It waits for nothing but an answer, and an alert should not have to wait five minutes for that.
#[command(mut_arg("timeout", |flag| flag.default_value("30s")))]
pub struct Options {
    /// Exit 1 if a node has been updating for longer than this
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = parse_duration)]
    pub stuck_after: Duration,
    #[arg(skip = ParkCommands::from_environment())]
    pub park_commands: ParkCommands,
    #[command(flatten)]
    pub live: Live,
}

pub struct Status<'a> {
    options: &'a Options,
    listing: Cell<Option<Listing>>,
}

impl<'a> Status<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            listing: Cell::default(),
        }
    }
}

impl Command for Status<'_> {
    fn setup(&self) -> Setup {
        Setup::new("status", "needs attention", &self.options.live).without_waiting()
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let mut waiting = cx.wait_for(NodesAreListed(self.options), Duration::ZERO);
        loop {
            let Some(reading) = waiting.next().await? else { continue };
            self.listing.set(Some(table::listing(&reading.rows)));
            return if reading.has_passed() {
                Ok(reading.summary())
            } else {
                Err(Blocked)
            };
        }
    }

    fn take_listing(&self) -> Option<Listing> {
        self.listing.take()
    }
}

struct NodesAreListed<'a>(&'a Options);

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
}

impl Stage for NodesAreListed<'_> {
    type Snapshot = StatusSnapshot;
    type Plan = ();

    const SUBJECT: &'static str = "Nodes";

    async fn read(&mut self, cx: &Context) -> Result<StatusSnapshot, Fault> {
        let (mut rows, now) = (Vec::new(), host::now());
        let rules = Rules::default();
        let mut relapses = Relapses::new(&rules, now);
        let listed = cx.cluster.nodes(None, |node| {
            relapses.see(&node, node.has_only_ready_true());
            rows.extend(Row::of(&node, self.0, now));
        });
        let node_count = listed.await?.len();
        for (name, relapse) in relapses.finish(&cx.cluster).await? {
            rows.push(Row::of_relapse(&name, &relapse, self.0));
        }
        Ok(StatusSnapshot { node_count, rows })
    }

    fn judge(&self, snapshot: &StatusSnapshot, out: &mut Assessment) {
        out.add(Finding::new(Check::Api, "Nodes", State::Pass, "listed"));
        out.findings.extend(snapshot.rows.iter().filter_map(Row::alarm));
    }
}
