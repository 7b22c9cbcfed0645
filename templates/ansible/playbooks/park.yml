---
# Parks a halted node or a dead machine, so that a fix or a rollback can go through the others:
#   ansible-playbook -i INVENTORY node_gate.rollout.park -e park_node=NAME
# NAME is the Node's, which need not be its host's name in the inventory. The host parks itself, with the kubelet's
# credential. If it cannot, a control-plane host parks it, with an administrator's. The controller's own kubeconfig is
# not tried, since it may be for another cluster.
- name: Park a node
  # Any host may be the Node's own, unless one has its name.
  hosts: >-
    {{ [park_node] + groups.control_plane | default(groups.all) if park_node | default('') in groups.all
       else groups.control_plane + groups.workers if 'control_plane' in groups and 'workers' in groups
       else groups.all }}
  become: true
  gather_facts: false
  vars:
    answers: "{{ ansible_play_hosts | map('extract', hostvars) | selectattr('node_gate_report.verdict', 'defined') | list }}"
    able_hosts: "{{ answers | selectattr('node_gate_report.verdict', 'eq', 'pass') | map(attribute='inventory_hostname') | list }}"
    refusals: "{{ answers | selectattr('node_gate_report.verdict', 'eq', 'fail') | map(attribute='node_gate_result.msg') | list }}"
    admin_flags: "{{ ['--kubeconfig=' ~ park_kubeconfig] if park_kubeconfig is defined else ['--as-admin'] }}"
    node_gate_park_node: "{{ park_node }}"
  tasks:
    - name: Check that a node is named
      ansible.builtin.assert:
        that: park_node | default('') is truthy
        fail_msg: Name the Node to park, as `kubectl get nodes` shows it, with -e park_node=NAME
        quiet: true
      run_once: true # noqa: run-once[task]

    - name: Ask each host whether it can park the node
      ansible.builtin.include_role:
        name: node_gate.rollout.node_gate
        tasks_from: park_named
        apply:
          ignore_unreachable: true
      vars:
        node_gate_is_probe: true

    - name: Note whether it takes an administrator
      ansible.builtin.set_fact:
        needs_admin: "{{ able_hosts is falsy }}"
      run_once: true # noqa: run-once[task]

    - name: Ask the control plane's hosts again, as an administrator
      ansible.builtin.include_role:
        name: node_gate.rollout.node_gate
        tasks_from: park_named
        apply:
          ignore_unreachable: true
      vars:
        node_gate_is_probe: true
        node_gate_credential_flags: "{{ admin_flags }}"
      when:
        - needs_admin
        - inventory_hostname in groups.control_plane | default(groups.all)
        - node_gate_report.verdict | default('') == 'unknown'

    - name: Stop if no host can
      ansible.builtin.fail:
        msg: "{{ refusals | first | default(no_access) }}"
      vars:
        no_access: >-
          No host that answers can park the Node {{ park_node }} as its own, and no control-plane host can with
          {{ park_kubeconfig | default("an administrator's kubeconfig") }}. Check the name, and give the -e variables that the rollout had.
          For a dead machine, add -e park_kubeconfig=PATH with a kubeconfig on a control-plane host,
          or run `node-gate park --node {{ park_node | quote }}` wherever you run kubectl.
      when: able_hosts is falsy
      run_once: true # noqa: run-once[task]

    - name: Park the node on the first host that can
      ansible.builtin.include_role:
        name: node_gate.rollout.node_gate
        tasks_from: park_named
      vars:
        node_gate_credential_flags: "{{ admin_flags if needs_admin else [] }}"
      when: inventory_hostname == able_hosts[0]
