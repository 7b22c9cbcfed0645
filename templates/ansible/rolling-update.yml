---
# A rolling update that stops at the first bad node. Put your own steps in a task file and pass it as update_tasks:
#   ansible-playbook -i INVENTORY rolling-update.yml -e node_gate_cluster_kubeconfig=/etc/node-gate/kubeconfig
- name: Update the control plane
  hosts: control_plane
  # can-stop is not a lock, so voters go one at a time.
  serial: 1
  any_errors_fatal: true
  become: true
  gather_facts: false
  tasks:
    - name: Update the node
      ansible.builtin.import_tasks: tasks/gated-update.yml

- name: Update the workers
  hosts: workers
  # A batch asks can-stop together, so two may go down at once. What it prevents is a batch beside a broken node.
  serial: 2
  # Without this, Ansible goes on for as long as one host of the batch is well.
  any_errors_fatal: true
  become: true
  gather_facts: false
  tasks:
    - name: Update the node
      ansible.builtin.import_tasks: tasks/gated-update.yml

- name: Check the whole cluster
  hosts: control_plane[0]
  become: true
  gather_facts: false
  tasks:
    - name: Wait until the cluster is healthy
      ansible.builtin.include_role:
        name: node_gate
        tasks_from: cluster
