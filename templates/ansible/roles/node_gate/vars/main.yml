---
# What pre-stop and post-start both get.
node_gate_update_args: >-
  {{ (['--peers-kubeconfig=' ~ node_gate_cluster_kubeconfig]
      if node_gate_cluster_kubeconfig and node_gate_cluster_kubeconfig != node_gate_kubeconfig else [])
     + [node_gate_accept_loss] | flatten | map('regex_replace', '^', '--accept-loss=') | list }}

node_gate_needs_temporary_copy: "{{ ansible_check_mode and node_gate_install is changed }}"
node_gate_program: >-
  {{ node_gate_temporary_copy.path if node_gate_needs_temporary_copy
     else node_gate_install_path if node_gate_binary else 'node-gate' }}

# The gate puts in the Node's name. A role that was copied out of the collection has no playbook to name.
node_gate_park_playbook_command: >-
  {{ (['ansible-playbook'] + ansible_inventory_sources | map('quote') | map('regex_replace', '^', '-i ') | list
      + ['node_gate.rollout.park -e park_node={node}']) | join(' ')
     if ansible_collection_name | default('') == 'node_gate.rollout' else '' }}
