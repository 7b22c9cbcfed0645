//! The shipped units, under a real systemd.

mod ansible;
mod compare;
mod logind;
mod manager;
mod options;
mod reboot;
mod recheck;
mod rke2;
mod wait;

use crate::support::*;
use manager::{UNITS, write_unit};

#[test]
#[ignore = "needs root and systemd"]
fn every_unit_and_drop_in_verifies() {
    in_sandbox(|| {
        std::fs::copy(binary(), "/usr/local/bin/node-gate").unwrap();
        write_unit("kubelet.service", "[Service]\nExecStart=/bin/true\n");
        shell(repository("templates/systemd"), &format!("cp -R . {UNITS}"));
        let units = shell(UNITS, "find $PWD -maxdepth 1 -type f");
        let verify = || {
            Gate::new("systemd-analyze")
                .args("verify --recursive-errors=no")
                .args(&units)
                .run()
        };
        verify().exits(0).never_says("node-gate");
        write_unit("node-gate.service.d/typo.conf", "[Unit]\nPratOf=a.service\n");
        verify().logs("PratOf");
    });
}
