//! Runs the commands of docs/walkthrough.md, and holds the page to what they print.

use crate::support::applications::{Application, THREE_NODES};
use crate::support::pods::{HALTED, RECORD, Rig};
use crate::support::workloads::IMAGE;
use crate::support::*;
use std::path::Path;

/// Stands for the unpacked tarball. The sandbox shares it with its nodes.
const FOLDER: &str = "/var/tmp/node-gate";

/// How the page shows an exit code. A command that is not followed by this has to succeed.
const SHOW_EXIT_CODE: &str = "echo $?";

/// Whether a report has this line depends on how soon a restarted kubelet reports. The page says that it is left out.
const HOLD_RESTARTED: &str = "note    hold: last restarted";

/// The pods whose names end in generated letters begin so.
const GENERATED_NAMES: [&str; 2] = ["web-", "node-gate-canary-"];

#[test]
#[ignore = "needs root and nodes that run pods"]
fn its_commands_print_what_the_page_shows() {
    in_sandbox(|| {
        // DNS is on the first of these, which the story never updates.
        let rig = Rig::start_without_role(&["node-3", "node-1", "node-2"]);
        rig.add_application(Application::new("web", &["node-1", "node-2"], &THREE_NODES));
        unpack();

        let page = read(repository("docs/walkthrough.md"));
        let real_page = with_real_output(&rig, &page);
        let saved = write(
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("walkthrough.md"),
            &real_page,
        );
        let advice = format!("the page with its real output is in {}", saved.display());
        for (shown, real) in page.lines().zip(real_page.lines()) {
            assert_eq!(steady_words(shown), steady_words(real), "{advice}");
        }
        assert_eq!(page.lines().count(), real_page.lines().count(), "{advice}");

        assert!(page.contains("node-2# node-gate park\n"));
        for host in THREE_NODES.map(|name| rig.host(name)) {
            let is_marked = [RECORD, HALTED].iter().any(|key| host.annotation(key).is_some());
            assert!(!is_marked && !host.is_cordoned(), "{}", host.name);
        }
    });
}

fn unpack() {
    let folder = Path::new(FOLDER);
    std::fs::create_dir_all(folder).unwrap();
    std::os::unix::fs::symlink(binary(), folder.join("node-gate")).unwrap();
}

/// Runs each command of the page's console blocks, and puts its output in place of what the page shows.
fn with_real_output(rig: &Rig, page: &str) -> String {
    let (mut real_page, mut is_in_console, mut last_code) = (String::new(), false, 0);
    let mut lines = page.lines();
    while let Some(line) = lines.next() {
        let is_fence = line.starts_with("```");
        if is_fence {
            is_in_console = line == "```console";
        }
        if is_fence || !is_in_console {
            real_page += &format!("{line}\n");
        } else if let Some((machine, command)) = as_command(line) {
            let output = if command == SHOW_EXIT_CODE {
                format!("{last_code}\n")
            } else {
                let run = run_on(rig, machine, command);
                let mut later_commands = lines.clone().filter_map(as_command);
                let may_fail = later_commands.next() == Some((machine, SHOW_EXIT_CODE));
                let run = if may_fail { run } else { run.exits(0) };
                last_code = run.code.unwrap();
                let lines = run.stdout.split_inclusive('\n');
                lines.filter(|line| !line.starts_with(HOLD_RESTARTED)).collect()
            };
            real_page += &format!("{line}\n{output}");
        }
    }
    real_page
}

/// The machine and the command of a line that has a prompt.
fn as_command(line: &str) -> Option<(&str, &str)> {
    let (prompt, command) = line.split_once(' ')?;
    Some((prompt.strip_suffix(['#', '$'])?, command))
}

fn run_on(rig: &Rig, machine: &str, command: &str) -> Run {
    let (shell, command) = match (machine, command) {
        ("admin", _) => (
            Gate::bare("/bin/bash")
                .env("KUBECONFIG", rig.admin_config())
                .env("HOME", FOLDER),
            command,
        ),
        // The rig's nodes have no systemd.
        (_, "systemctl restart kubelet") => {
            rig.host(machine).restart_kubelet();
            (Gate::bare("/bin/bash"), "true")
        }
        _ => (rig.host(machine).command("/bin/bash"), command),
    };
    let path = format!("/usr/local/bin:/usr/sbin:{}", std::env::var("PATH").unwrap());
    // The rig's nodes have only their own image.
    let command = command.replace("manifests", &format!("manifests --image {IMAGE}"));
    let script = format!("cd {FOLDER} && {command}");
    shell.env("PATH", path).arg("-c").arg(script).run()
}

/// The line's words, without what differs from run to run: times, generated names, and so the width of columns.
fn steady_words(line: &str) -> String {
    let is_in_a_word = |c: char| c.is_ascii_alphanumeric() || "-.".contains(c);
    let mut steady = String::new();
    let spaced = line.split_whitespace().collect::<Vec<_>>().join(" ");
    for piece in spaced.split_inclusive(|c| !is_in_a_word(c)) {
        let word = piece.trim_end_matches(|c| !is_in_a_word(c));
        let is_duration = word.starts_with(|c: char| c.is_ascii_digit())
            && word.ends_with(['s', 'm'])
            && word.chars().all(|c| c.is_ascii_digit() || ".ms".contains(c));
        let generated = GENERATED_NAMES.into_iter().find(|start| word.starts_with(start));
        steady += if is_duration { "TIME" } else { generated.unwrap_or(word) };
        steady += &piece[word.len()..];
    }
    steady
}

#[test]
fn only_times_and_generated_names_may_differ() {
    assert_eq!(
        steady_words("node-2  halted 1m5s ago: 2 pods, 1.5s (default/web-5d8f-x7k2p; node-gate-canary-b4s9z)"),
        "node-2 halted TIME ago: 2 pods, TIME (default/web-; node-gate-canary-)"
    );
}
