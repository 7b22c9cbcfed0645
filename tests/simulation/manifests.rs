//! The API objects of a scenario. The simulated server and the real one get the same.

use super::scenario::{Budget, Cluster, Kind, NodeNumber, Volume, Workload, node_name};
use serde_json::{Value, json};

pub const HOST_NAME: &str = "kubernetes.io/hostname";
pub const GPU: &str = "a.test/gpu";
pub const ROLE_TAINT: &str = "node-role.kubernetes.io/control-plane";

pub fn node_labels(cluster: &Cluster, node: NodeNumber) -> Value {
    let mut labels = json!({HOST_NAME: node_name(node)});
    if node <= cluster.voters {
        labels["node-role.kubernetes.io/etcd"] = "true".into();
    }
    for workload in cluster.workloads.iter().filter(|it| it.pool.contains(&node)) {
        labels[format!("pool/{}", workload.name)] = "true".into();
    }
    labels
}

pub fn grace_period(workload: &Workload) -> u64 {
    workload.ends_in.max(30)
}

/// The claim that this replica mounts.
pub fn claim_name(workload: &Workload, replica: usize) -> Option<String> {
    match workload.volume? {
        Volume::Local if workload.kind.is_stateful_set() => Some(format!("data-{}-{replica}", workload.name)),
        Volume::Local | Volume::Shared => Some(format!("data-{}", workload.name)),
        Volume::Ephemeral => None,
    }
}

pub fn pod_template(workload: &Workload, replica: usize) -> Value {
    let own_pods = json!({"matchLabels": {"app": workload.name}});
    let mut container = json!({"name": "main", "image": format!("images.test/{}:1", workload.name)});
    let (mut volumes, mut mounts) = (Vec::new(), Vec::new());
    for (index, dir) in workload.empty_dirs.iter().enumerate() {
        volumes.push(json!({"name": format!("dir-{index}"), "emptyDir": {}}));
        mounts.push(json!({"name": format!("dir-{index}"), "mountPath": dir.path}));
    }
    if let Some(claim) = claim_name(workload, replica) {
        volumes.push(json!({"name": "data", "persistentVolumeClaim": {"claimName": claim}}));
    } else if workload.volume == Some(Volume::Ephemeral) {
        volumes.push(json!({"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}}));
    }
    if workload.has_probe {
        container["readinessProbe"] = json!({"tcpSocket": {"port": 80}});
    }
    if !mounts.is_empty() {
        container["volumeMounts"] = mounts.into();
    }
    let mut spec = json!({"containers": [container], "terminationGracePeriodSeconds": grace_period(workload)});
    if !volumes.is_empty() {
        spec["volumes"] = volumes.into();
    }
    match workload.kind {
        Kind::Job => spec["restartPolicy"] = "OnFailure".into(),
        Kind::ShareManager => spec["restartPolicy"] = "Never".into(),
        Kind::DaemonSet => spec["tolerations"] = json!([{"operator": "Exists"}]),
        _ => {}
    }
    if workload.critical {
        spec["priorityClassName"] = "system-cluster-critical".into();
    }
    if !workload.pool.is_empty() {
        spec["nodeSelector"] = json!({format!("pool/{}", workload.name): "true"});
    }
    if workload.anti_affinity {
        let term = json!({"topologyKey": HOST_NAME, "labelSelector": own_pods});
        spec["affinity"] = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    }
    if workload.spread {
        spec["topologySpreadConstraints"] = json!([{"maxSkew": 1, "topologyKey": HOST_NAME,
            "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own_pods}]);
    }
    let mut labels = json!(workload.labels);
    labels["app"] = json!(workload.name);
    if workload.served.contains(&replica) {
        labels["service"] = json!(workload.name);
    }
    json!({"metadata": {"labels": labels, "annotations": workload.annotations}, "spec": spec})
}

/// A Deployment, a StatefulSet or a DaemonSet.
pub fn controller(workload: &Workload, replicas: usize) -> Value {
    let mut spec = json!({"replicas": replicas, "minReadySeconds": workload.min_ready,
        "selector": {"matchLabels": {"app": workload.name}}, "template": pod_template(workload, 0)});
    let kind = match workload.kind {
        Kind::StatefulSet | Kind::ParallelStatefulSet => "StatefulSet",
        Kind::DaemonSet => "DaemonSet",
        _ => "Deployment",
    };
    match workload.kind {
        Kind::StatefulSet => spec["podManagementPolicy"] = "OrderedReady".into(),
        Kind::ParallelStatefulSet => spec["podManagementPolicy"] = "Parallel".into(),
        Kind::Deployment if workload.recreates => spec["strategy"] = json!({"type": "Recreate"}),
        Kind::Deployment => spec["strategy"] = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%"}}),
        _ => {}
    }
    json!({"apiVersion": "apps/v1", "kind": kind, "spec": spec,
        "metadata": {"name": workload.name, "namespace": workload.namespace}})
}

pub fn service(workload: &Workload) -> Value {
    let port = if workload.guards_nodes { 443 } else { 80 };
    let mut selector = json!({"service": workload.name});
    if workload.service_selects_hash {
        selector["pod-template-hash"] = "r1".into();
    }
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": workload.name, "namespace": workload.namespace},
        "spec": {"selector": selector, "ports": [{"protocol": "TCP", "port": port}]}})
}

pub fn disruption_budget(workload: &Workload) -> Option<Value> {
    let mut spec = match workload.budget? {
        Budget::MinAvailable(count) => json!({"minAvailable": count}),
        Budget::MaxUnavailable(count) => json!({"maxUnavailable": count}),
    };
    spec["selector"] = json!({"matchLabels": {"app": workload.name}});
    Some(
        json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "spec": spec,
        "metadata": {"name": workload.name, "namespace": workload.namespace}}),
    )
}

pub fn node_webhook(workload: &Workload) -> Value {
    json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": workload.name},
        "webhooks": [{"name": "nodes.a.test", "failurePolicy": "Fail",
            "clientConfig": {"service": {"namespace": workload.namespace, "name": workload.name}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"]}]}]})
}

/// The claim has the name of its volume.
pub fn claim(workload: &Workload, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name, "namespace": workload.namespace},
        "spec": {"volumeName": name, "accessModes": ["ReadWriteOnce"], "storageClassName": "",
            "resources": {"requests": {"storage": "1Gi"}}}})
}

pub fn volume(workload: &Workload, name: &str, replica: usize) -> Value {
    let mut spec = json!({"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}});
    if workload.volume == Some(Volume::Local) {
        let here = json!({"key": HOST_NAME, "operator": "In", "values": [node_name(workload.placed[replica])]});
        spec["local"] = json!({"path": "/data"});
        spec["nodeAffinity"] = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}});
    } else {
        spec["csi"] = json!({"driver": "disk.a.test", "volumeHandle": name});
    }
    json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})
}
