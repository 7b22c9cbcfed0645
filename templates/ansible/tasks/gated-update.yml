---
- name: Wait until the cluster can spare the node
  ansible.builtin.include_role:
    name: node_gate
    tasks_from: can_stop

- name: Record what the node has
  ansible.builtin.include_role:
    name: node_gate
    tasks_from: pre_stop

- name: Do the update
  ansible.builtin.include_tasks: "{{ update_tasks | default('restart-kubelet.yml') }}"

- name: Wait until the node has what it had, and hand it back
  ansible.builtin.include_role:
    name: node_gate
    tasks_from: post_start
