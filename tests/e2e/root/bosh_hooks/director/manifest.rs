//! A deployment's manifest, and the edits that an operator makes to it.

use crate::support::bosh::k3s_manifest_with;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Manifest(Value);

impl Manifest {
    /// With add-node-gate.yml. Servers take turns for quorum, and agents only record.
    pub fn plain(servers: usize, agents: usize) -> Self {
        Self::of(&["add-node-gate.yml"], servers, agents)
    }

    /// With drain-and-take-turns.yml too.
    pub fn with_turns(servers: usize, agents: usize) -> Self {
        Self::of(&["add-node-gate.yml", "drain-and-take-turns.yml"], servers, agents)
            .with_property("pre_stop.delete_emptydir_data", json!(false))
    }

    /// With no hold, and no proof of kubelets that are not there.
    fn of(ops_files: &[&str], servers: usize, agents: usize) -> Self {
        Self(k3s_manifest_with(ops_files))
            .with_instances("server", servers)
            .with_instances("agent", agents)
            .with_property("pre_stop.timeout", json!(30))
            .with_property("post_start.timeout", json!(30))
            .with_property("post_start.stable_for", json!(0))
            .with_property("post_start.proof", json!("none"))
    }

    fn edit(&self, group: &str, edit: impl FnOnce(&mut Value)) -> Self {
        let mut edited = self.clone();
        let mut groups = edited.0["instance_groups"].as_array_mut().unwrap().iter_mut();
        edit(groups.find(|found| found["name"] == group).unwrap());
        edited
    }

    pub fn with_instances(&self, group: &str, count: usize) -> Self {
        self.edit(group, |group| group["instances"] = count.into())
    }

    pub fn with_max_in_flight(&self, group: &str, count: usize) -> Self {
        self.edit(group, |group| group["update"]["max_in_flight"] = count.into())
    }

    /// Of node-gate, in both groups.
    pub fn with_property(&self, name: &str, value: Value) -> Self {
        let set = |group: &mut Value| {
            let properties = &mut group["jobs"][1]["properties"];
            *name.split('.').fold(properties, |found, key| &mut found[key]) = value.clone();
        };
        self.edit("server", set).edit("agent", set)
    }

    /// Another k3s for this group. `faults` maps an instance to what that does to it: "loses its GPU"; "dies"; or
    /// "never starts", which monit notices.
    pub fn with_version(&self, group: &str, version: u8, faults: Value) -> Self {
        self.edit(group, |group| {
            group["jobs"][0]["properties"] = json!({"version": version, "faults": faults});
        })
    }

    pub fn groups(&self) -> Vec<Group> {
        let groups = self.0["instance_groups"].as_array().unwrap().iter();
        let parse = |group: &Value| {
            let update = |key: &str| group["update"].get(key).unwrap_or(&self.0["update"][key]).clone();
            Group {
                name: group["name"].as_str().unwrap().to_owned(),
                instances: group["instances"].as_u64().unwrap() as usize,
                jobs: group["jobs"].clone(),
                is_serial: update("serial") == true,
                max_in_flight: update("max_in_flight").as_u64().unwrap() as usize,
            }
        };
        groups.map(parse).collect()
    }
}

pub struct Group {
    pub name: String,
    pub instances: usize,
    pub jobs: Value,
    pub is_serial: bool,
    pub max_in_flight: usize,
}
