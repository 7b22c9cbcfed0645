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

fn once(line: &str) -> Cost {
    let (cpu, began) = (children_cpu_ms(), Instant::now());
    assert!(command(line).status().unwrap().success(), "{line}");
    let (wall_ms, cpu_ms) = (began.elapsed().as_secs_f64() * 1000.0, children_cpu_ms() - cpu);
    // A run of its own under GNU time, since a child's peak counts the memory of whoever forked it.
    let output = command(&format!("time --format %M {line}")).output().unwrap();
    let kib: f64 = String::from_utf8_lossy(&output.stderr).lines().last().unwrap().parse().unwrap();
    Cost { wall_ms, cpu_ms, peak_mb: kib * 1024.0 / 1e6 }
}

/// Runs the commands in turn, after one run each to warm up, and returns their medians.
pub fn in_turn<const N: usize>(rounds: usize, lines: [&str; N]) -> [Cost; N] {
    let costs: Vec<[Cost; N]> = (0..=rounds).map(|_| lines.map(once)).skip(1).collect();
    std::array::from_fn(|index| {
        let of = |figure: fn(Cost) -> f64| median(costs.iter().map(|round| figure(round[index])).collect());
        Cost { wall_ms: of(|cost| cost.wall_ms), cpu_ms: of(|cost| cost.cpu_ms), peak_mb: of(|cost| cost.peak_mb) }
    })
}

pub fn compare(what: &str, unit: &str, ours: f64, kubectls: f64, target_ratio: f64) {
    let ratio = kubectls / ours;
    println!(
        "{what:<40} node-gate {ours:>7.1} {unit}  kubectl {kubectls:>7.1} {unit}  ratio {ratio:>5.1}, target {target_ratio}: {}",
        met(ratio >= target_ratio)
    );
}

pub fn show(what: &str, Cost { wall_ms, cpu_ms, peak_mb }: Cost) {
    println!("{what:<40} wall {wall_ms:>7.1} ms  CPU {cpu_ms:>7.1} ms  peak {peak_mb:>6.1} MB");
}

pub fn met(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}
