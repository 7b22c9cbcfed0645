//! A client for one server, with one credential, over one route.

use super::certificate::Certificate;
use super::credential::Credential;
use super::guard::{self, Transport};
use super::settings::Settings;
use super::tls;
use crate::fault::{Fault, Kind};
use crate::{blocking, text};
use futures_util::future::select_ok;
use http::header::{ACCEPT, AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, Response, Uri};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube::client::{Body, ConfigExt};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use std::error::Error;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};

/// hyper's own grows to 400 KiB for each connection. It also bounds a reply's headers.
const READ_BUFFER: usize = 64 << 10;

/// One type for every route, so that the HTTP client is compiled once.
type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<tokio::net::TcpStream>>, BoxError>;

impl Transport for legacy::Client<HttpsConnector<Dialer>, Body> {
    type Body = hyper::body::Incoming;

    async fn send(self, request: Request<Body>) -> Result<Response<Self::Body>, BoxError> {
        Ok(self.request(request).await?)
    }
}

pub struct Link {
    pub settings: Settings,
    pub client: kube::Client,
    /// A watch has a connection of its own, so that it never takes the one that the poll reuses.
    pub watch_client: kube::Client,
    pub certificate: Option<Certificate>,
    pub expires: Option<SystemTime>,
    received: Arc<AtomicUsize>,
    secrets: Vec<String>,
}

impl Link {
    pub fn new(settings: Settings, credential: &Credential, expires: Option<SystemTime>) -> Result<Self, Fault> {
        let (tls, certificate) = tls::configure(&settings.config, credential.identity.as_ref())?;
        let connector = connector(&settings, tls)?;
        let http = || {
            legacy::Client::builder(TokioExecutor::new())
                .http1_max_buf_size(READ_BUFFER)
                .build(connector.clone())
        };
        Ok(Self {
            certificate,
            expires,
            ..Self::over(http, settings, credential)?
        })
    }

    /// Each of its clients gets a transport of its own.
    pub(super) fn over<T: Transport>(
        transport: impl Fn() -> T,
        settings: Settings,
        credential: &Credential,
    ) -> Result<Self, Fault> {
        let config = kube_config(&settings, credential)?;
        let received = Arc::new(AtomicUsize::new(0));
        let client = || {
            let headers = config
                .extra_headers_layer()
                .map_err(|_| Fault::new("the kubeconfig's as, as-uid or as-groups cannot go in a header"))?;
            let (transport, received) = (transport(), received.clone());
            let count = move |bytes: usize| _ = received.fetch_add(bytes, Ordering::Relaxed);
            let guarded = tower::service_fn(move |request| guard::send(transport.clone(), request, count.clone()));
            let service = ServiceBuilder::new()
                .layer(config.base_uri_layer())
                .layer(headers)
                .service(guarded);
            Ok(kube::Client::new(service, "default"))
        };
        let logins = settings
            .route
            .proxy
            .iter()
            .chain([&settings.server])
            .filter_map(|url| url.login.as_ref());
        let mut secrets: Vec<String> = logins
            .flat_map(|login| [login.encoded(), login.password.clone()])
            .collect();
        secrets.extend(credential.authorization.iter().map(|(_, secret)| secret.clone()));
        secrets.retain(|secret| !secret.is_empty());
        Ok(Self {
            client: client()?,
            watch_client: client()?,
            settings,
            certificate: None,
            expires: None,
            received,
            secrets,
        })
    }

    /// How many bytes of replies have come over it.
    pub fn received(&self) -> usize {
        self.received.load(Ordering::Relaxed)
    }

    /// The server and the way to it: "https://a.test:6443 (no proxy)".
    pub fn label(&self) -> String {
        format!("{} ({})", self.settings.server, self.settings.route.description)
    }

    /// A server's words, which may echo the credential that it was sent.
    pub fn quote(&self, words: &str) -> String {
        text::quote(
            &self
                .secrets
                .iter()
                .fold(words.to_owned(), |words, secret| words.replace(secret, "(secret)")),
        )
    }

    /// Adds what the server never says: that our certificate is out of date.
    pub fn with_certificate_dates(&self, fault: Fault) -> Fault {
        match self
            .certificate
            .as_ref()
            .and_then(|certificate| certificate.date_problem(SystemTime::now()))
        {
            Some(problem) => Fault::of(fault.kind, format!("{}; the client certificate {problem}", fault.cause))
                .next_step(
                    "check this host's clock; renew the certificate, and look for a pending CSR (kubectl get csr)",
                ),
            None => fault,
        }
    }

    /// A failure to get a reply, by its innermost cause.
    pub fn unreachable(&self, error: &(dyn Error + 'static)) -> Fault {
        let is_connect = |cause: &(dyn Error + 'static)| cause.downcast_ref().is_some_and(legacy::Error::is_connect);
        let was_sent = !std::iter::successors(Some(error), |cause| (*cause).source()).any(is_connect);
        let mut cause = error;
        // An io::Error hides what it wraps from `source`.
        while let Some(inner) = cause
            .downcast_ref::<std::io::Error>()
            .and_then(|io| io.get_ref().map(|inner| inner as &dyn Error))
            .or(cause.source())
        {
            cause = inner;
        }
        let cause = cause.downcast_ref().map_or_else(|| cause.to_string(), tls::explain);
        let kind = if was_sent { Kind::Unanswered } else { Kind::Local };
        let fault = Fault::of(kind, format!("cannot reach {}: {}", self.label(), self.quote(&cause)));
        self.with_certificate_dates(match self.settings.route.proxy {
            Some(_) => fault.next_step(format!(
                "check the proxy; to go round one from the environment, add {} to NO_PROXY",
                self.settings.server.host
            )),
            None => fault,
        })
    }
}

fn kube_config(settings: &Settings, credential: &Credential) -> Result<kube::Config, Fault> {
    let mut config = settings.config.clone();
    let agent = concat!("node-gate/", env!("CARGO_PKG_VERSION"));
    for (name, value) in [(USER_AGENT, agent), (ACCEPT, "application/json, */*")] {
        config.headers.push((name, HeaderValue::from_static(value)));
    }
    if let Some((scheme, secret)) = &credential.authorization {
        config.headers.push((AUTHORIZATION, secret_header(scheme, secret)?));
    }
    Ok(config)
}

fn secret_header(scheme: &str, secret: &str) -> Result<HeaderValue, Fault> {
    let mut value = HeaderValue::try_from(format!("{scheme} {secret}"))
        .map_err(|_| Fault::new("the token holds a line break or another control character"))?;
    value.set_sensitive(true);
    Ok(value)
}

fn connector(settings: &Settings, tls: ClientConfig) -> Result<HttpsConnector<Dialer>, Fault> {
    let dialer = dialer(settings, &tls)?;
    let name = settings
        .config
        .tls_server_name
        .as_ref()
        .unwrap_or(&settings.server.host);
    let name = ServerName::try_from(name.clone())
        .map_err(|_| Fault::new("the server's host or tls-server-name is not a valid name"))?;
    let builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    Ok(builder
        .with_server_name_resolver(FixedServerNameResolver::new(name))
        .enable_http1()
        .wrap_connector(dialer))
}

fn dialer(settings: &Settings, tls: &ClientConfig) -> Result<Dialer, Fault> {
    let mut tcp = HttpConnector::new_with_resolver(tower::service_fn(look_up));
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // hyper shares this among a name's addresses, so that a dead one leaves time for the next.
    tcp.set_connect_timeout(Some(super::REQUEST_LIMIT));
    let Some(proxy) = &settings.route.proxy else {
        return Ok(Dialer::new(
            tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from),
        ));
    };
    let to_proxy = HttpsConnector::from((tcp, tls.clone()));
    let address = proxy.address(if proxy.is_https() { "https" } else { "http" });
    // hyper's proxy clients take 443 for any URL that has no port.
    let target = settings.server.address(&settings.server.scheme);
    let to_server = move |_: Uri| target.clone();
    if proxy.scheme.starts_with("socks") {
        let mut socks = SocksV5::new(address, to_proxy);
        if let Some(login) = proxy.login.clone() {
            socks = socks.with_auth(login.user, login.password);
        }
        return Ok(Dialer::new(
            socks
                .map_request(to_server)
                .map_err(|error| BoxError::from(error.to_string())),
        ));
    }
    let mut tunnel = Tunnel::new(address, to_proxy);
    if let Some(login) = &proxy.login {
        tunnel = tunnel.with_auth(secret_header("Basic", &login.encoded())?);
    }
    Ok(Dialer::new(tunnel.map_request(to_server).map_err(BoxError::from)))
}

/// The C library's look-up, on a thread that neither the deadline nor the exit waits for.
async fn look_up(name: Name) -> Result<std::vec::IntoIter<SocketAddr>, BoxError> {
    const HINT: &str = "if it is in /etc/hosts, write the name in lower case, with no closing dot, on a short line";
    // musl matches /etc/hosts letter for letter. Side by side, a miss in one spelling does not wait for DNS.
    let mut spellings = vec![name.to_string(), name.as_str().to_ascii_lowercase()];
    spellings.dedup();
    let look_ups = spellings.into_iter().map(|name| {
        Box::pin(async move {
            let job = format!("the look-up of {name}");
            let addresses = blocking::run(&job, move || (name, 0).to_socket_addrs()).await;
            addresses
                .map_err(|fault| fault.cause)?
                .map_err(|error| error.to_string())
        })
    });
    let (addresses, _) = select_ok(look_ups).await.map_err(|cause| format!("{cause}; {HINT}"))?;
    Ok(addresses)
}
