//! A valid Node name, and where it came from.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeName {
    pub name: String,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Flag,
    Variable,
    Credential,
    KubeletCertificate,
    /// Only a guess: a kubelet may register under any name.
    HostName,
}

impl NodeName {
    pub fn new(name: &str, origin: Origin) -> Result<Self, &'static str> {
        let name = name.trim().to_ascii_lowercase();
        if is_dns_name(&name) {
            Ok(Self { name, origin })
        } else {
            Err("it is not a Node name: use letters, digits, '-' and '.', 253 at most")
        }
    }

    /// Somebody wrote it, so it may hold a mistake.
    pub fn is_typed(&self) -> bool {
        matches!(self.origin, Origin::Flag | Origin::Variable)
    }
}

impl FromStr for NodeName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::new(name, Origin::Flag)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Flag => "--node",
            Self::Variable => "NODE_NAME",
            Self::Credential => "the credential",
            Self::KubeletCertificate => "the kubelet's certificate",
            Self::HostName => "the host name",
        })
    }
}

/// An RFC 1123 subdomain, as Kubernetes checks it.
pub fn is_dns_name(name: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_label = |label: &str| {
        label.starts_with(is_edge) && label.ends_with(is_edge) && label.chars().all(|c| is_edge(c) || c == '-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}
