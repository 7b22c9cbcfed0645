//! /etc/default/node-gate, as people type it and as editors save it.

use super::logind::is_reboot_ordered;
use super::manager::{GATE, LOG, REBOOT, Systemd, install, write_unit};
use crate::support::*;

const FILE: &str = "/etc/default/node-gate";

/// With a fresh bypass file, the gate passes at once, and says so only if it was given this.
const FLAGS: &str = "--bypass-file /run/bypass";

/// Each unit passes at once while its flags arrive. It needs no cluster.
fn systemd() -> Systemd {
    let systemd = Systemd::with_kubelet(&GATE);
    install(&["kubelet.service.d/node-gate.conf"]);
    install(&REBOOT);
    let log = format!("StandardOutput=append:{LOG}");
    write_unit(
        "kubelet.service",
        format!("[Service]\nExecStart=sleep infinity\n{log}\n"),
    );
    write_unit(
        "node-gate-record.service.d/quick.conf",
        "[Service]\nExecStop=\nExecStop=true\n",
    );
    write_unit("service.d/unlimited.conf", "[Unit]\nStartLimitIntervalSec=0\n");
    write("/run/bypass", "");
    write("/run/reboot-required", "");
    systemd.run("daemon-reload").exits(0);
    systemd.run("start node-gate-record").exits(0);
    systemd
}

/// Starts each unit that reads the file, with its own variable in place of NAME, and gives `check` the run and the log.
fn start_each(systemd: &Systemd, text: &str, encode: fn(&str) -> Vec<u8>, check: impl Fn(Run, String)) {
    for (unit, variable) in [
        ("node-gate", "NODE_GATE_ARGS"),
        ("node-gate-reboot", "NODE_GATE_REBOOT_ARGS"),
        ("kubelet", "NODE_GATE_ARGS"),
    ] {
        write(FILE, encode(&text.replace("NAME", variable).replace("FLAGS", FLAGS)));
        write(LOG, "");
        systemd.run("start node-gate-record").exits(0);
        let run = systemd.command("start").arg(unit).run();
        check(run, read(LOG));
        systemd.command("stop").arg(unit).run().exits(0);
    }
}

fn utf8(text: &str) -> Vec<u8> {
    text.into()
}

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|character| character as u8).collect()
}

#[test]
#[ignore = "needs root and systemd"]
fn what_systemd_reads_rightly_gives_the_clean_files_result() {
    in_sandbox(|| {
        let systemd = systemd();
        let passes = |text: &str, encode| {
            start_each(&systemd, text, encode, |run, log| {
                run.exits(0);
                assert!(log.contains("bypassed"), "{text:?}: {log}");
            })
        };
        for text in [
            "NAME=FLAGS",
            "# Why\r\n\r\nNAME=FLAGS\r\n",
            "# Why\rNAME=FLAGS\r",
            "  ; export NAME=old # why\n\tNAME = \"FLAGS\" \n",
            "NAME='FLAGS'\nUNRELATED=a#b\nEMPTY=\n",
            "NAME=--quiet \\\n  FLAGS\n",
        ] {
            passes(text, utf8);
        }
        passes("# Für später\nNAME=FLAGS\n", latin1);
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn what_systemd_would_misread_fails_and_names_the_line() {
    in_sandbox(|| {
        let systemd = systemd();
        let fails = |text: &str, encode, line: u8| {
            start_each(&systemd, text, encode, |run, log| {
                run.exits(1);
                let names_it = log.contains(&format!("{FILE}: systemd misreads line {line}."));
                assert!(names_it && !log.contains("MARKED"), "{text:?}: {log}");
            })
        };
        for (text, line) in [
            ("export NAME=\"FLAGS\"\n", 1),
            ("NAME=FLAGS\nexport HTTPS_PROXY=http://user:MARKED@a.test\n", 2),
            ("\u{feff}NAME=FLAGS\r\n", 1),
            ("NAME=FLAGS\nNAME+=\" --critical-pods\"\n", 2),
            ("NAME=FLAGS # why\n", 1),
            ("NAME=\"FLAGS --ignore A\" #why\n", 1),
            ("NAME=FLAGS\n  --critical-pods\n", 2),
            ("NAME=FLAGS \\\r\n  --critical-pods\r\n", 2),
            ("UNCLOSED=\"a\nNAME=FLAGS\n", 2),
        ] {
            fails(text, utf8, line);
        }
        fails("NAME=FLAGS --ignore Ä\n", latin1, 1);
        fails("\u{feff}NAME=FLAGS\r\n", |text| utf16(text, u16::to_le_bytes), 1);
        fails("NAME=FLAGS\r\n", |text| utf16(text, u16::to_be_bytes), 1);
        assert!(!is_reboot_ordered());

        // The record's own unit could only find this at a stop.
        write(
            FILE,
            format!("NODE_GATE_ARGS={FLAGS}\nNODE_GATE_RECORD_ARGS=--timout 5s\n"),
        );
        systemd.run("start node-gate").exits(1);
        assert!(read(LOG).contains("--timout"));
    });
}
