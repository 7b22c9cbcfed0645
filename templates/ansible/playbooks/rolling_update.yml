---
# A rolling update that drains each node in its turn, and stops at the first that comes back worse.
# Hosts read each other with the kubelet's credential, so run node_gate.rollout.prepare_cluster once.
# Put your own steps in a task file and pass its path as update_tasks:
#   ansible-playbook -i INVENTORY node_gate.rollout.rolling_update -e update_tasks=update.yml
# With --check it changes nothing, and shows what each host's turn and drain would do.
- name: Check the inventory
  # Ansible passes a play that has no hosts. localhost is there even if the inventory is empty.
  hosts: all:localhost
  any_errors_fatal: true
  gather_facts: false
  tasks:
    - name: Check that there is a host to update
      ansible.builtin.assert:
        that: ansible_play_hosts_all | intersect(groups.control_plane | default([]) + groups.workers | default([])) is truthy
        fail_msg: No host of this run is in the group control_plane or workers. Check the inventory and --limit.
        quiet: true
      run_once: true # noqa: run-once[task]

- name: Check every host before any is changed
  hosts: control_plane:workers
  any_errors_fatal: true
  # With any_errors_fatal alone, ansible-core 2.19 starts the next play after a host that it cannot reach.
  max_fail_percentage: 0
  become: true
  gather_facts: false
  tasks:
    - name: Find the update's tasks
      ansible.builtin.set_fact:
        node_gate_update_file: "{{ places | select('file') | first | default(places[0]) }}"
      vars:
        wanted: "{{ update_tasks | default(playbook_dir ~ '/tasks/restart-kubelet.yml') | expanduser }}"
        # Where ansible-playbook was run, and then where an include would look.
        places: "{{ ['.' | realpath, playbook_dir ~ '/tasks', playbook_dir] | product([wanted]) | map('path_join') | list }}"

    - name: Parse the update's tasks, and run none
      ansible.builtin.include_tasks:
        file: "{{ node_gate_update_file }}"
        apply:
          tags: [never]
          # A task with the tag `always` gets past `never`.
          when: false

    - name: Check the kubeconfig for reading other nodes, if one is named
      ansible.builtin.import_tasks: tasks/check-cluster-kubeconfig.yml
      when: node_gate_cluster_kubeconfig | default('') is truthy

    - name: Check the binary and its arguments
      ansible.builtin.include_role:
        name: node_gate.rollout.node_gate
        tasks_from: preflight
      vars:
        node_gate_take_turn: true
        node_gate_drain: true
        node_gate_find_kubelet_unit: "{{ update_tasks is not defined }}"

- name: Update the control plane
  hosts: control_plane
  serial: 1
  any_errors_fatal: true
  max_fail_percentage: 0
  become: true
  gather_facts: false
  tasks:
    - name: Update the node
      ansible.builtin.import_tasks: tasks/gated-update.yml

- name: Update the workers
  hosts: workers
  # A batch moves in step, so all of its hosts need a turn at once: raise --max-unavailable with this.
  serial: 1
  # Without this, Ansible goes on for as long as one host of the batch is well.
  any_errors_fatal: true
  max_fail_percentage: 0
  become: true
  gather_facts: false
  tasks:
    - name: Update the node
      ansible.builtin.import_tasks: tasks/gated-update.yml

- name: In check mode, fail the hosts that would stop the rollout
  hosts: control_plane:workers
  any_errors_fatal: true
  gather_facts: false
  tasks:
    - name: Stop at a preview that was refused
      ansible.builtin.fail:
        msg: "{{ preview_refusal }}"
      when: preview_refusal is defined

- name: Check the whole cluster
  hosts: control_plane:workers
  become: true
  gather_facts: false
  tasks:
    - name: Wait until the cluster is healthy
      ansible.builtin.include_role:
        name: node_gate.rollout.node_gate
        tasks_from: cluster
      when: inventory_hostname == ansible_play_hosts[0]
