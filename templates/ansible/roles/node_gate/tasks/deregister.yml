---
# Ansible runs handlers at the end of a play, and the update's restart may be one.
- name: Run the handlers that the update has notified
  ansible.builtin.meta: flush_handlers

- name: Delete the Node
  ansible.builtin.include_tasks: run.yml
  vars:
    node_gate_command: deregister
    node_gate_argument_lists: ["{{ node_gate_deregister_args }}"]
