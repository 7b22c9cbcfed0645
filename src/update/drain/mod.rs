//! `pre-stop --drain`: evicts the node's pods, and waits until they and their volumes are gone.

mod drained;
mod evict;
mod evictions;
mod options;
mod rules;

pub use options::Drain;
pub use rules::{evicts, report_obstacles};

use super::lifecycle::Lifecycle;
use crate::engine::{Blocked, Context, POLL};
use crate::fleet::options::CanStop;
use crate::state::{Recording, Step};
use drained::Drained;
use std::time::Duration;

/// How soon after an eviction the pods are listed. Most end quickly; for those that do not, the pause grows.
const SHORTEST_POLL: Duration = Duration::from_millis(150);

/// For a node that is recorded and cordoned. With `budget`, that and quorum have to hold at the end too.
///
/// Returns what the summary says of it.
pub async fn run(
    cx: &Context,
    lifecycle: &Lifecycle,
    options: &Drain,
    budget: Option<&CanStop>,
) -> Result<&'static str, Blocked> {
    let mut waiting = cx.wait_for(Drained::new(options, lifecycle, budget), Duration::ZERO);
    let mut last_news = (cx.now(), 0);
    loop {
        let reading = lifecycle.next(&mut waiting).await?;
        if reading.has_passed() && reading.is_down {
            return Ok("it is down, and is drained as far as it can be");
        } else if reading.has_passed() {
            cx.journal.confirm(evict::EVICTION);
            return Ok("it is drained");
        }
        // This sets the cordon again if it was lifted, and notes a DNS pod that has come since.
        let step = Step::Record(Recording {
            baseline: reading
                .own
                .state
                .readable_record()
                .and_then(|record| record.baseline.clone()),
            drains: true,
            evicts_dns: reading.leaving.iter().any(|(pod, _)| pod.is_dns()),
        });
        if lifecycle.take(&mut waiting, &reading, &reading.own, &step).await && reading.own.node.is_cordoned {
            let due = rules::due(reading.is_down, &reading.leaving, cx.now());
            cx.in_time(evict::pods(cx, &reading, options, due, &mut waiting.stage.evictions))
                .await?;
        }
        if reading.leaving.len() != last_news.1 {
            last_news = (cx.now(), reading.leaving.len());
        }
        if reading.peers.is_none() {
            waiting.pause_for(
                ((cx.now() - last_news.0) / 8)
                    .clamp(SHORTEST_POLL, POLL)
                    .max(cx.cluster.pace.cost()),
            );
        }
    }
}
