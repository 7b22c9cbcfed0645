//! Stands in for the BOSH director. It runs the real hooks in the director's order, on several VMs.

mod instance;
mod manifest;

pub use instance::Failure;
pub use manifest::Manifest;

use super::advice::can_be_followed;
use crate::support::bosh::{JOB, POST_START_LOG, Stop};
use crate::support::mock::Mock;
use crate::support::*;
use instance::Instance;
use manifest::Group;
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Mutex;

pub type Task = Result<(), Failure>;

pub struct Director<'a> {
    cluster: &'a Cluster,
    /// That of the last deploy in which every instance was updated.
    manifest: Manifest,
    /// By group, and then by index. The first of a group is its bootstrap instance.
    groups: BTreeMap<String, Vec<Instance<'a>>>,
    /// What became of instances in the last deploy, such as `agent/0 stopped`.
    events: Mutex<Vec<String>>,
}

impl<'a> Director<'a> {
    /// Makes the first deploy.
    pub fn new(cluster: &'a Cluster, manifest: &Manifest) -> Self {
        let mut director = Self {
            cluster,
            manifest: manifest.clone(),
            groups: BTreeMap::from(["server", "agent"].map(|name| (name.to_owned(), Vec::new()))),
            events: Mutex::default(),
        };
        director.deploy(manifest).passes();
        director
    }

    pub fn deploy(&mut self, manifest: &Manifest) -> Task {
        self.events.get_mut().unwrap().clear();
        // Neighbours that are not serial update side by side.
        for batch in manifest.groups().chunk_by(|a, b| !a.is_serial && !b.is_serial) {
            let work = self
                .groups
                .iter_mut()
                .filter_map(|(name, instances)| Some((batch.iter().find(|group| group.name == *name)?, instances)));
            in_pool(batch.len(), work, |(group, instances)| {
                delete_unneeded(group, instances, &self.events)?;
                let missing = instances.len()..group.instances;
                instances.extend(missing.map(|index| Instance::create(self.cluster, &group.name, index)));
                update(group, instances, &self.events)
            })?;
        }
        self.manifest = manifest.clone();
        if !self.events().is_empty() {
            self.post_deploy(|instance| !instance.is_stopped && !instance.is_ignored)?;
        }
        Ok(())
    }

    /// Runs a task that this instance's pre-stop must refuse, and returns that hook's log. Meanwhile its timeout is short.
    #[track_caller]
    pub fn refusal_of(&mut self, name: &str, task: impl FnOnce(&mut Self) -> Task) -> Run {
        let path = self.instance(name).file(&format!("{JOB}/config/settings.sh"));
        let settings = read(&path);
        write(&path, format!("{settings}pre_stop_flags+=(--timeout=6)\n"));
        let log = task(self).fails_at(&format!("{name} pre-stop"));
        write(&path, settings);
        log
    }

    pub fn events(&self) -> Vec<String> {
        self.events.lock().unwrap().clone()
    }

    fn post_deploy(&self, is_included: impl Fn(&&Instance) -> bool) -> Task {
        let instances = self.groups.values().flatten().filter(is_included);
        in_pool(32, instances, |instance| instance.run_hook("post-deploy"))
    }

    fn instance(&mut self, name: &str) -> &mut Instance<'a> {
        let mut instances = self.groups.values_mut().flatten();
        instances.find(|instance| instance.name() == name).unwrap()
    }

    /// `bosh ignore` or `bosh unignore`.
    pub fn set_ignored(&mut self, name: &str, is_ignored: bool) {
        self.instance(name).is_ignored = is_ignored;
    }

    /// `bosh restart`, which is a deploy of the stored manifest.
    pub fn restart(&mut self, name: &str) -> Task {
        self.instance(name).is_dirty = true;
        self.deploy(&self.manifest.clone())
    }

    /// `bosh restart --no-converge`.
    pub fn restart_alone(&mut self, name: &str) -> Task {
        let instance = self.instance(name);
        instance.stop(Stop::Update)?;
        instance.start(&instance.jobs.clone())?;
        instance.post_start()
    }

    /// `bosh stop`, where no other instance differs from the stored manifest.
    pub fn stop(&mut self, name: &str) -> Task {
        let instance = self.instance(name);
        instance.stop(Stop::Update)?;
        instance.fall_silent();
        self.post_deploy(|instance| !instance.is_stopped && !instance.is_ignored)
    }

    /// `bosh stop --skip-drain`, of the whole deployment.
    pub fn stop_all_with_no_drain(&mut self) {
        for instance in self.groups.values_mut().flatten() {
            instance.stop_with_no_drain().passes();
            instance.fall_silent();
        }
    }

    /// `bosh start` after that. Until most servers run, k3s answers every request with 503.
    pub fn start_all(&mut self) -> Task {
        let no_quorum = Mock::always(503, "starting");
        let servers = self.groups["server"].len();
        for group in self.manifest.groups() {
            for index in 0..group.instances {
                let name = format!("{}/{index}", group.name);
                self.instance(&name).start(&group.jobs)?;
                let running = self.groups["server"].iter().filter(|server| !server.is_stopped).count();
                for instance in self.groups.values().flatten().filter(|instance| !instance.is_stopped) {
                    match running > servers / 2 {
                        true => instance.connect(),
                        false => instance.connect_to(&no_quorum.url),
                    }
                }
                self.instance(&name).post_start()?;
            }
        }
        self.post_deploy(|_| true)
    }

    /// BOSH lets the hook end, and acts on the cancel before the drain.
    pub fn cancel_in_pre_stop(&mut self, name: &str) {
        let instance = self.instance(name);
        instance.is_dirty = true;
        instance.pre_stop(Stop::Update).passes();
    }

    /// `bosh run-errand node-gate --instance`.
    pub fn run_errand(&mut self, name: &str) -> Run {
        self.instance(name).command(&format!("{JOB}/bin/run")).run()
    }

    pub fn post_start_log(&mut self, name: &str) -> String {
        read(self.instance(name).file(POST_START_LOG))
    }

    /// The cloud loses the VM, and no hook runs.
    pub fn lose(&mut self, name: &str) {
        self.instance(name).fall_silent();
    }

    /// The same, after the stop of an update.
    pub fn lose_in_mid_update(&mut self, name: &str) {
        self.instance(name).stop(Stop::Recreate).passes();
        self.lose(name);
    }

    /// A new VM with the jobs of this manifest, and no pre-stop.
    fn replace_vm(&mut self, name: &str, manifest: &Manifest) -> Task {
        let instance = self.instance(name);
        let mut groups = manifest.groups().into_iter();
        instance.new_vm();
        instance.start(&groups.find(|group| group.name == instance.group).unwrap().jobs)
    }

    /// What the resurrector does for a lost VM, whose instance last had the jobs of this manifest.
    pub fn resurrect(&mut self, name: &str, manifest: &Manifest) -> Task {
        self.replace_vm(name, manifest)?;
        self.instance(name).post_start()?;
        self.post_deploy(|_| true)
    }

    /// What `bosh cck --auto` does for the same.
    pub fn cloud_check(&mut self, name: &str, manifest: &Manifest) -> Task {
        self.replace_vm(name, manifest)?;
        self.post_deploy(|_| true)
    }

    /// Runs a `bosh ssh` line as an operator's shell would, and returns its run on each VM that it reaches.
    pub fn paste(&self, line: &str) -> Vec<Run> {
        self.paste_with(line, |instance| instance.command("bash").arg("-c"))
    }

    /// The same with a terminal, which `bosh ssh` always has. Both streams then come as standard output.
    pub fn paste_into_terminal(&self, line: &str) -> Vec<Run> {
        self.paste_with(line, |instance| {
            let script = instance.command("script").env("TERM", "xterm");
            script.args("--quiet --return /dev/null --command")
        })
    }

    fn paste_with(&self, line: &str, shell_on: impl Fn(&Instance) -> Gate) -> Vec<Run> {
        let words = shell("/", &format!(r#"bosh() {{ printf '%s\n' "$@"; }}; {line}"#));
        let (target, command) = match words.lines().collect::<Vec<_>>()[..] {
            ["-d", "k3s", "ssh", "-c", command] => (None, command),
            ["-d", "k3s", "ssh", target, "-c", command] => (Some(target), command),
            _ => panic!("the bosh CLI would not take {line}"),
        };
        let is_aimed_at =
            |instance: &&Instance| target.is_none_or(|target| target == instance.group || target == instance.name());
        let script = format!(r#"sudo() {{ "$@"; }}; {command}"#);
        let instances = self.groups.values().flatten().filter(is_aimed_at);
        let running = Vec::from_iter(instances.map(|instance| shell_on(instance).arg(&script).start()));
        assert!(!running.is_empty(), "no instance matches {line}");
        running.into_iter().map(|running| running.finish()).collect()
    }

    /// Runs one of the job's scripts, with its arguments.
    pub fn run_on(&self, name: &str, script: &str) -> Run {
        let line = format!("bosh -d k3s ssh {name} -c 'sudo /var/vcap/jobs/node-gate/bin/{script}'");
        self.paste(&line).remove(0)
    }

    /// The Nodes that have a cordon, or an annotation besides the last pass, which is meant to stay.
    pub fn marked_nodes(&self) -> Vec<String> {
        let list = self.cluster.call("GET", "/api/v1/nodes", &Value::Null);
        let marked = list["items"].as_array().unwrap().iter().filter(|node| {
            let annotations = node["metadata"]["annotations"].as_object();
            annotations.is_some_and(|all| all.keys().any(|key| key != "node-gate/passed"))
                || node["spec"]["unschedulable"] == true
        });
        marked
            .map(|node| node["metadata"]["name"].as_str().unwrap().to_owned())
            .collect()
    }
}

fn delete_unneeded(group: &Group, instances: &mut Vec<Instance>, events: &Mutex<Vec<String>>) -> Task {
    let is_unneeded = |instance: &Instance| instance.index >= group.instances;
    let unneeded = instances.iter_mut().filter(|instance| is_unneeded(instance));
    let deletions = in_pool(group.max_in_flight, unneeded, |instance| {
        instance.stop(Stop::ScaleDown)?;
        instance.fall_silent();
        events.lock().unwrap().push(format!("{} deleted", instance.name()));
        Ok(())
    });
    instances.retain(|instance| !(is_unneeded(instance) && instance.is_stopped));
    deletions
}

fn update(group: &Group, instances: &mut [Instance], events: &Mutex<Vec<String>>) -> Task {
    let mut changed = instances
        .iter_mut()
        .filter(|instance| !instance.is_ignored && (instance.is_dirty || instance.jobs != group.jobs));
    let update_one = |instance: &mut Instance| {
        instance.is_dirty = true;
        instance.stop(Stop::Update)?;
        events.lock().unwrap().push(format!("{} stopped", instance.name()));
        instance.start(&group.jobs)?;
        instance.post_start()?;
        events.lock().unwrap().push(format!("{} updated", instance.name()));
        instance.is_dirty = false;
        Ok(())
    };
    let canary = changed.next();
    canary.map_or(Ok(()), update_one)?;
    in_pool(group.max_in_flight, changed, update_one)
}

/// After a failure, work that has begun ends, and no more begins.
fn in_pool<T: Send>(threads: usize, items: impl Iterator<Item = T>, work: impl Fn(T) -> Task + Sync) -> Task {
    let queue = Mutex::new(Vec::from_iter(items).into_iter());
    let failure = Mutex::new(None);
    let next = || {
        queue
            .lock()
            .unwrap()
            .next()
            .filter(|_| failure.lock().unwrap().is_none())
    };
    each_at_once(0..threads, |_| {
        while let Some(item) = next() {
            if let Err(failed) = work(item) {
                failure.lock().unwrap().get_or_insert(failed);
            }
        }
    });
    failure.into_inner().unwrap().map_or(Ok(()), Err)
}

pub trait Outcome {
    fn passes(self);

    /// Returns the log of the hook that failed, whose advice has to be usable. `place` is its instance and name, or the end of those.
    fn fails_at(self, place: &str) -> Run;
}

impl Outcome for Task {
    #[track_caller]
    fn passes(self) {
        if let Err(Failure { place, log }) = self {
            log.assert(|_| false, &format!("{place} to pass"));
        }
    }

    #[track_caller]
    fn fails_at(self, wanted: &str) -> Run {
        let Err(Failure { place, log }) = self else {
            panic!("it passed, and should have failed at {wanted}")
        };
        can_be_followed(log, place.ends_with("pre-stop")).assert(
            |_| place.ends_with(wanted),
            &format!("a failure at {wanted}, not at {place}"),
        )
    }
}
