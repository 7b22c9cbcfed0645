//! Times whole processes, and prints the figures.

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use std::process::{Command, Stdio};
use std::time::Instant;

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall_ms: f64,
    pub cpu_ms: f64,
    pub peak_mb: f64,
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// A command line, split at spaces, with no output and a fixed environment.
pub fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command
        .args(words)
        .env_clear()
        .env("HOME", "/run/home")
        .env("PATH", std::env::var_os("PATH").unwrap())
        .stdout(Stdio::null());
    command
}

fn children_cpu_ms() -> f64 {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1000.0
}

fn succeed(line: &str) {
    assert!(
        line.is_empty() || command(line).stderr(Stdio::null()).status().unwrap().success(),
        "{line}"
    );
}

/// Runs it under GNU time, since a child's peak counts the memory of whoever forked it.
pub fn peak_mb(line: &str) -> f64 {
    let output = command(&format!("time --format %M {line}")).output().unwrap();
    let kib: f64 = String::from_utf8_lossy(&output.stderr)
        .lines()
        .last()
        .unwrap()
        .parse()
        .unwrap();
    kib * 1024.0 / 1e6
}

pub fn seconds(line: &str) -> f64 {
    let began = Instant::now();
    succeed(line);
    began.elapsed().as_secs_f64()
}

fn once((before, line): (&str, &str)) -> Cost {
    succeed(before);
    let cpu = children_cpu_ms();
    let (wall_ms, cpu_ms) = (seconds(line) * 1000.0, children_cpu_ms() - cpu);
    succeed(before);
    Cost {
        wall_ms,
        cpu_ms,
        peak_mb: peak_mb(line),
    }
}

/// Runs the commands in turn, after one run each to warm up, and returns their medians.
pub fn in_turn<const N: usize>(rounds: usize, lines: [&str; N]) -> [Cost; N] {
    in_turn_after(rounds, lines.map(|line| ("", line)))
}

/// The same, where each run needs another command before it.
pub fn in_turn_after<const N: usize>(rounds: usize, lines: [(&str, &str); N]) -> [Cost; N] {
    let costs: Vec<[Cost; N]> = (0..=rounds).map(|_| lines.map(once)).skip(1).collect();
    std::array::from_fn(|index| {
        let of = |figure: fn(Cost) -> f64| median(costs.iter().map(|round| figure(round[index])).collect());
        Cost {
            wall_ms: of(|cost| cost.wall_ms),
            cpu_ms: of(|cost| cost.cpu_ms),
            peak_mb: of(|cost| cost.peak_mb),
        }
    })
}

/// The most requests that an audit log has in one second.
pub fn busiest_second(requests: &[serde_json::Value]) -> f64 {
    let seconds: Vec<&str> = requests
        .iter()
        .map(|request| &request["requestReceivedTimestamp"].as_str().unwrap()[..19])
        .collect();
    seconds.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap() as f64
}

pub fn at_most(what: &str, unit: &str, ours: f64, target: f64) {
    println!(
        "{what:<40} node-gate {ours:>7.1} {unit}, target at most {target:.1}: {}",
        met(ours <= target)
    );
}

pub fn compare(what: &str, unit: &str, ours: f64, kubectls: f64, target_ratio: f64) {
    let ratio = kubectls / ours;
    println!(
        "{what:<40} node-gate {ours:>7.1} {unit}  kubectl {kubectls:>7.1} {unit}  ratio {ratio:>5.1}, target {target_ratio}: {}",
        met(ratio >= target_ratio)
    );
}

pub fn show(
    what: &str,
    Cost {
        wall_ms,
        cpu_ms,
        peak_mb,
    }: Cost,
) {
    println!("{what:<40} wall {wall_ms:>7.1} ms  CPU {cpu_ms:>7.1} ms  peak {peak_mb:>6.1} MB");
}

fn met(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}
