//! /etc/default/node-gate, as people type it and as editors save it.

use super::logind::is_reboot_ordered;
use super::manager::{GATE, LOG, REBOOT, Systemd, install, write_unit};
use crate::support::*;

const FILE: &str = "/etc/default/node-gate";

/// With a fresh bypass file, the gate passes at once, and says so only if it was given this.
const FLAGS: &str = "--bypass-file /run/bypass";

/// The units that read the file at their start, each with its own variable.
const READERS: [(&str, &str); 3] = [
    ("node-gate", "NODE_GATE_ARGS"),
    ("node-gate-reboot", "NODE_GATE_REBOOT_ARGS"),
    ("kubelet", "NODE_GATE_WAIT_ARGS"),
];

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

/// Starts the unit with this text in the file, and stops it again. Returns the log too.
fn start(systemd: &Systemd, unit: &str, text: impl AsRef<[u8]>) -> (Run, String) {
    write(FILE, text);
    write(LOG, "");
    systemd.run("start node-gate-record").exits(0);
    let outcome = (systemd.command("start").arg(unit).run(), read(LOG));
    systemd.command("stop").arg(unit).run().exits(0);
    outcome
}

#[test]
#[ignore = "needs root and systemd"]
fn a_check_in_quotes_stays_one_argument() {
    in_sandbox(|| {
        let systemd = systemd();
        let line = r#"NODE_GATE_ARGS=--timeout 3s --node n --server http://127.0.0.1:1 --check 'echo "$NODE_NAME" says $((6 * 7)) | cat; false'"#;
        let (run, log) = start(&systemd, "node-gate", format!("{line}\n"));
        run.exits(1).assert(|_| log.contains("exits 1: n says 42"), &log);
    });
}

/// Starts each unit that reads the file, with its own variable in place of NAME, and gives `check` the run and the log.
fn start_each(systemd: &Systemd, text: &str, encode: fn(&str) -> Vec<u8>, check: impl Fn(Run, String)) {
    for (unit, variable) in READERS {
        let (run, log) = start(
            systemd,
            unit,
            encode(&text.replace("NAME", variable).replace("FLAGS", FLAGS)),
        );
        check(run, log);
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
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_fault_elsewhere_in_the_file_is_named_and_fails_the_units_but_never_the_kubelet() {
    in_sandbox(|| {
        let systemd = systemd();
        for (line, named) in [
            ("export HTTPS_PROXY=http://user:MARKED@a.test", "misreads line 2."),
            ("NODE_GATE_RECORD_ARGS=--quiet # why", "misreads line 2."),
            ("NODE_GATE_OPTS=--quiet", "NODE_GATE_OPTS"),
            ("NODE_GATE_REBOOT_ARG=", "NODE_GATE_REBOOT_ARG"),
        ] {
            for (unit, variable) in READERS {
                let (run, log) = start(&systemd, unit, format!("{variable}={FLAGS}\n{line}\n"));
                run.exits(if unit == "kubelet" { 0 } else { 1 });
                assert!(log.contains(named) && !log.contains("MARKED"), "{unit}, {line}: {log}");
            }
        }
        assert!(!is_reboot_ordered());
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn flags_with_which_nothing_would_be_recorded_or_drained_fail_the_unit_and_are_named() {
    in_sandbox(|| {
        let systemd = systemd();
        // The record's own unit could only find its faults at a stop.
        for (unit, variable, flag) in [
            ("node-gate", "NODE_GATE_RECORD_ARGS", "--timout"),
            ("node-gate", "NODE_GATE_RECORD_ARGS", "--delete-emptydir-data"),
            ("node-gate", "NODE_GATE_RECORD_ARGS", "--dry-run"),
            ("node-gate-reboot", "NODE_GATE_REBOOT_ARGS", "--dry-run"),
        ] {
            let text = format!("NODE_GATE_ARGS={FLAGS}\n{variable}={FLAGS} {flag}\n");
            let (run, log) = start(&systemd, unit, text);
            run.exits(1);
            assert!(log.contains(flag) && !log.contains("bypassed"), "{flag}: {log}");
        }
        assert!(!is_reboot_ordered());
    });
}
