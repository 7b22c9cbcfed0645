//! The rendered hooks, at their real paths and with the agent's bare environment.

mod advice;
mod bypass;
mod cold_start;
mod compare;
mod director;
mod drain;
mod halts;
mod logs;
mod lost_vms;
mod next_stop;
mod post_deploy;
mod post_start;
mod post_stop;
mod pre_stop;
mod quorum;
mod scale_down;
mod trial;
mod turns;
mod unseen;
mod upgrade;
mod vm;

use crate::support::Run;

const BYPASS: &str = "/var/vcap/data/node-gate/bypass";
const PROGRAM: &str = "/var/vcap/packages/node-gate/bin/node-gate";
const K3S_ADMIN_CONFIG: &str = "/var/vcap/store/k3s-datadir/k3s.yaml";

#[track_caller]
fn both_logs_end_with(run: Run, verdict: &str) -> Run {
    run.assert(
        |run| {
            [&run.stdout, &run.stderr]
                .iter()
                .all(|log| log.lines().last().unwrap_or_default().contains(verdict))
        },
        verdict,
    )
}

#[track_caller]
fn passes_in_silence(run: Run) {
    run.exits(0).assert(|run| run.stdout.is_empty(), "silence");
}
