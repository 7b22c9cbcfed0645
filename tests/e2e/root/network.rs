//! Proxies and DNS, which need names and addresses that are not loopback.

use crate::support::cluster::ADMIN_TOKEN;
use crate::support::relay::{Mode, Relay};
use crate::support::*;
use serde_json::json;
use std::net::{TcpListener, UdpSocket};

#[test]
#[ignore = "needs root"]
fn the_gate_takes_a_proxy_exactly_when_kubectl_does() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        cluster.create(healthy("n"));
        let _direct = Relay::on(TcpListener::bind("192.0.2.10:6443").unwrap(), cluster.port, Mode::Open);
        let proxy = Relay::on(TcpListener::bind("127.0.0.1:3128").unwrap(), cluster.port, Mode::Proxy);
        let loopback = [
            format!("127.0.0.1:{}", cluster.port),
            format!("localhost:{}", cluster.port),
        ];
        let mut cases = Vec::new();
        for server in ["api.a.test:6443", "192.0.2.10:6443"] {
            let lists = "|*|localhost,*|a.test|.a.test|*.a.test|.api.a.test|API.A.TEST|pi.a.test|a.test:6443|a.test:443| x , a.test ,|,|192.0.2.10|192.0.2.1\
                |192.0.2.10:6443|192.0.2.10:1|192.0.2.0/24|192.0.2.77/24|192.0.3.0/24|::/0|2.10|192.0.2.*|x a.test|https://api.a.test";
            cases.extend(lists.split('|').map(|list| {
                (
                    server,
                    "",
                    vec![("HTTPS_PROXY", "http://127.0.0.1:3128"), ("NO_PROXY", list)],
                )
            }));
        }
        let name = "api.a.test:6443";
        cases.extend([
            (name, "", vec![("https_proxy", "127.0.0.1:3128")]),
            (
                name,
                "",
                vec![("HTTPS_PROXY", "localhost:3128"), ("https_proxy", "127.0.0.1:1")],
            ),
            (
                name,
                "",
                vec![("HTTPS_PROXY", ""), ("https_proxy", "socks5://127.0.0.1:3128")],
            ),
            (
                name,
                "",
                vec![("HTTPS_PROXY", "http://127.0.0.1:3128/"), ("no_proxy", "a.test")],
            ),
            (
                name,
                "",
                vec![
                    ("HTTPS_PROXY", "http://127.0.0.1:3128"),
                    ("NO_PROXY", "b.test"),
                    ("no_proxy", "a.test"),
                ],
            ),
            (
                name,
                "",
                vec![("HTTP_PROXY", "127.0.0.1:3128"), ("ALL_PROXY", "127.0.0.1:3128")],
            ),
            (
                name,
                "http://127.0.0.1:3128",
                vec![("HTTPS_PROXY", "127.0.0.1:1"), ("NO_PROXY", "*")],
            ),
            (&loopback[0], "", vec![("HTTPS_PROXY", "127.0.0.1:3128")]),
            (&loopback[1], "", vec![("HTTPS_PROXY", "127.0.0.1:3128")]),
            (&loopback[0], "http://127.0.0.1:3128", vec![]),
        ]);
        let config = |server: &str, proxy_url: &str| {
            let fields = json!({"server": format!("https://{server}"), "certificate-authority": "ca.crt", "proxy-url": proxy_url});
            write(
                cluster.dir.join("proxied"),
                cluster.config_text(fields, json!({"token": ADMIN_TOKEN})),
            )
        };
        let kubectl = shell("/", "command -v kubectl");
        let mut proxied = 0;
        for (server, proxy_url, variables) in &cases {
            let takes_proxy = |command: Gate| {
                variables
                    .iter()
                    .fold(command.config(config(server, proxy_url)), |command, (name, value)| {
                        command.env(name, value)
                    })
                    .run()
                    .exits(0);
                !proxy.take_requests().is_empty()
            };
            let want = takes_proxy(Gate::bare(kubectl.trim()).args("get --raw /api/v1/nodes/n"));
            assert_eq!(
                takes_proxy(gate("wait --node n").args(BRIEFLY)),
                want,
                "{server} {proxy_url} {variables:?}"
            );
            proxied += usize::from(want);
        }
        assert!(proxied > 10 && cases.len() - proxied > 10);

        let wait = |proxy: &str| {
            gate("wait --node n")
                .args(BRIEFLY)
                .config(config(name, ""))
                .env("https_proxy", proxy)
                .run()
                .never_says("MARKED")
        };
        wait("user:MARKED%40@127.0.0.1:3128").exits(0);
        assert!(proxy.take_requests()[0].contains("Basic dXNlcjpNQVJLRURA"));
        wait("user:MARKED@127.0.0.1:1")
            .exits(3)
            .says("through proxy http://127.0.0.1:1 from https_proxy");
    });
}

fn deny_every_name(name_server: UdpSocket) {
    const IS_REPLY: u8 = 0x80;
    const NO_SUCH_NAME: u8 = 0x83;
    std::thread::spawn(move || {
        let mut message = [0; 512];
        while let Ok((length, client)) = name_server.recv_from(&mut message) {
            (message[2], message[3]) = (message[2] | IS_REPLY, NO_SUCH_NAME);
            let _ = name_server.send_to(&message[..length], client);
        }
    });
}

#[test]
#[ignore = "needs root"]
fn a_name_is_found_in_the_hosts_file_or_the_way_to_write_it_is_given() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        cluster.create(healthy("n"));
        for (hosts, host, is_found) in [
            ("127.0.0.1 api.a.test\n", "API.A.test", true),
            ("127.0.0.1 API.a.test\n", "API.a.test", true),
            ("127.0.0.1\tapi.a.test\r\n", "api.a.test", true),
            ("127.0.0.2 api.a.test\n127.0.0.1 api.a.test\n", "api.a.test", true),
            ("127.0.0.1 x.api.a.test # api.a.test\n", "api.a.test", false),
        ] {
            write("/etc/hosts", hosts);
            // What is in the file must not wait for DNS, which is silent. Of any other name, DNS says that it has none.
            let name_server = UdpSocket::bind("127.0.0.1:53").unwrap();
            if !is_found {
                deny_every_name(name_server.try_clone().unwrap());
            }
            let fields =
                json!({"server": format!("https://{host}:{}", cluster.port), "certificate-authority": "ca.crt"});
            let config = write(
                cluster.dir.join("named"),
                cluster.config_text(fields, json!({"token": ADMIN_TOKEN})),
            );
            let running = gate("wait --node n").args(AT_ONCE).config(&config).start();
            if is_found {
                running.finish().exits(0);
            } else {
                running.until("in /etc/hosts, write the name in lower case");
            }
        }
    });
}

#[test]
#[ignore = "needs root"]
fn a_name_server_that_never_answers_ends_on_time() {
    in_sandbox(|| {
        let name_server = UdpSocket::bind("127.0.0.1:53").unwrap();
        gate("wait --node n --timeout 2s --server http://silent.test")
            .config("/dev/null")
            .run()
            .exits(3)
            .ends_at(2.0)
            .says("silent.test");
        name_server.set_nonblocking(true).unwrap();
        assert!(name_server.recv(&mut [0; 512]).is_ok());
    });
}
