//! Chooses a proxy by Go's rules, so that the gate goes the way that kubectl and the kubelet go.

use super::Url;
use crate::fault::Fault;
use hyper_util::client::proxy::matcher::Matcher;
use std::net::IpAddr;

#[derive(Clone, PartialEq, Eq)]
pub struct Route {
    pub proxy: Option<Url>,
    /// For error messages: "no proxy", or which one and who chose it.
    pub description: String,
}

pub fn route(server: &Url, proxy_url: Option<&str>, variable: impl Fn(&str) -> Option<String>) -> Result<Route, Fault> {
    let direct = |why: String| {
        Ok(Route {
            proxy: None,
            description: format!("no proxy{why}"),
        })
    };
    if let Some(proxy_url) = proxy_url {
        let proxy = Url::proxy(proxy_url).map_err(|cause| Fault::new(format!("the kubeconfig's proxy-url {cause}")))?;
        return through(proxy, "proxy-url");
    }
    let either_case = |upper: &str| {
        let names = [upper.to_owned(), upper.to_ascii_lowercase()].into_iter();
        let mut defined = names.filter_map(|name| Some((name.clone(), variable(&name)?)));
        defined.find(|(_, value)| !value.is_empty())
    };
    let Some((name, value)) = either_case(if server.is_https() { "HTTPS_PROXY" } else { "HTTP_PROXY" }) else {
        return direct(String::new());
    };
    if server.host == "localhost" || server.ip().is_some_and(|ip| ip.is_loopback()) {
        return direct(", as loopback is exempt".into());
    }
    if let Some((name, _)) = either_case("NO_PROXY").filter(|(_, list)| is_exempt(server, list)) {
        return direct(format!(", as {name} exempts it"));
    }
    match Url::proxy(&value) {
        Ok(proxy) => through(proxy, &name),
        Err(cause) => direct(format!(", as {name} {cause}")),
    }
}

fn through(proxy: Url, chosen_by: &str) -> Result<Route, Fault> {
    if !matches!(&*proxy.scheme, "http" | "https" | "socks5" | "socks5h") {
        return Err(Fault::new(format!(
            "the proxy in {chosen_by} must begin with http://, https:// or socks5://"
        )));
    }
    Ok(Route {
        description: format!("through proxy {proxy} from {chosen_by}"),
        proxy: Some(proxy),
    })
}

/// hyper-util matches by curl's rules, so each entry is first put in the form that means the same there.
fn is_exempt(server: &Url, list: &str) -> bool {
    let (list, our_port) = (list.to_ascii_lowercase(), format!(":{}", server.port));
    let mut entries = Vec::new();
    for mut entry in list.split(',').map(str::trim) {
        // A bare IPv6 address has colons but no port. An entry that keeps another port matches nothing.
        if entry.parse::<IpAddr>().is_err() {
            entry = entry.strip_suffix(&our_port).unwrap_or(entry).trim_matches(['[', ']']);
        }
        match entry.strip_prefix("*.").or(entry.strip_prefix('.')) {
            None if entry == "*" => return true,
            // In Go, ".a.test" and "*.a.test" cover only subdomains.
            Some(domain) if domain == server.host => {}
            domain => entries.push(domain.unwrap_or(entry)),
        }
    }
    let matcher = Matcher::builder().all("proxy").no(entries.join(",")).build();
    matcher.intercept(&server.uri).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn described(server: &str, variables: &[(&str, &str)]) -> String {
        let variable = |name: &str| {
            variables
                .iter()
                .find(|(key, _)| *key == name)
                .map(|(_, value)| value.to_string())
        };
        route(&Url::server(server).unwrap(), None, variable).map_or_else(|fault| fault.cause, |route| route.description)
    }

    #[test]
    fn the_scheme_picks_the_variable_and_upper_case_wins() {
        let variables = [
            ("HTTPS_PROXY", "upper:1"),
            ("https_proxy", "lower:2"),
            ("HTTP_PROXY", ""),
            ("http_proxy", "plain"),
        ];
        assert_eq!(
            described("https://a.test", &variables),
            "through proxy http://upper:1 from HTTPS_PROXY"
        );
        assert_eq!(
            described("http://a.test", &variables),
            "through proxy http://plain:80 from http_proxy"
        );
    }

    #[test]
    fn ipv6_entries_match_bare_with_a_port_and_as_a_network() {
        let server = Url::server("https://[2001:db8::1]:6443").unwrap();
        for (list, want) in [
            ("2001:DB8::1", true),
            ("[2001:db8::1]:6443", true),
            ("[2001:db8::1]:443", false),
            ("2001:db8::/32", true),
            ("2001:db9::/32", false),
            ("2001:db8::1:6443", false),
        ] {
            assert_eq!(is_exempt(&server, list), want, "{list}");
        }
        assert!(described("https://[::1]:6443", &[("HTTPS_PROXY", "p")]).starts_with("no proxy"));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn more_entries_never_undo_an_exemption(before in r"[a-c.:/*,é \[\]0-9]{0,24}", after in ".{0,24}") {
            let server = Url::server("https://api.a.test:6443").unwrap();
            let list = format!("{before}, a.test ,{after}");
            prop_assert!(is_exempt(&server, &list));
        }

        #[test]
        fn no_proxy_url_panics_or_shows_its_password(
            scheme in "(http://|socks5://|x://|)",
            odd in "[ -~é]{0,6}",
            host in r"[a-c.:/\[\]0-9é ]{0,12}",
        ) {
            let proxy = format!("{scheme}user:{odd}MARKED{odd}@{host}");
            let description = described("https://a.test", &[("HTTPS_PROXY", &proxy)]);
            prop_assert!(!description.to_uppercase().contains("MARKED"));
        }
    }
}
