//! Resolves a kubeconfig's context into all that a connection needs, with its files read.

use super::locate::Located;
use super::plugin::Plugin;
use super::proxy::{self, Route};
use super::{Login, Source, Url, files};
use crate::fault::Fault;
use crate::text;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::config::{AuthInfo, Cluster};
use secrecy::{ExposeSecret, SecretString};
use std::collections::HashMap;
use std::path::Path;

/// Comparable, so that a connection is kept for as long as its files stay the same.
#[derive(Clone, PartialEq)]
pub struct Settings {
    pub server: Url,
    pub route: Route,
    pub trust: Trust,
    pub server_name: Option<String>,
    pub credential: Credential,
    pub plugin: Option<Plugin>,
    pub impersonation: Impersonation,
}

#[derive(Clone, PartialEq)]
pub enum Trust {
    /// PEM.
    Authority(String),
    System(Vec<rustls::pki_types::CertificateDer<'static>>),
    Anyone,
}

#[derive(Clone, Default, PartialEq)]
pub struct Credential {
    /// A certificate chain and its key, as PEM.
    pub identity: Option<(String, String)>,
    /// An Authorization header's scheme and secret.
    pub authorization: Option<(&'static str, String)>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Impersonation {
    pub user: Option<String>,
    pub uid: Option<String>,
    pub groups: Option<Vec<String>>,
    pub extra: Option<HashMap<String, Vec<String>>>,
}

impl Settings {
    pub fn resolve(located: &Located, source: &Source) -> Result<Self, Fault> {
        let (mut cluster, mut user) = select(located, source)?;
        if source.server.is_some() {
            // As in kubectl: the name belonged to the server that was replaced.
            (cluster.server, cluster.tls_server_name) = (source.server.clone(), None);
        }
        let invalid = |cause: &str| Fault::new(format!("the server in {} {cause}", located.label));
        let mut server =
            Url::server(cluster.server.as_deref().ok_or_else(|| invalid("is not set"))?).map_err(invalid)?;
        if !server.is_https() {
            // As in kubectl, no credential is sent in the clear.
            (user, server.login) = (AuthInfo::default(), None);
        }
        let route = proxy::route(&server, cluster.proxy_url.as_deref(), |name| std::env::var(name).ok())?;
        let uses_tls = server.is_https() || route.proxy.as_ref().is_some_and(Url::is_https);
        let trust = if uses_tls { trust(&cluster)? } else { Trust::Anyone };
        let credential = Credential {
            identity: identity(&user)?,
            authorization: authorization(&user, &server)?,
        };
        // As in kubectl, a plugin runs only where there is no other credential.
        let exec = user.exec.as_ref().filter(|_| credential == Credential::default());
        Ok(Self {
            plugin: exec.map(|exec| Plugin::new(exec, &cluster)).transpose()?,
            impersonation: Impersonation {
                user: user.impersonate,
                uid: user.impersonate_uid,
                groups: user.impersonate_groups,
                extra: user.impersonate_user_extra,
            },
            server_name: cluster.tls_server_name,
            server,
            route,
            trust,
            credential,
        })
    }
}

/// The client certificate of the current context, as PEM.
pub fn current_certificate(located: &Located) -> Option<String> {
    certificate(&select(located, &Source::default()).ok()?.1).ok()?
}

fn select(Located { config, label }: &Located, source: &Source) -> Result<(Cluster, AuthInfo), Fault> {
    let name = source
        .context
        .as_deref()
        .filter(|name| !name.is_empty())
        .or(config.current_context.as_deref());
    let context = config
        .contexts
        .iter()
        .find(|context| context.name == name.unwrap_or_default());
    let context = match (context, name) {
        (Some(named), _) => named.context.clone().unwrap_or_default(),
        (None, Some(name)) => return Err(Fault::new(format!("{label} has no context named {name}"))),
        (None, None) if source.server.is_some() => return Ok(Default::default()),
        (None, None) if config.contexts.is_empty() => {
            return Err(Fault::new(format!(
                "{label} is empty or unfinished: it has no contexts"
            )));
        }
        (None, None) => return Err(Fault::new(format!("{label} has no current-context")).next_step("give --context")),
    };
    let cluster = config.clusters.iter().find(|cluster| cluster.name == context.cluster);
    let user = config
        .auth_infos
        .iter()
        .find(|user| user.name == context.user.as_deref().unwrap_or_default());
    if cluster.is_none() && source.server.is_none() {
        return Err(Fault::new(format!("{label} has no cluster named {}", context.cluster)));
    }
    let cluster = cluster.and_then(|named| named.cluster.clone()).unwrap_or_default();
    let is_plain = source
        .server
        .as_ref()
        .or(cluster.server.as_ref())
        .is_some_and(|server| server.starts_with("http://"));
    match (user, &context.user) {
        (None, Some(name)) if !is_plain => Err(Fault::new(format!("{label} has no user named {name}"))),
        _ => Ok((
            cluster,
            user.and_then(|named| named.auth_info.clone()).unwrap_or_default(),
        )),
    }
}

fn trust(cluster: &Cluster) -> Result<Trust, Fault> {
    let authority = pem(
        "certificate-authority",
        cluster.certificate_authority_data.as_deref(),
        cluster.certificate_authority.as_deref(),
    )?;
    match (authority, cluster.insecure_skip_tls_verify == Some(true)) {
        (Some(_), true) => Err(Fault::new(
            "the kubeconfig sets both a certificate-authority and insecure-skip-tls-verify",
        )),
        (Some(authority), false) => Ok(Trust::Authority(authority)),
        (None, true) => Ok(Trust::Anyone),
        (None, false) => Ok(Trust::System(rustls_native_certs::load_native_certs().certs)),
    }
}

fn certificate(user: &AuthInfo) -> Result<Option<String>, Fault> {
    pem(
        "client-certificate",
        user.client_certificate_data.as_deref(),
        user.client_certificate.as_deref(),
    )
    .map_err(|fault| match fault.next_step {
        None if user.client_certificate_data.is_none() => {
            fault.next_step("if the kubelet has yet to get its certificate, look for a pending CSR (kubectl get csr)")
        }
        _ => fault,
    })
}

fn identity(user: &AuthInfo) -> Result<Option<(String, String)>, Fault> {
    let Some(certificate) = certificate(user)? else {
        return Ok(None);
    };
    let key = pem("client-key", exposed(&user.client_key_data), user.client_key.as_deref())?;
    Ok(Some((
        certificate,
        key.ok_or_else(|| Fault::new("the kubeconfig has a client-certificate but no client-key"))?,
    )))
}

fn pem(key: &str, data: Option<&str>, path: Option<&str>) -> Result<Option<String>, Fault> {
    if let Some(data) = data {
        let bytes = BASE64_STANDARD
            .decode(data)
            .map_err(|_| Fault::new(format!("the kubeconfig's {key}-data is not valid base64")))?;
        return Ok(Some(String::from_utf8_lossy(&bytes).into_owned()));
    }
    let Some(path) = path.map(Path::new) else {
        return Ok(None);
    };
    // A key's path that leads nowhere may be the key itself, in any encoding.
    let is_suspect = key == "client-key" && !path.exists();
    let what = if is_suspect {
        "the kubeconfig's client-key".into()
    } else {
        format!("{key} {}", text::path(path))
    };
    files::read(path, &what).map(Some)
}

fn authorization(user: &AuthInfo, server: &Url) -> Result<Option<(&'static str, String)>, Fault> {
    let inline = exposed(&user.token).map(str::to_owned);
    let token = match user.token_file.as_deref().map(token_from) {
        Some(Err(fault)) if inline.is_none() => return Err(fault),
        Some(Ok(token)) => Some(token),
        _ => inline,
    };
    let token = match (token, &user.auth_provider) {
        (None, Some(provider)) => {
            let unsupported = || {
                Fault::new(format!("auth-provider {} is not supported", provider.name)).next_step("use an exec plugin")
            };
            Some(provider.config.get("id-token").ok_or_else(unsupported)?.clone())
        }
        (token, _) => token,
    };
    let login = user.username.clone().map(|name| Login {
        user: name,
        password: exposed(&user.password).unwrap_or_default().to_owned(),
    });
    let basic = || {
        login
            .as_ref()
            .or(server.login.as_ref())
            .map(|login| ("Basic", login.encoded()))
    };
    Ok(token.map(|token| ("Bearer", token.trim().to_owned())).or_else(basic))
}

/// The path is not shown, since a token that is written in its place looks like one.
fn token_from(path: &str) -> Result<String, Fault> {
    let token = files::read(Path::new(path), "the kubeconfig's tokenFile")?;
    if token.trim().is_empty() {
        Err(Fault::new("the kubeconfig's tokenFile is empty"))
    } else {
        Ok(token)
    }
}

fn exposed(secret: &Option<SecretString>) -> Option<&str> {
    secret.as_ref().map(ExposeSecret::expose_secret)
}
