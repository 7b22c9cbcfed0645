//! `--leaders`: a scheduler and a controller manager are at work.

use super::lease;
use crate::evidence::Pulses;
use crate::fault::Fault;
use crate::finding::{Assessment, Check, Finding};

/// Their Leases, in kube-system.
pub const LEADERS: [&str; 2] = ["kube-scheduler", "kube-controller-manager"];

pub fn judge(pulses: &Result<Pulses, Fault>, out: &mut Assessment) {
    for name in LEADERS {
        out.add(match pulses {
            Err(fault) => Finding::unseen(Check::Leader, "leader Leases", fault),
            Ok(pulses) => match lease::judge(Check::Leader, &format!("{name} Lease"), pulses.get(name)) {
                finding if finding.blocks() => {
                    finding.next_step(format!("check that {name} runs, with leader election on"))
                }
                finding => finding,
            },
        });
    }
}
