//! Lets the recheck tell the update that was judged from a later one. Each `pre-stop` puts a new run into the record.

use crate::host;
use crate::state::Record;
use std::path::PathBuf;
use std::{env, fs};

fn note_file() -> PathBuf {
    let folder = env::var_os("RUNTIME_DIRECTORY").map_or("/run/node-gate".into(), PathBuf::from);
    folder.join("update")
}

/// Empty if there is no copy of a record, as after a `reset`.
fn runs() -> String {
    let records = host::all_copies().filter_map(|copy| Record::parse(&copy.record).ok());
    records.map(|record| record.run + "\n").collect()
}

/// Without a note there is no recheck, which is the safe side.
pub fn note() {
    let _ = fs::write(note_file(), runs());
}

pub fn is_unchanged() -> bool {
    let (Ok(noted), runs) = (fs::read_to_string(note_file()), runs()) else {
        return false;
    };
    if runs != noted && !runs.is_empty() {
        super::say("not judging this node again: another update has begun. To end it: systemctl restart node-gate");
    }
    runs == noted
}
