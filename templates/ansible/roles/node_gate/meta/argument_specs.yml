---
argument_specs:
  main:
    short_description: After an update, wait until the node is healthy (node-gate wait)
    options:
      <<: &common
        node_gate_node:
          description: The Node's name. Unset, the gate finds it.
          type: str
        node_gate_kubeconfig:
          description: A kubeconfig on the host. Unset, the gate finds one.
          type: str
        node_gate_timeout:
          description: How long to wait, such as 90s, 5m or a number of seconds. Unset, it is 5m, and a drain may go on for up to an hour while it makes progress.
          type: str
        node_gate_binary:
          description: A file on the controller to install. Unset, node-gate comes from the host's PATH.
          type: str
        node_gate_install_path:
          description: Where node_gate_binary is installed.
          type: str
          default: /usr/local/bin/node-gate
        node_gate_cluster_kubeconfig:
          description: A kubeconfig on the host for reading other nodes and their pods, and for deregister. Unset, node_gate_kubeconfig.
          type: str
        node_gate_park_command:
          description: The command that a refusal gives for parking a node, with {node} for its name. Unset, the park playbook.
          type: str
      node_gate_check: &checks
        description: Shell commands that must exit 0, such as a test that the storage has healed. Each runs again and again, with NODE_NAME set.
        type: raw
        default: []
      node_gate_args: &arguments
        description: More arguments for the command, one an item.
        type: list
        elements: str
        default: []
  can_stop:
    short_description: Before an update, wait until the cluster can spare the node (node-gate can-stop)
    options:
      <<: *common
      node_gate_can_stop_args: *arguments
  cluster:
    short_description: After a rollout, wait until the cluster is healthy (node-gate cluster)
    options:
      <<: *common
      node_gate_cluster_args: *arguments
  deregister:
    short_description: After the kubelet has stopped for good, delete its Node (node-gate deregister)
    options:
      <<: *common
      node_gate_deregister_args: *arguments
  pre_stop:
    short_description: Before an update, record what the node has (node-gate pre-stop)
    options: &pre_stop
      <<: *common
      node_gate_take_turn:
        description: First wait for a turn to be down.
        type: bool
        default: false
      node_gate_drain:
        description: Cordon the node and evict its pods.
        type: bool
        default: false
      node_gate_delete_emptydir_data:
        description: The drain also evicts pods that have data in an emptyDir or an ephemeral volume, which is then lost.
        type: bool
        default: false
      node_gate_evict_jobs:
        description: The drain evicts pods that run to completion, and does not wait for them to finish.
        type: bool
        default: false
      node_gate_ignore_workloads:
        description: Do not record applications' pods, and do not keep them serving during the drain.
        type: bool
        default: false
      node_gate_accept_loss: &losses
        description: What the node may lose in the update, each as GLOB or NAME=COUNT.
        type: list
        elements: str
        default: []
      node_gate_uncordon_early: &uncordon_early
        description: post_start lifts the drain's cordon once the node reads healthy, before the comparison ends.
        type: bool
        default: false
      node_gate_can_stop_args: *arguments
      node_gate_check: *checks
      node_gate_pre_stop_args: *arguments
  preflight:
    short_description: Before a rollout, check the arguments of pre_stop, post_start and cluster, and change nothing
    options: *pre_stop
  post_start:
    short_description: After an update, compare the node with its record, and hand it back (node-gate post-start)
    options:
      <<: *common
      node_gate_accept_loss: *losses
      node_gate_uncordon_early: *uncordon_early
      node_gate_args: *arguments
      node_gate_check: *checks
      node_gate_post_start_args: *arguments
  prepare_cluster:
    short_description: Once, on a host that has kubectl and an administrator's kubeconfig, apply what node-gate manifests prints
    options:
      <<: *common
      node_gate_drain:
        description: Also apply what a drain needs. Nodes can then read all pods, with their environment values.
        type: bool
        default: false
      node_gate_manifests_args: *arguments
      node_gate_kubectl:
        description: The command that is kubectl on the host, one word an item.
        type: list
        elements: str
        default: [kubectl]
  reset:
    short_description: Hand the node back with no checks (node-gate reset)
    options:
      <<: *common
      node_gate_reset_args: *arguments
  park:
    short_description: After a halt, let the other nodes go on without this one (node-gate park)
    options:
      <<: *common
      node_gate_park_args: *arguments
  status:
    short_description: Show where the rollout stands, and fail if it has halted or is stuck (node-gate status)
    options:
      <<: *common
      node_gate_status_args: *arguments
