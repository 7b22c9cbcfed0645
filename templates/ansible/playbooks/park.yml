---
# Parks a halted node or a dead machine, so that a fix or a rollback can go through the others:
#   ansible-playbook -i INVENTORY node_gate.rollout.park -e park_node=NAME
# NAME is the Node's, which need not be its host's name in the inventory. The host parks itself, with the kubelet's
# credential. If it cannot, a control-plane host parks it, with an administrator's.
- name: Park a node
  # Every host is asked for its Node, unless one has that name.
  hosts: >-
    {{ [park_node] + groups.control_plane | default(groups.all) if park_node | default('') in groups.all
       else groups.control_plane + groups.workers if 'control_plane' in groups and 'workers' in groups
       else groups.all }}
  become: true
  gather_facts: false
  vars:
    answers: "{{ ansible_play_hosts | map('extract', hostvars) | selectattr('node_gate_report.verdict', 'defined') }}"
    answers_with_access: "{{ answers | rejectattr('node_gate_report.verdict', 'eq', 'unknown') }}"
  tasks:
    - name: Check that a node is named
      ansible.builtin.assert:
        that: park_node | default('') is truthy
        fail_msg: Name the Node to park, as `kubectl get nodes` shows it, with -e park_node=NAME
        quiet: true
      run_once: true # noqa: run-once[task]

    - name: Ask each host for its Node
      ignore_unreachable: true # noqa: ignore-errors
      block:
        - name: Ask the host
          ansible.builtin.import_role:
            name: node_gate.rollout.node_gate
            tasks_from: identify

    - name: Find the node's own host
      ansible.builtin.set_fact:
        own_host: >-
          {{ answers_with_access | selectattr('node_gate_report.node', 'eq', park_node | lower)
             | map(attribute='inventory_hostname') | first | default('') }}
      run_once: true # noqa: run-once[task]

    - name: Park the node on its own host
      ansible.builtin.include_role:
        name: node_gate.rollout.node_gate
        tasks_from: park
      when: inventory_hostname == own_host

    - name: Park the node from another host
      ansible.builtin.include_tasks: tasks/park-from-elsewhere.yml
      when: own_host is falsy
