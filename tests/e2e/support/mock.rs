//! An HTTP server, for replies that no real API server can be made to give.

use super::node::listener;
use super::{Gate, gate};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

type Log = Mutex<Vec<(Instant, String)>>;

/// It is given the request, and where to write the raw reply.
pub trait Handler: Fn(&str, &mut dyn Write) -> std::io::Result<()> + Send + Sync + 'static {}

impl<F: Fn(&str, &mut dyn Write) -> std::io::Result<()> + Send + Sync + 'static> Handler for F {}

pub struct Mock {
    pub url: String,
    log: Arc<Log>,
}

impl Mock {
    pub fn start(handler: impl Handler) -> Self {
        Self::serving(None, handler)
    }

    pub fn always(status: u16, body: impl Into<String>) -> Self {
        let body = body.into();
        Self::start(move |_, out| reply(out, status, &body))
    }

    /// With the serving certificate of the cluster in this folder.
    pub fn tls(folder: &Path, handler: impl Handler) -> Self {
        let chain = vec![CertificateDer::from_pem_file(folder.join("server.crt")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(folder.join("server.key")).unwrap();
        let builder = rustls::ServerConfig::builder_with_provider(super::crypto());
        Self::serving(
            Some(Arc::new(
                builder
                    .with_safe_default_protocol_versions()
                    .unwrap()
                    .with_no_client_auth()
                    .with_single_cert(chain, key)
                    .unwrap(),
            )),
            handler,
        )
    }

    fn serving(tls: Option<Arc<rustls::ServerConfig>>, handler: impl Handler) -> Self {
        let listener = listener();
        let url = format!(
            "{}://{}",
            if tls.is_some() { "https" } else { "http" },
            listener.local_addr().unwrap()
        );
        let (mock, handler) = (
            Self {
                url,
                log: Arc::default(),
            },
            Arc::new(handler),
        );
        let log = mock.log.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (tls, handler, log) = (tls.clone(), handler.clone(), log.clone());
                std::thread::spawn(move || match tls {
                    Some(tls) => serve(
                        rustls::StreamOwned::new(rustls::ServerConnection::new(tls).unwrap(), client),
                        &*handler,
                        &log,
                    ),
                    None => serve(client, &*handler, &log),
                });
            }
        });
        mock
    }

    /// The gate, pointed at this server, with no credential.
    pub fn gate(&self, arguments: &str) -> Gate {
        gate(arguments).config("/dev/null").arg("--server").arg(&self.url)
    }

    /// When each request came, and its text.
    pub fn requests(&self) -> Vec<(Instant, String)> {
        self.log.lock().unwrap().clone()
    }
}

fn serve(client: impl Read + Write, handler: &impl Handler, log: &Log) -> std::io::Result<()> {
    let mut client = BufReader::new(client);
    loop {
        let mut request = String::new();
        while !request.ends_with("\r\n\r\n") {
            if client.read_line(&mut request)? == 0 {
                return Ok(());
            }
        }
        let length = request
            .lines()
            .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        client.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request)?;
        log.lock().unwrap().push((Instant::now(), request.clone()));
        handler(&request, client.get_mut())?;
    }
}

pub fn reply(out: &mut dyn Write, status: u16, body: &str) -> std::io::Result<()> {
    out.write_all(format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())
}

pub fn hang() -> std::io::Result<()> {
    loop {
        std::thread::park();
    }
}

/// A page of a list of this kind, which is the last if `next` is empty.
pub fn list(kind: &str, items: serde_json::Value, next: &str) -> String {
    serde_json::json!({"apiVersion": "v1", "kind": format!("{kind}List"), "metadata": {"continue": next}, "items": items}).to_string()
}
