---
- name: Wait until the node has what it had, and hand it back
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: post-start
    node_gate_argument_lists: ["{{ node_gate_args }}", "{{ node_gate_post_start_args }}"]
