//! Reads kubeconfigs and the files that they name.

use crate::decode;
use crate::snapshot::Fault;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// A kubeconfig with a thousand clusters fits.
pub const SIZE_LIMIT: u64 = 16 << 20;

/// A pipe, as in `--kubeconfig <(command)`, can be read only once.
static PIPES: Mutex<BTreeMap<PathBuf, Vec<u8>>> = Mutex::new(BTreeMap::new());

/// The file's text. `what` names it in errors, with its path where that is safe to show.
pub fn read(path: &Path, what: &str) -> Result<String, Fault> {
    let fault = |cause: &str| Fault::new(format!("cannot read {what}: {cause}"));
    match bytes(path) {
        Ok(bytes) => decode::text(bytes).map_err(fault),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(fault("it does not exist")),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            Err(fault("permission denied").next_step("run as root, or give a --kubeconfig that this user can read"))
        }
        Err(error) => Err(fault(&error.to_string())),
    }
}

fn bytes(path: &Path) -> io::Result<Vec<u8>> {
    if path.metadata()?.is_file() {
        return limited(path);
    }
    // A second reader would take half of what the first is waiting for.
    let mut pipes = PIPES.try_lock().map_err(|_| io::Error::other("it is a pipe whose writer has not finished"))?;
    if let Some(bytes) = pipes.get(path) {
        return Ok(bytes.clone());
    }
    let bytes = limited(path)?;
    if !bytes.is_empty() {
        pipes.insert(path.to_owned(), bytes.clone());
    }
    Ok(bytes)
}

fn limited(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(SIZE_LIMIT + 1).read_to_end(&mut bytes)? as u64 > SIZE_LIMIT {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", SIZE_LIMIT >> 20)));
    }
    Ok(bytes)
}
