---
# Applies, once, the canary and the roles that rolling_update needs. Nodes can then read all pods, with their
# environment values. It runs kubectl on the first control-plane host:
#   ansible-playbook -i INVENTORY node_gate.rollout.prepare_cluster -e node_gate_cluster_kubeconfig=/etc/kubernetes/admin.conf
- name: Prepare the cluster
  hosts: control_plane[0]
  become: true
  gather_facts: false
  tasks:
    - name: Apply what node-gate manifests prints
      ansible.builtin.include_role:
        name: node_gate.rollout.node_gate
        tasks_from: prepare_cluster
      vars:
        node_gate_drain: true
