---
# Ansible starts the next batch after a host that it cannot reach, whatever any_errors_fatal says.
- name: Stop if an earlier host has dropped out
  ansible.builtin.fail:
    msg: >-
      The rollout stops, since {{ dropped_out | join(', ') }} failed or could not be reached.
      To go on without a dead machine, park its Node, and leave its host out with --limit.
  vars:
    dropped_out: "{{ ansible_play_hosts_all | difference(ansible_play_hosts) }}"
  when: dropped_out is truthy

- name: Take a turn, record what the node has, and drain it
  ansible.builtin.include_role:
    name: node_gate.rollout.node_gate
    tasks_from: pre_stop
  vars:
    node_gate_take_turn: true
    node_gate_drain: true

- name: Remember a preview that was refused
  ansible.builtin.set_fact:
    preview_refusal: "{{ node_gate_result.msg }}"
  when: node_gate_failed

- name: Do the update
  ansible.builtin.include_tasks: "{{ node_gate_update_file }}"

- name: Wait until the node has what it had, and hand it back
  ansible.builtin.include_role:
    name: node_gate.rollout.node_gate
    tasks_from: post_start
