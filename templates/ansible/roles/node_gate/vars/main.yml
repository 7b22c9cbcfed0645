---
node_gate_timeout_flags: "{{ ['--timeout=' ~ node_gate_timeout] if node_gate_timeout not in ['', none] else [] }}"
node_gate_node_flags: "{{ ['--node=' ~ node_gate_node] if node_gate_node else [] }}"

node_gate_check_flags: "{{ [node_gate_check] | flatten | map('regex_replace', '^', '--check=') | list }}"

# What pre-stop and post-start both get.
node_gate_update_flags: >-
  {{ (['--peers-kubeconfig=' ~ node_gate_cluster_kubeconfig]
      if node_gate_cluster_kubeconfig and node_gate_cluster_kubeconfig != node_gate_kubeconfig else [])
     + [node_gate_accept_loss] | flatten | map('regex_replace', '^', '--accept-loss=') | list + node_gate_check_flags }}

# Booleans are read as the check of the role's arguments reads them. The `bool` filter would take `y` for false.
node_gate_pre_stop_lists:
  - "{{ ['--take-turn'] if node_gate_take_turn is truthy(convert_bool=true) else [] }}"
  # A turn makes can-stop's checks, so it takes that command's arguments too.
  - "{{ node_gate_can_stop_args if node_gate_take_turn is truthy(convert_bool=true) else [] }}"
  - "{{ node_gate_drain_flags if node_gate_drain is truthy(convert_bool=true) else [] }}"
  - "{{ ['--ignore-workloads'] if node_gate_ignore_workloads is truthy(convert_bool=true) else [] }}"
  - "{{ node_gate_update_flags }}"
  - "{{ node_gate_pre_stop_args }}"
node_gate_drain_flags: >-
  {{ ['--drain']
     + (['--delete-emptydir-data'] if node_gate_delete_emptydir_data is truthy(convert_bool=true) else [])
     + (['--evict-jobs'] if node_gate_evict_jobs is truthy(convert_bool=true) else []) }}
node_gate_post_start_flags: >-
  {{ (['--uncordon-early'] if node_gate_uncordon_early is truthy(convert_bool=true) else []) + node_gate_update_flags }}

# What can be checked ahead of its step. A list that uses a variable which the update has yet to set is left out whole.
# ansible-core 2.16 takes such a list for undefined, and 2.19 only that item, which to_json then trips over.
node_gate_known_post_start_lists:
  - "{{ node_gate_post_start_flags }}"
  - "{{ node_gate_args if node_gate_args is defined and node_gate_args | to_json is defined else [] }}"
  - "{{ node_gate_post_start_args if node_gate_post_start_args is defined and node_gate_post_start_args | to_json is defined else [] }}"
node_gate_known_cluster_args: >-
  {{ node_gate_cluster_args if node_gate_cluster_args is defined and node_gate_cluster_args | to_json is defined else [] }}

node_gate_needs_temporary_copy: "{{ ansible_check_mode and node_gate_install is changed }}"
node_gate_program: >-
  {{ node_gate_temporary_copy.path if node_gate_needs_temporary_copy
     else node_gate_install_path if node_gate_binary else 'node-gate' }}

# The gate puts in the Node's name. A role that was copied out of the collection has no playbook to name.
node_gate_park_playbook_command: >-
  {{ (['ansible-playbook'] + ansible_inventory_sources | map('quote') | map('regex_replace', '^', '-i ') | list
      + ['node_gate.rollout.park -e park_node={node}']) | join(' ')
     if ansible_collection_name | default('') == 'node_gate.rollout' else '' }}
