//! The model's state, and how its time passes.

use super::objects::timestamp;
use super::promises::Ledger;
use super::scenario::{self, Act, Cluster, Flaw, Kind, NodeNumber, node_name};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use tokio::time::Instant;

/// Milliseconds since the model's cluster was made.
pub type Time = u64;

pub const SECOND: Time = 1000;

/// A run begins with a cluster that is this old.
pub const START: Time = 86_400 * SECOND;

pub fn wall_time(time: Time) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_800_000_000) + Duration::from_millis(time)
}

thread_local! {
    static WORLD: RefCell<Option<World>> = const { RefCell::new(None) };
}

/// Brings this thread's model up to tokio's clock, and works on it.
pub fn with_world<T>(work: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(|world| {
        let world = world.as_mut().unwrap();
        world.advance_to(START + world.began.elapsed().as_millis() as Time);
        work(world)
    })
}

/// Runs `story` in a new model, on a paused clock. Returns the model as it ends.
pub fn play(cluster: &Cluster, seed: u64, story: impl Future<Output = ()>) -> World {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    fastrand::seed(seed);
    tokio::task::LocalSet::new().block_on(&runtime, async {
        WORLD.set(Some(World::new(cluster, seed)));
        story.await;
    });
    WORLD.take().unwrap()
}

pub struct World {
    began: Instant,
    pub now: Time,
    /// When something will next happen by itself.
    next_event: Time,
    pub random: fastrand::Rng,
    /// How long the controllers and the scheduler take to react.
    pub lag: Time,
    pub cluster: Cluster,
    pub nodes: Vec<Node>,
    pub workloads: Vec<Workload>,
    pub pods: Vec<Pod>,
    pub pods_made: u32,
    /// Of 100 requests, how many meet trouble on their way.
    pub trouble: u32,
    /// How long every reply takes on top of the usual, and of how many requests one gets a 429.
    pub reply_delay: Time,
    pub busy_one_in: Option<u32>,
    /// The size of all replies so far.
    pub bytes_sent: usize,
    /// Requests to refuse: a part of the method and path, the status, and how many more times.
    pub refusals: Vec<(String, u16, usize)>,
    /// A list of Nodes and its time, as a cache in between would keep it for a second.
    pub cached_nodes: Option<(Time, String)>,
    pub ledger: Ledger,
    pub history: Vec<(Time, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cordon {
    ByGate,
    ByAdmin,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub number: NodeNumber,
    pub version: u64,
    pub annotations: BTreeMap<String, String>,
    pub cordon: Option<Cordon>,
    pub boots: u32,
    pub booted: Time,
    pub kubelet_started: Time,
    pub kubelet_stopped: Option<Time>,
    /// As the Node's status has it.
    pub ready: &'static str,
    pub ready_since: Time,
    pub has_gpu: bool,
    pub conditions: Vec<String>,
    /// With the time from which it shows.
    pub flaw: Option<(Flaw, Time)>,
    /// The gate's copy of the record, on its disk.
    pub copy: Option<(String, String)>,
    pub json: Option<String>,
}

impl Node {
    pub fn flaw_at(&self, now: Time) -> Option<&Flaw> {
        self.flaw
            .as_ref()
            .filter(|(_, from)| *from <= now)
            .map(|(flaw, _)| flaw)
    }

    pub fn touch(&mut self) {
        (self.version, self.json) = (self.version + 1, None);
    }
}

#[derive(Clone, Debug)]
pub struct Workload {
    pub spec: scenario::Workload,
    pub replicas: usize,
    pub revision: u32,
    pub broken_revision: Option<u32>,
    /// Nodes on which its pods crash, through no update's fault.
    pub crashes_on: Vec<NodeNumber>,
    /// Since when its controller has had something to do.
    pub unsettled_since: Option<Time>,
    /// When it was last scaled or released.
    pub changed: Time,
    pub fewest_ready: usize,
    pub is_deleted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    Creating,
    LacksImage,
    Running,
    BackingOff,
    Completed,
}

#[derive(Clone, Debug)]
pub struct Pod {
    pub id: u32,
    pub workload: usize,
    /// A StatefulSet's ordinal. Any other pod takes over the number of the one that it replaces.
    pub replica: usize,
    pub revision: u32,
    pub created: Time,
    pub node: Option<NodeNumber>,
    pub is_refused: bool,
    pub nominated: Option<NodeNumber>,
    /// When the scheduler or the kubelet will next try to move it on.
    pub next_try: Time,
    pub container: Container,
    pub container_since: Time,
    pub restarts: u32,
    /// When its container's run before this one began and ended.
    pub last_run: Option<(Time, Time)>,
    pub is_ready: bool,
    pub ready_changed: Time,
    pub was_ever_ready: bool,
    /// Its node's flaw has made it crash, or kept it from starting.
    pub is_hit_by_flaw: bool,
    pub deleted: Option<Time>,
    /// It lacks its ReplicaSet's label, and its ReplicaSet has seen that.
    pub is_surged: bool,
    pub is_released: bool,
    pub relabelled: Option<Time>,
    pub version: u64,
    pub json: Option<String>,
}

impl Pod {
    pub fn is_live(&self) -> bool {
        self.deleted.is_none() && self.container != Container::Completed
    }

    pub fn serves(&self) -> bool {
        self.is_live() && self.is_ready
    }
}

impl World {
    fn new(cluster: &Cluster, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let node = |number| Node {
            number,
            ready: "True",
            has_gpu: true,
            // So that their Leases are not renewed in step.
            kubelet_started: number as Time * 700,
            ..Node::default()
        };
        let mut world = Self {
            began: Instant::now(),
            now: START,
            next_event: START,
            lag: if seed == 0 {
                50
            } else {
                [20, 100, 800][random.usize(..3)]
            },
            random,
            cluster: cluster.clone(),
            nodes: (1..=cluster.nodes).map(node).collect(),
            workloads: Vec::new(),
            pods: Vec::new(),
            pods_made: 0,
            trouble: 0,
            reply_delay: 0,
            busy_one_in: None,
            bytes_sent: 0,
            refusals: Vec::new(),
            cached_nodes: None,
            ledger: Ledger::new(cluster.nodes),
            history: Vec::new(),
        };
        // Long enough ago for all pods to have started, and the broken ones to have crashed.
        world.now -= 900 * SECOND;
        world.next_event = world.now;
        cluster.workloads.iter().for_each(|spec| world.add_workload(spec));
        world.advance_to(START);
        world.history.clear();
        for index in 0..world.workloads.len() {
            world.workloads[index].fewest_ready = world.serving(index);
        }
        world
    }

    fn advance_to(&mut self, time: Time) {
        while self.next_event <= time {
            self.now = self.now.max(self.next_event);
            self.next_event = Time::MAX;
            self.run_kubelets();
            self.run_controllers();
            self.run_scheduler();
            for index in 0..self.workloads.len() {
                self.workloads[index].fewest_ready = self.workloads[index].fewest_ready.min(self.serving(index));
            }
        }
        self.now = time;
    }

    /// Whether this time has come. If not, the model wakes then.
    pub fn is_due(&mut self, time: Time) -> bool {
        if time > self.now {
            self.next_event = self.next_event.min(time);
        }
        time <= self.now
    }

    /// Something has changed, so all parts of the model look again.
    pub fn stir(&mut self) {
        self.next_event = self.now;
    }

    pub fn log(&mut self, event: String) {
        self.history.push((self.now, event));
    }

    pub fn story(&self) -> String {
        let line = |(time, event): &(Time, String)| format!("{:8.2} {event}\n", (time - START) as f64 / 1000.0);
        self.history.iter().map(line).collect()
    }

    pub fn node(&self, number: NodeNumber) -> &Node {
        &self.nodes[number - 1]
    }

    pub fn node_mut(&mut self, number: NodeNumber) -> &mut Node {
        &mut self.nodes[number - 1]
    }

    pub fn spec(&self, pod: &Pod) -> &scenario::Workload {
        &self.workloads[pod.workload].spec
    }

    pub fn workload_named(&self, name: &str) -> Option<usize> {
        self.workloads.iter().position(|workload| workload.spec.name == name)
    }

    pub fn pods_of(&self, workload: usize) -> impl Iterator<Item = &Pod> + Clone {
        self.pods.iter().filter(move |pod| pod.workload == workload)
    }

    pub fn serving(&self, workload: usize) -> usize {
        self.pods_of(workload).filter(|pod| pod.serves()).count()
    }

    pub fn pod_name(&self, pod: &Pod) -> String {
        match self.spec(pod) {
            spec if spec.kind.is_stateful_set() => format!("{}-{}", spec.name, pod.replica),
            spec => format!("{}-p{}", spec.name, pod.id),
        }
    }

    /// Logs a change to the pod at this index.
    pub fn note_pod(&mut self, index: usize, what: &str) {
        self.pods[index].json = None;
        self.pods[index].version += 1;
        let pod = &self.pods[index];
        let place = pod.node.map(node_name).unwrap_or_default();
        self.log(format!("  pod {} {place}: {what}", self.pod_name(pod)));
        self.stir();
    }

    fn add_workload(&mut self, spec: &scenario::Workload) {
        self.workloads.push(Workload {
            spec: spec.clone(),
            replicas: spec.placed.len(),
            revision: 1,
            broken_revision: None,
            crashes_on: Vec::new(),
            unsettled_since: None,
            changed: 0,
            fewest_ready: 0,
            is_deleted: false,
        });
        for (replica, node) in spec.placed.iter().enumerate() {
            self.make_pod(self.workloads.len() - 1, replica, Some(*node));
        }
    }

    pub fn make_pod(&mut self, workload: usize, replica: usize, node: Option<NodeNumber>) {
        self.pods_made += 1;
        self.pods.push(Pod {
            id: self.pods_made,
            workload,
            replica,
            revision: self.workloads[workload].revision,
            created: self.now,
            node,
            is_refused: false,
            nominated: None,
            next_try: self.now + self.lag,
            container: Container::Creating,
            container_since: self.now,
            restarts: 0,
            last_run: None,
            is_ready: false,
            ready_changed: self.now,
            was_ever_ready: false,
            is_hit_by_flaw: false,
            deleted: None,
            is_surged: false,
            is_released: false,
            relabelled: None,
            version: 0,
            json: None,
        });
        self.note_pod(self.pods.len() - 1, "made");
    }

    pub fn delete_pod(&mut self, index: usize, why: &str) {
        if self.pods[index].deleted.is_none() {
            self.pods[index].deleted = Some(self.now);
            self.note_pod(index, why);
        }
    }

    pub fn apply(&mut self, act: &Act) {
        self.log(format!("{act:?}"));
        let (now, named) = (self.now, |world: &Self, name: &str| world.workload_named(name).unwrap());
        match act {
            Act::Cordon(node) => _ = self.node_mut(*node).cordon.get_or_insert(Cordon::ByAdmin),
            Act::Uncordon(node) => self.node_mut(*node).cordon = None,
            Act::AskForTurn(node) => {
                let record = serde_json::json!({"version": 2, "run": "asker", "owner": null, "turn": timestamp(now),
                    "turnIsConfirmed": false, "cordonIsOurs": false, "cordonIsLifted": false, "evictedDns": false,
                    "haltedByDrain": false, "baseline": null});
                self.node_mut(*node)
                    .annotations
                    .insert("node-gate/record".into(), record.to_string());
            }
            Act::Break(node, flaw) => self.node_mut(*node).flaw = Some((flaw.clone(), now)),
            Act::Mend(node) => {
                self.node_mut(*node).flaw = None;
                self.ledger.failure_seen.take_if(|(_, bad)| bad == node);
                self.pods
                    .iter_mut()
                    .for_each(|pod| pod.is_hit_by_flaw &= pod.node != Some(*node));
            }
            Act::StopKubelet(node) => _ = self.node_mut(*node).kubelet_stopped.get_or_insert(now),
            Act::StartKubelet(node) => self.start_kubelet(*node),
            Act::Reboot(node) => self.reboot(*node),
            Act::SetCondition(node, kind) => self.node_mut(*node).conditions.push(kind.clone()),
            Act::Add(spec) => self.add_workload(spec),
            Act::Scale(name, replicas) => {
                let index = named(self, name);
                (self.workloads[index].replicas, self.workloads[index].changed) = (*replicas, now);
            }
            Act::Delete(name) => {
                let index = named(self, name);
                let workload = &mut self.workloads[index];
                (workload.replicas, workload.is_deleted, workload.changed) = (0, true, now);
            }
            Act::Release(name) | Act::ReleaseBroken(name) => {
                let index = named(self, name);
                let workload = &mut self.workloads[index];
                (workload.revision, workload.changed) = (workload.revision + 1, now);
                if matches!(act, Act::ReleaseBroken(_)) {
                    workload.broken_revision = Some(workload.revision);
                }
            }
            Act::RemoveImage(name) => {
                let index = named(self, name);
                self.workloads[index].spec.lacks_image = true;
            }
            Act::Crash(name, node) => {
                let index = named(self, name);
                self.workloads[index].crashes_on.push(*node);
            }
            Act::DeletePods(name, node) => {
                for index in 0..self.pods.len() {
                    if self.pods[index].workload == named(self, name) && self.pods[index].node == Some(*node) {
                        self.delete_pod(index, "deleted by an admin");
                    }
                }
            }
            Act::Refuse { request, status, times } => self.refusals.push((request.clone(), *status, *times)),
        }
        if let Act::Cordon(node) | Act::Uncordon(node) | Act::AskForTurn(node) | Act::SetCondition(node, _) = act {
            self.node_mut(*node).touch();
        }
        self.stir();
    }

    /// Whether a drain has to take this pod off its node.
    pub fn has_to_leave(&self, pod: &Pod) -> bool {
        let spec = self.spec(pod);
        let is_the_nodes_own = spec.kind == Kind::DaemonSet
            || spec.guards_nodes
            || spec.labels.contains_key("upgrade.cattle.io/controller")
            || spec
                .annotations
                .contains_key("cluster-autoscaler.kubernetes.io/daemonset-pod");
        let is_stuck = pod.deleted.is_some() && self.ends_no_pods(pod);
        !is_the_nodes_own && pod.container != Container::Completed && !is_stuck
    }

    pub fn ends_no_pods(&self, pod: &Pod) -> bool {
        let flaw = pod.node.and_then(|node| self.node(node).flaw.as_ref());
        matches!(flaw, Some((Flaw::EndsNoPods, from)) if *from <= self.now)
    }
}
