//! Makes ordinary clusters, their updates, and what happens to them meanwhile.

use super::scenario::{Act, Budget, Cluster, EmptyDir, Flaw, Kind, NodeNumber, Update, Volume, Workload};
use super::world::{SECOND, Time};
use fastrand::Rng;

#[derive(Clone, Debug)]
pub struct Rollout {
    pub cluster: Cluster,
    pub update: Update,
    /// Every node asks for its turn at once, as under the reboot timer. Otherwise they go in order.
    pub is_crowd: bool,
    /// Of 100 requests, how many meet trouble.
    pub trouble: u32,
    pub reply_delay: Time,
    /// Whether commands are killed or stopped, and run again.
    pub has_kills: bool,
    pub has_dry_runs: bool,
    /// Each comes so long after the one before it.
    pub acts: Vec<(Time, Act)>,
}

pub trait Draw {
    fn one_in(&mut self, count: u32) -> bool;
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T;
}

impl Draw for Rng {
    fn one_in(&mut self, count: u32) -> bool {
        self.u32(..count) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.usize(..choices.len())].clone()
    }
}

pub fn rollout(seed: u64) -> Rollout {
    let random = &mut Rng::with_seed(seed);
    let cluster = cluster(random);
    Rollout {
        update: update(random),
        is_crowd: cluster.nodes <= 4 && random.one_in(8),
        trouble: random.pick(&[0, 0, 0, 1, 3]),
        has_kills: random.one_in(4),
        has_dry_runs: random.one_in(3),
        acts: (0..random.pick(&[0, 0, 1, 3]))
            .flat_map(|_| acts(random, &cluster))
            .collect(),
        reply_delay: random.pick(&[0, 0, 0, 0, 200]),
        cluster,
    }
}

fn cluster(random: &mut Rng) -> Cluster {
    let nodes = if random.one_in(12) {
        random.usize(6..=12)
    } else {
        random.pick(&[1, 2, 2, 3, 3, 3, 3, 3, 4, 5])
    };
    let mut cluster = Cluster {
        nodes,
        voters: if nodes >= 3 && random.one_in(4) { 3 } else { 0 },
        tainted: if nodes >= 3 && random.one_in(5) {
            vec![1]
        } else {
            vec![]
        },
        old_role: random.one_in(15),
        no_policies: random.one_in(10),
        ..Cluster::default()
    };
    let workers: Vec<NodeNumber> = (1..=nodes).filter(|node| !cluster.tainted.contains(node)).collect();
    for number in 0..random.usize(1..=5) {
        let mut workload = workload(random, &workers);
        workload.name = format!("{}{number}", workload.name);
        cluster.workloads.push(workload);
    }
    let database = cluster
        .workloads
        .iter()
        .find(|it| it.name.starts_with("database"))
        .cloned();
    let mut clients = cluster.workloads.iter_mut().filter(|it| it.name.starts_with("single"));
    if let (Some(database), Some(client), true) = (database, clients.next(), !random.one_in(4)) {
        client.needs = random.bool().then_some(database.name);
        if client.pool.is_empty() {
            (client.namespace, client.placed) = (database.namespace, database.placed);
        }
    }
    if random.one_in(8) {
        let load = |node: &NodeNumber| {
            cluster
                .workloads
                .iter()
                .flat_map(|it| &it.placed)
                .filter(|it| *it == node)
                .count()
        };
        cluster.room = workers.iter().map(load).max().map(|most| most + random.usize(..3));
    }
    for (name, is_canary) in [("agent", false), ("canary", true)] {
        let labels = is_canary.then(|| ("node-gate/canary".into(), "true".into()));
        cluster
            .workloads
            .extend((!random.one_in(if is_canary { 4 } else { 2 })).then(|| Workload {
                name: name.into(),
                namespace: "kube-system".into(),
                kind: Kind::DaemonSet,
                labels: labels.into_iter().collect(),
                ..Workload::default()
            }));
    }
    cluster
}

fn workload(random: &mut Rng, workers: &[NodeNumber]) -> Workload {
    let first = random.usize(..workers.len());
    let evenly = |count: usize| Vec::from_iter(workers.iter().copied().cycle().skip(first).take(count));
    let anywhere = |random: &mut Rng, count: usize| Vec::from_iter((0..count).map(|_| random.pick(workers)));
    let mut it = Workload {
        namespace: random.pick(&["shop", "shop", "tools"]).into(),
        has_probe: !random.one_in(4),
        starts_in: random.pick(&[1, 1, 2, 2, 3, 5, 8, 20]),
        ends_in: random.pick(&[0, 1, 1, 2, 5, 30]),
        min_ready: random.pick(&[0, 0, 0, 0, 0, 15]),
        ..Workload::default()
    };
    let count = random.pick(&[2, 2, 2, 3, 3, 4, 6]);
    (it.name, it.placed) = match random.u8(..20) {
        0..5 => ("single".into(), anywhere(random, 1)),
        5..9 => ("web".into(), anywhere(random, count)),
        9..11 => {
            // A tainted node would be a domain that always has no pod.
            (it.spread, it.pool) = (true, workers.to_vec());
            (
                "spread".into(),
                evenly(count.max(workers.len() * random.usize(1..=2)).min(8)),
            )
        }
        11 => {
            it.anti_affinity = true;
            ("apart".into(), evenly(count.min(workers.len())))
        }
        12..15 => {
            (it.kind, it.volume) = (Kind::StatefulSet, Some(Volume::Local));
            ("database".into(), anywhere(random, 1))
        }
        15..18 => {
            it.kind = random.pick(&[Kind::StatefulSet, Kind::ParallelStatefulSet]);
            it.volume = random.bool().then_some(Volume::Local);
            ("members".into(), evenly(random.pick(&[2, 3, 3, 3, 5])))
        }
        18 => {
            (it.kind, it.works_for) = (Kind::Job, random.pick(&[5, 20, 60]));
            it.lacks_image = random.one_in(3);
            return Workload {
                name: "job".into(),
                placed: anywhere(random, 1),
                ..it
            };
        }
        _ => {
            (it.critical, it.namespace) = (true, "kube-system".into());
            let count = random.usize(1..=2);
            ("dns".into(), anywhere(random, count))
        }
    };
    add_rare_traits(random, &mut it);
    it
}

fn add_rare_traits(random: &mut Rng, workload: &mut Workload) {
    let replicas = workload.placed.len();
    if replicas > 1 && random.one_in(7) {
        workload.broken.push(random.usize(..replicas));
    }
    if replicas > 1 && random.one_in(6) {
        workload.budget = Some(random.pick(&[Budget::MinAvailable(1), Budget::MaxUnavailable(1)]));
    }
    if replicas == 1 && workload.kind == Kind::Deployment {
        workload.budget = random.one_in(12).then_some(Budget::MinAvailable(1));
        workload.recreates = random.one_in(8);
    }
    if random.bool() {
        workload.served = (0..replicas.min(random.pick(&[2, 100, 100]))).collect();
    }
    if random.one_in(8) {
        workload.empty_dirs.push(EmptyDir {
            path: random.pick(&["/tmp", "/var/cache/nginx", "/data"]).into(),
            has_data: random.one_in(3),
        });
    }
    if !workload.spread && !workload.anti_affinity && random.one_in(12) {
        workload.pool.clone_from(&workload.placed);
    }
}

fn update(random: &mut Rng) -> Update {
    let crashes = |only: &[&str], after| Flaw::Crashes {
        only: only.iter().map(|name| name.to_string()).collect(),
        after,
    };
    let flaw = match random.u8(..20) {
        0..11 => None,
        11 => Some(Flaw::NotReady),
        12 => Some(Flaw::LosesGpu),
        13 => Some(random.pick(&[Flaw::StartsNoPods, Flaw::PullsNoImages, Flaw::EndsNoPods])),
        14 => Some(crashes(&["agent"], 0)),
        15..17 => Some(crashes(&["single0", "single1", "single2", "single3", "single4"], 0)),
        _ => Some(crashes(&[], random.pick(&[0, 0, 4, 25]))),
    };
    Update {
        flaw,
        late_by: random.pick(&[0, 0, 0, 5, 22, 40]),
        reboots: random.bool(),
    }
}

fn acts(random: &mut Rng, cluster: &Cluster) -> Vec<(Time, Act)> {
    let (after, node) = (random.u64(..90 * SECOND), random.usize(1..=cluster.nodes));
    let workload = random.pick(&cluster.workloads);
    let name = workload.name.clone();
    match random.u8(..4) {
        0 => vec![
            (after, Act::Cordon(node)),
            (random.u64(..60 * SECOND), Act::Uncordon(node)),
        ],
        _ if workload.kind != Kind::Deployment || !workload.broken.is_empty() => vec![],
        1 => vec![(after, Act::Scale(name, random.usize(..=workload.placed.len() + 2)))],
        _ if workload.anti_affinity => vec![],
        2 if random.one_in(4) => vec![(after, Act::ReleaseBroken(name))],
        _ => vec![(after, Act::Release(name))],
    }
}
