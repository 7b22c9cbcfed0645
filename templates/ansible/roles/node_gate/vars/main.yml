---
# What pre-stop and post-start both get.
node_gate_update_args: >-
  {{ (['--peers-kubeconfig=' ~ node_gate_cluster_kubeconfig]
      if node_gate_cluster_kubeconfig and node_gate_cluster_kubeconfig != node_gate_kubeconfig else [])
     + [node_gate_accept_loss] | flatten | map('regex_replace', '^', '--accept-loss=') | list }}
