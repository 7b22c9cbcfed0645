---
# meta/argument_specs.yml describes each of these.
node_gate_node: ""
node_gate_kubeconfig: ""
node_gate_timeout: ""
node_gate_args: []
node_gate_binary: ""
node_gate_install_path: /usr/local/bin/node-gate
node_gate_cluster_kubeconfig: "{{ node_gate_kubeconfig }}"
node_gate_can_stop_args: []
node_gate_cluster_args: []
node_gate_deregister_args: []
node_gate_take_turn: false
node_gate_drain: false
node_gate_delete_emptydir_data: false
node_gate_evict_jobs: false
node_gate_ignore_workloads: false
node_gate_pre_stop_args: []
node_gate_accept_loss: []
node_gate_check: []
node_gate_uncordon_early: false
node_gate_post_start_args: []
node_gate_reset_args: []
node_gate_park_args: []
node_gate_park_command: "{{ node_gate_park_playbook_command }}"
node_gate_status_args: []
node_gate_manifests_args: []
node_gate_kubectl: [kubectl]
