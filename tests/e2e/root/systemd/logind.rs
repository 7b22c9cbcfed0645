//! Stands in for logind and the reboot, which the sandbox cannot have. The part `vm` runs the real ones.

use crate::support::*;
use std::path::Path;

const FOLDER: &str = "/usr/local/lib/rig/logind";

/// Every other order goes to the rig's systemd, which is a user manager.
const SYSTEMCTL: &str = r#"#!/bin/sh
[ "$1" = reboot ] || exec /usr/bin/systemctl --user "$@"
exec sh FOLDER/reboot
"#;

const BUSCTL: &str = r#"#!/bin/sh
cd FOLDER
shift 4
for property; do
  case $property in
    BlockInhibited) echo "s \"$(head -n 1 locks)\""; sed -i '1{$!d}' locks ;;
    PreparingForShutdown) if [ -e preparing ]; then echo b true; else echo b false; fi ;;
    *) exit 1 ;;
  esac
done
"#;

pub fn install_stand_in() {
    for (name, script) in [("systemctl", SYSTEMCTL), ("busctl", BUSCTL)] {
        write(format!("/usr/local/bin/{name}"), script.replace("FOLDER", FOLDER));
        shell("/usr/local/bin", &format!("chmod +x {name}"));
    }
    answer_locks(&[""]);
    at_a_reboot(&format!("touch {FOLDER}/ordered"));
}

/// What is locked at each question. The last answer stays.
pub fn answer_locks(answers: &[&str]) {
    write(format!("{FOLDER}/locks"), answers.join("\n") + "\n");
}

pub fn refuse_reboots() {
    at_a_reboot("exit 1");
}

/// Somebody else orders one just before the unit does.
pub fn refuse_as_already_ordered() {
    at_a_reboot(&format!("touch {FOLDER}/preparing; exit 1"));
}

pub fn is_reboot_ordered() -> bool {
    Path::new(FOLDER).join("ordered").exists()
}

fn at_a_reboot(script: &str) {
    write(format!("{FOLDER}/reboot"), script);
}
