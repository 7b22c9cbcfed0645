---
- name: Prepare the node for its update
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: pre-stop
    node_gate_argument_lists:
      - "{{ ['--take-turn'] if node_gate_take_turn | bool else [] }}"
      - "{{ ['--peers-kubeconfig=' ~ node_gate_cluster_kubeconfig] if node_gate_take_turn | bool and node_gate_cluster_kubeconfig else [] }}"
      # A turn makes can-stop's checks, so it takes that command's arguments too.
      - "{{ node_gate_can_stop_args if node_gate_take_turn | bool else [] }}"
      - "{{ ['--drain'] if node_gate_drain | bool else [] }}"
      - "{{ node_gate_pre_stop_args }}"
