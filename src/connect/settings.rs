//! Resolves a kubeconfig's context into all that a connection needs, with its files read.

use super::certificate::all_in;
use super::credential::Credential;
use super::locate::Located;
use super::plugin::Plugin;
use super::proxy::{self, Route};
use super::{Login, Source, Url, files};
use crate::fault::Fault;
use crate::text;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::config::{AuthInfo, Cluster, Config};
use secrecy::{ExposeSecret, SecretString};
use std::path::Path;

pub struct Settings {
    /// Whom to trust, under which name, and whom to impersonate.
    pub config: Config,
    pub server: Url,
    pub route: Route,
    pub credential: Credential,
    pub plugin: Option<Plugin>,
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
        let mut config = Config::new(server.uri.clone());
        config.root_cert = if uses_tls {
            trusted_certificates(&cluster)?
        } else {
            None
        };
        config.accept_invalid_certs = config.root_cert.is_none();
        let credential = Credential {
            identity: identity(&user)?,
            authorization: authorization(&user, &server)?,
        };
        // As in kubectl, a plugin runs only where there is no other credential.
        let exec = user.exec.as_ref().filter(|_| credential == Credential::default());
        let plugin = exec.map(|exec| Plugin::new(exec, &cluster)).transpose()?;
        (config.tls_server_name, config.auth_info) = (cluster.tls_server_name, user);
        Ok(Self {
            config,
            server,
            route,
            credential,
            plugin,
        })
    }

    /// All that a connection depends on. It is kept for as long as this stays the same.
    pub fn in_use(&self) -> impl PartialEq {
        let (config, user) = (&self.config, &self.config.auth_info);
        let destination = (&self.server, &self.route, &config.root_cert, &config.tls_server_name);
        let name = (&user.impersonate, &user.impersonate_uid);
        let groups = (&user.impersonate_groups, &user.impersonate_user_extra);
        (destination, &self.credential, &self.plugin, name, groups)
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

/// In DER. With `None`, any server is trusted.
fn trusted_certificates(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>, Fault> {
    let (data, path) = (&cluster.certificate_authority_data, &cluster.certificate_authority);
    let authority = pem("certificate-authority", data.as_deref(), path)?;
    let (certificates, lack) = match (authority, cluster.insecure_skip_tls_verify == Some(true)) {
        (None, true) => return Ok(None),
        (Some(_), true) => (
            Vec::new(),
            "the kubeconfig sets both a certificate-authority and insecure-skip-tls-verify",
        ),
        (Some(pem), false) => (
            all_in(&pem),
            "the certificate-authority holds no complete PEM certificate",
        ),
        (None, false) => (
            rustls_native_certs::load_native_certs().certs,
            "the kubeconfig has no certificate-authority, and this host has no CA store",
        ),
    };
    if certificates.is_empty() {
        return Err(Fault::new(lack));
    }
    Ok(Some(certificates.iter().map(|der| der.to_vec()).collect()))
}

fn certificate(user: &AuthInfo) -> Result<Option<String>, Fault> {
    let data = user.client_certificate_data.as_deref();
    pem("client-certificate", data, &user.client_certificate).map_err(|fault| match (data, &fault.next_step) {
        (None, None) => {
            fault.next_step("if the kubelet has yet to get its certificate, look for a pending CSR (kubectl get csr)")
        }
        _ => fault,
    })
}

fn identity(user: &AuthInfo) -> Result<Option<(String, String)>, Fault> {
    let Some(certificate) = certificate(user)? else {
        return Ok(None);
    };
    match pem("client-key", exposed(&user.client_key_data), &user.client_key)? {
        Some(key) => Ok(Some((certificate, key))),
        None => Err(Fault::new("the kubeconfig has a client-certificate but no client-key")),
    }
}

fn pem(key: &str, data: Option<&str>, path: &Option<String>) -> Result<Option<String>, Fault> {
    if let Some(data) = data {
        let bytes = BASE64_STANDARD
            .decode(data)
            .map_err(|_| Fault::new(format!("the kubeconfig's {key}-data is not valid base64")))?;
        return Ok(Some(String::from_utf8_lossy(&bytes).into_owned()));
    }
    let Some(path) = path.as_deref().map(Path::new) else {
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
    if let Some(token) = token {
        return Ok(Some(("Bearer", token.trim().to_owned())));
    }
    if let Some(provider) = &user.auth_provider {
        let unsupported = Fault::new(format!("auth-provider {} is not supported", provider.name));
        let token = provider
            .config
            .get("id-token")
            .ok_or(unsupported.next_step("use an exec plugin"))?;
        return Ok(Some(("Bearer", token.trim().to_owned())));
    }
    let login = user.username.clone().map(|name| Login {
        user: name,
        password: exposed(&user.password).unwrap_or_default().to_owned(),
    });
    Ok(login.or(server.login.clone()).map(|login| ("Basic", login.encoded())))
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
