//! Runs node-gate and other programs, and asserts on what they did.

use super::eventually;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use std::ffi::OsStr;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Instant;

/// scripts/test points this at the static binary that is shipped.
pub fn binary() -> PathBuf {
    std::env::var_os("NODE_GATE_BINARY")
        .unwrap_or(env!("CARGO_BIN_EXE_node-gate").into())
        .into()
}

/// node-gate with an empty environment. The arguments are split at spaces.
pub fn gate(arguments: &str) -> Gate {
    Gate::bare(binary()).args(arguments)
}

/// Runs a script that must succeed, and returns its output.
#[track_caller]
pub fn shell(folder: impl AsRef<Path>, script: &str) -> String {
    Gate::new("bash")
        .args("-euo pipefail -c")
        .arg(script)
        .dir(folder)
        .run()
        .exits(0)
        .stdout
}

pub struct Gate {
    pub command: Command,
    input: Vec<u8>,
}

impl Gate {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        // What cargo tells a test about its package would make a nested cargo build everything again.
        for (name, _) in std::env::vars_os() {
            if ["CARGO_PKG_", "CARGO_MANIFEST_"]
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
            {
                command.env_remove(name);
            }
        }
        Self {
            command,
            input: Vec::new(),
        }
    }

    pub fn bare(program: impl AsRef<OsStr>) -> Self {
        let mut gate = Self::new(program);
        gate.command.env_clear();
        gate
    }

    pub fn args(self, arguments: &str) -> Self {
        arguments.split_whitespace().fold(self, Self::arg)
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn config(self, kubeconfig: impl AsRef<Path>) -> Self {
        self.arg("--kubeconfig").arg(kubeconfig.as_ref())
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self {
            input: input.into(),
            ..self
        }
    }

    pub fn start(mut self) -> Running {
        let began = Instant::now();
        let spawned = self
            .command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child =
            spawned.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", self.command.get_program()));
        let mut stdin = child.stdin.take().unwrap();
        std::thread::spawn(move || stdin.write_all(&self.input));
        let (stdout, stderr) = (
            Stream::follow(child.stdout.take().unwrap()),
            Stream::follow(child.stderr.take().unwrap()),
        );
        Running {
            child: Owned(child),
            began,
            stdout,
            stderr,
            command: format!("{:?}", self.command),
        }
    }

    /// Runs a `pre-stop` with `--dry-run` first, which has to end as the real run then does. It cannot know what
    /// follows an eviction: whether the pod ends, is replaced, and lets go of its volumes.
    #[track_caller]
    pub fn run_after_dry_run(self) -> Run {
        let mut dry_run = Self::bare(self.command.get_program());
        dry_run.command.args(self.command.get_args()).arg("--dry-run");
        dry_run
            .command
            .envs(self.command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let (preview, real) = (dry_run.run(), self.run());
        let is_held_by_its_evictions = real.stdout.contains("evictions: evicted")
            && ["still terminating", "has no replacement", "still attached"]
                .iter()
                .any(|cause| real.stdout.contains(cause));
        preview.assert(
            |preview| preview.code == real.code || (preview.code == Some(0) && is_held_by_its_evictions),
            &format!("the end of the real run:\n{}", real.stdout),
        );
        real
    }

    pub fn run(self) -> Run {
        self.start().finish()
    }
}

/// A child that is killed when it is dropped.
pub struct Owned(pub Child);

impl Owned {
    pub fn daemon(command: &mut Command, log: &Path) -> Self {
        let log = std::fs::File::options().create(true).append(true).open(log).unwrap();
        let spawned = command
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn();
        Self(spawned.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program())))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

struct Stream(Arc<Mutex<Vec<u8>>>, JoinHandle<()>);

impl Stream {
    fn follow(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = bytes.clone();
        Self(
            bytes,
            std::thread::spawn(move || {
                let mut buffer = [0; 65536];
                while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                    sink.lock().unwrap().extend(&buffer[..count]);
                }
            }),
        )
    }

    fn whole(self) -> String {
        self.1.join().unwrap();
        String::from_utf8_lossy(&self.0.lock().unwrap()).into_owned()
    }
}

pub struct Running {
    pub child: Owned,
    began: Instant,
    stdout: Stream,
    stderr: Stream,
    command: String,
}

impl Running {
    /// Waits until the progress says this.
    #[track_caller]
    pub fn until(self, text: &str) -> Self {
        let asked = Instant::now();
        eventually(text, || {
            let has_ended = self.stderr.1.is_finished() || asked.elapsed().as_secs() > 60;
            let progress = String::from_utf8_lossy(&self.stderr.0.lock().unwrap()).into_owned();
            assert!(
                !has_ended || progress.contains(text),
                "it never said {text:?}:\n{progress}"
            );
            progress.contains(text)
        });
        self
    }

    pub fn is_running(&mut self) -> bool {
        self.child.0.try_wait().unwrap().is_none()
    }

    /// The time runs until its output is closed too, which a child that it left behind would delay.
    pub fn finish(mut self) -> Run {
        let code = self.child.0.wait().unwrap().code();
        let (stdout, stderr) = (self.stdout.whole(), self.stderr.whole());
        for step in stdout.lines().filter_map(|line| line.strip_prefix("        next: ")) {
            let starts = [
                "kubectl ",
                "node-gate ",
                "bosh ",
                "ssh ",
                "sudo ",
                "ansible-playbook ",
                "--accept-loss ",
                "accept_loss",
            ];
            let before_command = starts
                .map(|start| step.find(start).unwrap_or(step.len()))
                .into_iter()
                .min();
            assert!(
                before_command <= Some(160),
                "a tired operator will not read this: {step}"
            );
        }
        Run {
            code,
            stdout,
            stderr,
            seconds: self.began.elapsed().as_secs_f64(),
            command: self.command,
        }
    }
}

pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub seconds: f64,
    command: String,
}

impl Run {
    #[track_caller]
    pub fn assert(self, is_so: impl FnOnce(&Self) -> bool, what: &str) -> Self {
        let Self {
            command,
            code,
            seconds,
            stdout,
            stderr,
        } = &self;
        assert!(
            is_so(&self),
            "expected {what}\n{command}\nexit {code:?} after {seconds:.2}s\n--- stdout\n{stdout:.4000}--- stderr\n{stderr:.4000}"
        );
        self
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        self.assert(|run| run.code == Some(code), &format!("exit {code}"))
    }

    /// In the verdict, on standard output.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        self.assert(|run| run.stdout.contains(text), &format!("{text:?} on standard output"))
    }

    #[track_caller]
    pub fn logs(self, text: &str) -> Self {
        self.assert(|run| run.stderr.contains(text), &format!("{text:?} on standard error"))
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        self.assert(
            |run| !run.stdout.contains(text) && !run.stderr.contains(text),
            &format!("no {text:?}"),
        )
    }

    /// Not before the deadline, and within the half second that is promised after it.
    #[track_caller]
    pub fn ends_at(self, deadline: f64) -> Self {
        self.assert(
            |run| (deadline..deadline + 0.5).contains(&run.seconds),
            &format!("an end at {deadline}s"),
        )
    }

    #[track_caller]
    pub fn lasts_at_least(self, seconds: f64) -> Self {
        self.assert(|run| run.seconds >= seconds, &format!("at least {seconds}s"))
    }

    /// The last finding of the JSON report with this subject, or null.
    #[track_caller]
    pub fn finding(&self, subject: &str) -> Value {
        let findings = self.json()["findings"].as_array().cloned().unwrap();
        findings
            .into_iter()
            .rfind(|finding| finding["subject"] == subject)
            .unwrap_or_default()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }
}
