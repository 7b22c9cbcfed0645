---
# For the park playbook. The report names this host's Node, and its verdict is unknown if the host cannot read it.
- name: Ask the host for its Node
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: wait
    node_gate_argument_lists: [[--proof=none, --stable-for=0s, --timeout=5s]]
    node_gate_is_probe: true
