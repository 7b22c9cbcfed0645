---
# The controller's own kubeconfig is not tried, since it may be for another cluster.
- name: Look for a kubeconfig that may change any Node
  ansible.builtin.stat:
    path: "{{ item }}"
    follow: true
    get_checksum: false
  loop: "{{ [park_kubeconfig] if park_kubeconfig is defined else admin_kubeconfigs }}"
  vars:
    admin_kubeconfigs:
      - /etc/kubernetes/admin.conf
      - /etc/rancher/k3s/k3s.yaml
      - /etc/rancher/rke2/rke2.yaml
      - /var/lib/k0s/pki/admin.conf
      - /var/snap/microk8s/current/credentials/client.config
  register: candidates
  when:
    - node_gate_report is truthy
    - inventory_hostname in groups.control_plane | default(groups.all)

- name: Keep the first that can be read
  ansible.builtin.set_fact:
    found_kubeconfig: >-
      {{ candidates.results | selectattr('stat.readable', 'defined') | selectattr('stat.readable')
         | map(attribute='item') | first | default('') }}

# The update may have killed the API server of a host that still answers, so those that have just reached one come first.
- name: Choose the host
  ansible.builtin.set_fact:
    other_host: >-
      {{ (answers_with_access | list + answers | list) | selectattr('found_kubeconfig')
         | map(attribute='inventory_hostname') | first | default('') }}
  run_once: true # noqa: run-once[task]

- name: Check that there is such a host
  ansible.builtin.assert:
    that: other_host is truthy
    fail_msg: >-
      No host that answers can read the Node {{ park_node }} as its own, and no control-plane host has both node-gate and
      {{ park_kubeconfig | default("an administrator's kubeconfig") }}. Check the name, and give the -e variables that the rollout had.
      For a dead machine, add -e park_kubeconfig=PATH with a kubeconfig on a control-plane host,
      or run `node-gate park --node {{ park_node | quote }}` wherever you run kubectl.
    quiet: true
  run_once: true # noqa: run-once[task]

- name: Park the node from that host
  ansible.builtin.include_role:
    name: node_gate.rollout.node_gate
    tasks_from: park
  vars:
    node_gate_park_args: ["--node={{ park_node }}", "--kubeconfig={{ found_kubeconfig }}"]
  when: inventory_hostname == other_host
