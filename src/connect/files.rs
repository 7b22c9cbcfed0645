//! Reads kubeconfigs and the files that they name.

use crate::decode;
use crate::fault::Fault;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// A kubeconfig with thousands of clusters fits.
pub const SIZE_LIMIT: u64 = 16 << 20;

/// A pipe, as in `--kubeconfig <(command)`, can be read only once.
static PIPES: Mutex<BTreeMap<PathBuf, String>> = Mutex::new(BTreeMap::new());

/// The file's text. `what` names it in errors, with its path where that is safe to show.
pub fn read(path: &Path, what: &str) -> Result<String, Fault> {
    let fault = |cause: &str| Fault::new(format!("cannot read {what}: {cause}"));
    match text(path) {
        Ok(text) => Ok(text),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(fault("it does not exist")),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            Err(fault("permission denied").next_step("run as root, or give a --kubeconfig that this user can read"))
        }
        Err(error) => Err(fault(&error.to_string())),
    }
}

fn text(path: &Path) -> io::Result<String> {
    let whole = || decode::text(File::open(path)?, SIZE_LIMIT);
    if path.metadata()?.is_file() {
        return whole();
    }
    // A second reader would take half of what the first is waiting for.
    let mut pipes = PIPES
        .try_lock()
        .map_err(|_| io::Error::other("it is a pipe whose writer has not finished"))?;
    if let Some(text) = pipes.get(path) {
        return Ok(text.clone());
    }
    let text = whole()?;
    if !text.is_empty() {
        pipes.insert(path.to_owned(), text.clone());
    }
    Ok(text)
}
