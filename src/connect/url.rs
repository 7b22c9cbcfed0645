//! URLs of servers and proxies, with the password split off so that it cannot be printed.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Uri;
use percent_encoding::percent_decode_str;
use std::fmt;
use std::net::IpAddr;

#[derive(Clone, PartialEq, Eq)]
pub struct Login {
    pub user: String,
    pub password: String,
}

impl Login {
    /// The part of a Basic authorization header that is secret.
    pub fn encoded(&self) -> String {
        BASE64_STANDARD.encode(format!("{}:{}", self.user, self.password))
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    /// With no login and no query.
    pub uri: Uri,
    pub scheme: String,
    /// In lower case, and with no brackets.
    pub host: String,
    pub port: u16,
    pub login: Option<Login>,
}

impl Url {
    /// With no scheme, HTTPS: the other guess would send credentials in the clear.
    pub fn server(text: &str) -> Result<Self, &'static str> {
        let url = Self::parse(text, "https", &['/', '?', '#'])?;
        if matches!(&*url.scheme, "https" | "http") {
            Ok(url)
        } else {
            Err("must begin with https:// or http://")
        }
    }

    /// A proxy has no path, so its login may hold the '/' and '#' that people leave unescaped in passwords.
    pub fn proxy(text: &str) -> Result<Self, &'static str> {
        Self::parse(text, "http", &[])
    }

    fn parse(text: &str, default_scheme: &str, after_host: &[char]) -> Result<Self, &'static str> {
        const MALFORMED: &str = "is not a URL of the form scheme://host:port";
        let text = text.trim();
        let is_scheme = |(scheme, _): &(&str, &str)| scheme.chars().all(|c| c.is_ascii_alphanumeric());
        let (scheme, rest) = text
            .split_once("://")
            .filter(is_scheme)
            .unwrap_or((default_scheme, text));
        let scheme = scheme.to_ascii_lowercase();
        let login_end = rest.split(after_host).next().and_then(|authority| authority.rfind('@'));
        let (login, rest) = login_end.map_or((None, rest), |end| (Some(&rest[..end]), &rest[end + 1..]));
        let rest = rest.split(['?', '#']).next().unwrap_or_default();
        let uri: Uri = format!("{scheme}://{rest}").parse().map_err(|_| MALFORMED)?;
        let (authority, host) = uri.authority().zip(uri.host()).ok_or(MALFORMED)?;
        let port = match (uri.port_u16(), &*scheme) {
            _ if host.is_empty() => return Err(MALFORMED),
            (Some(port), _) => port,
            _ if authority.as_str().trim_end_matches(':') != host => return Err(MALFORMED),
            (None, "https") => 443,
            (None, "http") => 80,
            (None, _) => 1080,
        };
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = login.map(|login| login.split_once(':').unwrap_or((login, "")));
        Ok(Self {
            host: host.trim_matches(['[', ']']).to_ascii_lowercase(),
            login: login.map(|(user, password)| Login {
                user: decoded(user),
                password: decoded(password),
            }),
            uri,
            scheme,
            port,
        })
    }

    pub fn is_https(&self) -> bool {
        self.scheme == "https"
    }

    pub fn ip(&self) -> Option<IpAddr> {
        self.host.parse().ok().map(|ip: IpAddr| ip.to_canonical())
    }

    /// The host and port to dial, under the given scheme.
    pub fn address(&self, scheme: &str) -> Uri {
        format!("{scheme}://{}:{}", self.uri.host().unwrap_or_default(), self.port)
            .parse()
            .unwrap_or_default()
    }
}

impl fmt::Display for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}://{}:{}",
            self.scheme,
            self.uri.host().unwrap_or_default(),
            self.port
        )
    }
}
