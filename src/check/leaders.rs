//! `--leaders`: a scheduler and a controller manager are at work.

use super::lease;
use crate::finding::{Assessment, Finding};
use crate::policy::Policy;
use crate::snapshot::{LEADERS, Snapshot};

pub fn check(policy: &Policy, snapshot: &Snapshot, out: &mut Assessment) {
    if !policy.leaders {
        return;
    }
    for name in LEADERS {
        out.add(match &snapshot.leader_leases {
            Err(fault) => Finding::unseen("leader", "leader Leases", fault),
            Ok(pulses) => match lease::judge("leader", &format!("{name} Lease"), pulses.get(name), 1) {
                finding if finding.blocks() => {
                    finding.next_step(format!("check that {name} runs, with leader election on"))
                }
                finding => finding,
            },
        });
    }
}
