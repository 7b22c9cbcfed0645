# shellcheck shell=bash
# A real etcd and kube-apiserver on loopback, for the demo, the tests and the benchmark.
# Everything lives in the current folder.

etcd_pid=
api_pid=

# Below the range that the kernel hands out, so that the port is still free when the API server restarts.
free_port() {
  local port
  while port=$((10300 + RANDOM % 22000)); (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do :; done
  echo "$port"
}

new_key() {
  openssl ecparam -name prime256v1 -genkey -noout -out "$1"
}

# issue NAME SUBJECT EXTENSION: makes NAME.key and NAME.crt.
issue() {
  new_key "$1.key"
  openssl req -new -key "$1.key" -subj "$2" |
    openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial "$RANDOM$RANDOM" -days 2 -extfile <(echo "$3") -out "$1.crt" 2>/dev/null
}

# write_kubeconfig NAME SUBJECT: makes NAME.kubeconfig, with a client certificate.
write_kubeconfig() {
  issue "$1" "$2" extendedKeyUsage=clientAuth
  cat >"$1.kubeconfig" <<END
apiVersion: v1
kind: Config
current-context: local
contexts:
- name: local
  context: {cluster: local, user: local}
clusters:
- name: local
  cluster:
    server: https://127.0.0.1:$(<port)
    certificate-authority: $PWD/ca.crt
users:
- name: local
  user:
    client-certificate: $PWD/$1.crt
    client-key: $PWD/$1.key
END
}

admin() {
  kubectl --kubeconfig admin.kubeconfig --cache-dir kubectl-cache "$@"
}

# start_cluster [API SERVER FLAG...]
start_cluster() {
  new_key ca.key
  openssl req -x509 -new -key ca.key -subj /CN=test-ca -days 2 -out ca.crt
  issue server /CN=api 'subjectAltName=IP:127.0.0.1,IP:192.0.2.10,DNS:localhost,DNS:api.a.test'
  new_key accounts.key
  touch tokens.csv
  free_port >port
  write_kubeconfig admin /O=system:masters/CN=admin

  local peer
  etcd_url=http://127.0.0.1:$(free_port)
  peer=http://127.0.0.1:$(free_port)
  etcd --data-dir etcd --unsafe-no-fsync --listen-client-urls "$etcd_url" --advertise-client-urls "$etcd_url" \
    --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer" >etcd.log 2>&1 </dev/null &
  etcd_pid=$!
  start_api "$@"
  await_api
}

start_api() {
  # With no controller manager, nothing would remove the not-ready taint from a new Node.
  kube-apiserver --etcd-servers "$etcd_url" --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$(<port)" \
    --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/24 \
    --tls-cert-file server.crt --tls-private-key-file server.key --client-ca-file ca.crt --token-auth-file tokens.csv \
    --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction \
    --disable-admission-plugins TaintNodesByCondition,ServiceAccount \
    --service-account-issuer https://localhost --service-account-key-file accounts.key \
    --service-account-signing-key-file accounts.key "$@" >>api.log 2>&1 </dev/null &
  api_pid=$!
}

await_api() {
  local limit=$((SECONDS + 120))
  # No server is ready sooner, and each kubectl takes time from it.
  sleep 2
  until admin get --raw /readyz --request-timeout 5s >/dev/null 2>&1 && admin get --raw /api/v1/namespaces/kube-node-lease >/dev/null 2>&1; do
    if ((SECONDS > limit)) || ! kill -0 "$api_pid" "$etcd_pid" 2>/dev/null; then
      tail -n 5 etcd.log api.log >&2
      echo "the API server did not start" >&2
      return 1
    fi
    sleep 1
  done
}

end_process() {
  [[ -n $1 ]] || return 0
  { kill -KILL "$1" && wait "$1"; } 2>/dev/null || true
}

stop_api() {
  end_process "$api_pid"
  api_pid=
}

stop_cluster() {
  stop_api
  end_process "$etcd_pid"
  etcd_pid=
}
