//! Looks whether a pod's `emptyDir` holds data. It follows no link, and opens no file.

use crate::blocking;
use std::fs;
use std::path::{Path, PathBuf};

const KUBELET_FOLDER: &str = "/var/lib/kubelet";

/// A folder with more entries than this is taken to hold data.
const MOST_ENTRIES: usize = 1000;

/// Of these volumes, each a pod's uid and a volume's name, those that are seen to hold no data.
pub async fn empty_dirs_without_data(mut volumes: Vec<(String, String)>) -> Vec<(String, String)> {
    let look = move || {
        let mounts = fs::read_to_string("/proc/self/mountinfo").unwrap_or_default();
        let is_plain = |name: &str| !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
        volumes.retain(|(uid, name)| {
            let folder = volumes_folder(&mounts, uid).join("kubernetes.io~empty-dir").join(name);
            is_plain(uid) && is_plain(name) && holds_no_data(folder)
        });
        volumes
    };
    blocking::run("the look into emptyDir volumes", look)
        .await
        .unwrap_or_default()
}

/// A kubelet can have another `--root-dir`. Nearly every pod has a token or a Secret mounted below it, which shows where.
fn volumes_folder(mounts: &str, uid: &str) -> PathBuf {
    let own = format!("/pods/{uid}/volumes/");
    let mut mount_points = mounts.lines().filter_map(|line| line.split(' ').nth(4));
    let root = mount_points.find_map(|path| Some(path.split_once(&own)?.0));
    Path::new(root.unwrap_or(KUBELET_FOLDER)).join(&own[1..])
}

/// Folders, sockets, pipes and empty files are no data.
fn holds_no_data(root: PathBuf) -> bool {
    let (mut left, mut count) = (vec![root], 0);
    while let Some(path) = left.pop() {
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() => {
                let Ok(entries) = path.read_dir() else { return false };
                for entry in entries {
                    count += 1;
                    match entry {
                        Ok(entry) if count <= MOST_ENTRIES => left.push(entry.path()),
                        _ => return false,
                    }
                }
            }
            Ok(found) if found.len() == 0 && !found.is_symlink() => {}
            _ => return false,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_that_is_seen_whole_holds_no_data() {
        type Fill = fn(&Path) -> std::io::Result<()>;
        let cases: [(Fill, bool); 6] = [
            (|dir| fs::write(dir.join("a/lock"), ""), true),
            (
                |dir| std::os::unix::net::UnixListener::bind(dir.join("socket")).map(drop),
                true,
            ),
            (|dir| fs::write(dir.join("a/db"), "1"), false),
            (|dir| std::os::unix::fs::symlink("a", dir.join("link")), false),
            (
                |dir| (0..MOST_ENTRIES).try_for_each(|it| fs::create_dir(dir.join(it.to_string()))),
                false,
            ),
            (|dir| fs::remove_dir_all(dir), false),
        ];
        for (index, (fill, is_empty)) in cases.into_iter().enumerate() {
            let folder = tempfile::tempdir().unwrap();
            fs::create_dir(folder.path().join("a")).unwrap();
            fill(folder.path()).unwrap();
            assert_eq!(holds_no_data(folder.path().into()), is_empty, "case {index}");
        }
    }

    #[test]
    fn the_kubelets_folder_is_found_by_the_pods_other_mounts() {
        let mounts =
            "1 2 0:5 / /var/lib/k0s/kubelet/pods/u-1/volumes/kubernetes.io~projected/token rw - tmpfs tmpfs rw";
        assert_eq!(
            volumes_folder(mounts, "u-1"),
            Path::new("/var/lib/k0s/kubelet/pods/u-1/volumes")
        );
        assert_eq!(
            volumes_folder(mounts, "u-2"),
            Path::new("/var/lib/kubelet/pods/u-2/volumes")
        );
    }
}
