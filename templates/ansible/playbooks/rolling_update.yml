---
# A rolling update that drains each node in its turn, and stops at the first that comes back worse.
# Hosts read each other with the kubelet's credential, so apply templates/rbac/nodes.yaml once.
# Put your own steps in a task file and pass its absolute path as update_tasks:
#   ansible-playbook -i INVENTORY node_gate.rollout.rolling_update -e update_tasks=$PWD/update.yml
# With --check it changes nothing, and shows what each host's turn and drain would do.
- name: Check every host before any is changed
  hosts: control_plane:workers
  any_errors_fatal: true
  become: true
  gather_facts: false
  tasks:
    - name: Check the kubeconfig for reading other nodes, if one is named
      ansible.builtin.import_tasks: tasks/check-cluster-kubeconfig.yml
      when: node_gate_cluster_kubeconfig | default('') is truthy

- name: Update the control plane
  hosts: control_plane
  serial: 1
  any_errors_fatal: true
  # With any_errors_fatal alone, ansible-core 2.19 starts the next play after a host that it cannot reach.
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
  hosts: control_plane[0]
  become: true
  gather_facts: false
  tasks:
    - name: Wait until the cluster is healthy
      ansible.builtin.include_role:
        name: node_gate.rollout.node_gate
        tasks_from: cluster
