//! Checks the units' file of options against what systemd made of it. systemd drops a line that it does not understand.

use crate::text;
use std::io::Read;

const PATH: &str = "/etc/default/node-gate";

/// The kernel takes no environment of this size.
const SIZE_LIMIT: u64 = 4 << 20;

const VARIABLES: [&str; 6] = [
    "NODE_GATE_ARGS",
    "NODE_GATE_RECORD_ARGS",
    "NODE_GATE_REBOOT_ARGS",
    "NODE_GATE_WAIT_ARGS",
    "NODE_GATE_PARK_COMMAND",
    "NODE_GATE_REMOTE_PARK_COMMAND",
];

/// With `only`, a fault on a line that is not that variable's is printed, and fails nothing.
pub fn check(only: Option<&str>) -> Result<(), String> {
    let mut bytes = Vec::new();
    match std::fs::File::open(PATH).and_then(|file| file.take(SIZE_LIMIT).read_to_end(&mut bytes)) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound && only.is_none() => {
            return Err(format!("cannot read {PATH}: {error}"));
        }
        _ => {}
    }
    // The bytes are not decoded, since systemd does not decode them either.
    let has_arrived = |name: &str| std::env::vars_os().any(|(variable, _)| variable == name);
    for (variable, fault) in faults(&String::from_utf8_lossy(&bytes), has_arrived) {
        if only.is_none_or(|only| variable.contains(only)) {
            return Err(format!("{PATH}: {fault}"));
        }
        super::say(&format!("{PATH}: {fault}"));
    }
    Ok(())
}

/// Each with the text before the `=` of the assignment that it is part of. No fault shows a value, which may be a secret.
fn faults(file: &str, has_arrived: impl Fn(&str) -> bool) -> Vec<(String, String)> {
    let (mut faults, mut variable, mut continues) = (Vec::new(), String::new(), false);
    for (number, line) in (1..).zip(file.split('\n')) {
        let content = line.trim_matches([' ', '\t', '\r']);
        if !continues && (content.is_empty() || content.starts_with(['#', ';'])) {
            continue;
        }
        let name = content.split('=').next().unwrap_or_default().trim_end();
        if !continues && content.contains('=') && !name.starts_with('-') {
            // In UTF-16, every other byte is NUL.
            variable = name.replace('\0', "");
        }
        if !(continues || has_arrived(name)) || line.contains(" #") || line.contains("\t#") {
            let fault = format!(
                "systemd misreads line {number}. Write NAME=value in UTF-8, with no export, +=, byte-order mark or \
                 trailing comment, and end no comment with a backslash"
            );
            faults.push((variable.clone(), fault));
        } else if !continues && name.to_ascii_uppercase().starts_with("NODE_GATE") && !VARIABLES.contains(&name) {
            let (name, known) = (text::quote(name), VARIABLES.join(", "));
            faults.push((
                String::new(),
                format!("no unit reads {name}, on line {number}. They read {known}"),
            ));
        }
        continues = line.ends_with('\\');
    }
    faults
}

#[test]
fn a_fault_belongs_to_the_variable_on_whose_lines_it_is() {
    let file = "# why\nA=1 # why\nNODE_GATE_OPTS=secret\nexport B=2\nC=1 \\\n 2\n --more=3\n";
    let found = faults(file, |name| ["A", "NODE_GATE_OPTS", "C"].contains(&name));
    let owners: Vec<&str> = found.iter().map(|(variable, _)| &**variable).collect();
    assert_eq!(owners, ["A", "", "export B", "C"]);
    assert!(found[1].1.contains("NODE_GATE_OPTS, on line 3") && !found[1].1.contains("secret"));
    assert!(found[3].1.contains("line 7"));
}
