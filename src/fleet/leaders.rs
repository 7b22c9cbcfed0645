//! `--leaders`: a scheduler and a controller manager are at work.

use crate::engine::{Assessment, Check};
use crate::fault::Fault;
use crate::liveness::history::LeaseHistories;
use crate::liveness::lease;

/// Their Leases, in kube-system.
pub const LEADERS: [&str; 2] = ["kube-scheduler", "kube-controller-manager"];

pub fn judge(histories: &Result<LeaseHistories, Fault>, out: &mut Assessment) {
    for name in LEADERS {
        out.add(match histories {
            Err(fault) => Check::Leader.unseen("leader Leases", fault),
            Ok(histories) => match lease::judge(Check::Leader, &format!("{name} Lease"), histories.get(name)) {
                finding if finding.blocks() => {
                    finding.next_step(format!("check that {name} runs, with leader election on"))
                }
                finding => finding,
            },
        });
    }
}
