---
- name: Wait until the cluster can spare the node
  ansible.builtin.include_role:
    name: node_gate
    tasks_from: can_stop

- name: Do the update
  ansible.builtin.include_tasks: "{{ update_tasks | default('restart-kubelet.yml') }}"

- name: Wait until the node is healthy
  ansible.builtin.include_role:
    name: node_gate
