//! The virtual machine of tests/rig/vm.

use crate::support::pods::Rig;
use crate::support::*;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const STEPS: &str = "vm-steps.txt";

/// In target/tmp, which outlives the sandbox.
fn kept_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// Builds it, unless it is in the tool cache.
pub fn root_archive() -> String {
    let run = Gate::new(repository("tests/rig/vm/make-root")).run().exits(0);
    run.stdout.trim().to_owned()
}

/// `eventually`, at the pace of an emulated processor.
#[track_caller]
pub fn at_length(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(1500), "never happened: {what}");
        sleep(5.0);
    }
    // The test's own output is shown only at its end, which is far off.
    let mut steps = File::options().append(true).open(kept_file(STEPS)).unwrap();
    writeln!(steps, "after {}s: {what}", began.elapsed().as_secs()).unwrap();
}

pub struct Vm<'a> {
    rig: &'a Rig,
    name: &'a str,
}

impl<'a> Vm<'a> {
    /// Returns once it has booted. Its Node may not exist yet.
    pub fn start(rig: &'a Rig, name: &'a str, root_archive: &str) -> Self {
        write(kept_file(STEPS), "");
        Gate::new(repository("tests/rig/vm/start"))
            .arg(name)
            .arg(root_archive)
            .dir(&rig.dir)
            .run()
            .exits(0);
        Self { rig, name }
    }

    pub fn run(&self, script: &str) -> Run {
        self.command(script).run()
    }

    /// Runs a script that must succeed, and returns its output.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        self.run(script).exits(0).stdout
    }

    pub fn write(&self, path: &str, content: impl Into<Vec<u8>>) {
        let script = format!("install -Dm 644 /dev/stdin {path}");
        self.command(&script).input(content).run().exits(0);
    }

    /// The kernel's, as the kubelet last reported it.
    pub fn boot_id(&self) -> String {
        let node = self.rig.node(self.name).unwrap();
        node["status"]["nodeInfo"]["bootID"].as_str().unwrap().to_owned()
    }

    fn command(&self, script: &str) -> Gate {
        Gate::new(repository("tests/rig/vm/run")).arg(self.name).arg(script)
    }
}

impl Drop for Vm<'_> {
    /// The machine's journal ends with the sandbox, so the gate's part of it is kept in target/tmp.
    fn drop(&mut self) {
        let journal = self.run("journalctl --no-hostname | grep node-gate").stdout;
        let _ = std::fs::write(kept_file("vm-journal.txt"), journal);
    }
}
