//! TLS set-up that accepts what kubectl accepts, as far as rustls can.

use super::certificate::{self, Certificate};
use crate::fault::Fault;
use kube::Config;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::SystemTime;

const SUPPORTED_KEYS: &str = "RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519";

/// The configuration, and the client certificate in it.
pub fn configure(
    config: &Config,
    identity: Option<&(String, String)>,
) -> Result<(ClientConfig, Option<Certificate>), Fault> {
    let provider = Arc::new(provider());
    let verifier = Verifier::new(config, provider.signature_verification_algorithms);
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| Fault::new(error.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let Some((chain, key)) = identity else {
        return Ok((builder.with_no_client_auth(), None));
    };
    let (key, certificate) = certified_key(chain, key, &provider)?;
    Ok((
        builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
        certificate,
    ))
}

/// Whether the server has a certificate at all. Nothing is sent, so it does not matter whose it is.
pub async fn completes_handshake(address: SocketAddr) -> bool {
    let mut config = Config::new(http::Uri::default());
    config.accept_invalid_certs = true;
    let (Ok((tls, _)), Ok(stream)) = (configure(&config, None), tokio::net::TcpStream::connect(address).await) else {
        return false;
    };
    let connector = tokio_rustls::TlsConnector::from(Arc::new(tls));
    connector.connect(address.ip().into(), stream).await.is_ok()
}

fn provider() -> CryptoProvider {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but aws-lc would add megabytes"
    )]
    let default = rustls::crypto::ring::default_provider();
    // rustls would begin with P-384, which costs each side a millisecond. Servers in FIPS mode have P-256 too.
    CryptoProvider {
        kx_groups: vec![SECP256R1, X25519, SECP384R1],
        ..default
    }
}

/// rustls's own pairing refuses X.509 v1 certificates, which API servers accept.
fn certified_key(
    chain: &str,
    key: &str,
    provider: &CryptoProvider,
) -> Result<(CertifiedKey, Option<Certificate>), Fault> {
    let chain = certificate::all_in(chain);
    let leaf = chain
        .first()
        .ok_or_else(|| Fault::new("the client-certificate holds no complete PEM certificate"))?;
    let certificate = Certificate::parse(leaf);
    if key.contains("ENCRYPTED") {
        return Err(Fault::new("the client-key is encrypted with a password"));
    }
    let labelled = PrivateKeyDer::from_pem_slice(key.as_bytes())
        .map_err(|_| Fault::new("the client-key holds no complete PEM private key"))?;
    // Go goes by a key's content, not by its PEM label.
    let sniffed = PrivateKeyDer::try_from(labelled.secret_der().to_vec());
    let Ok(key) = provider.key_provider.load_private_key(sniffed.unwrap_or(labelled)) else {
        let kind = certificate.as_ref().and_then(Certificate::unsupported_key);
        let kind = kind.as_deref().unwrap_or("damaged, or of a kind");
        let cause = format!("the client-key is {kind}, which the TLS library does not support");
        return Err(Fault::new(cause).next_step(format!("use {SUPPORTED_KEYS}")));
    };
    if let (Some(certificate), Some(public_key)) = (&certificate, key.public_key())
        && !public_key.ends_with(&certificate.public_key)
    {
        return Err(Fault::new("the client-key does not belong to the client-certificate"));
    }
    Ok((CertifiedKey::new(chain, key), certificate))
}

#[derive(Debug)]
struct Verifier {
    trusts_anyone: bool,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn new(config: &Config, algorithms: WebPkiSupportedAlgorithms) -> Self {
        let trusted: Vec<_> = config
            .root_cert
            .iter()
            .flatten()
            .map(|der| der.clone().into())
            .collect();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.clone());
        Self {
            trusts_anyone: config.accept_invalid_certs,
            trusted,
            roots,
            algorithms,
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.trusts_anyone {
            return Ok(ServerCertVerified::assertion());
        }
        let described = Certificate::parse(leaf);
        if let Some(problem) = described.as_ref().and_then(|leaf| leaf.date_problem(SystemTime::now())) {
            return Err(Error::General(format!("the server's certificate {problem}")));
        }
        let parsed = ParsedCertificate::try_from(leaf)?;
        // Like Go, take a certificate that is itself in the trusted set: a pinned leaf, or a CA that serves.
        if described.is_none() || !self.trusted.contains(leaf) {
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, chain, now, self.algorithms.all)?;
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.trusts_anyone {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls12_signature(message, leaf, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.trusts_anyone {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls13_signature(message, leaf, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// A TLS failure in an operator's words.
pub fn explain(error: &Error) -> String {
    const UNTRUSTED: &str = "the server's certificate is not signed by a trusted certificate-authority";
    match error {
        Error::General(cause) => cause.clone(),
        Error::InvalidCertificate(CertificateError::UnknownIssuer) => UNTRUSTED.into(),
        // ring gives the same error for a wrong signature as for a key that it lacks.
        Error::InvalidCertificate(CertificateError::BadSignature) => {
            format!("{UNTRUSTED}, or one of the two has an RSA key below 2048 bits")
        }
        Error::InvalidCertificate(
            CertificateError::UnsupportedSignatureAlgorithmContext { .. }
            | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. },
        ) => format!("the server or its CA signs with P-521, SHA-1 or the like; supported are {SUPPORTED_KEYS}"),
        Error::InvalidCertificate(CertificateError::Other(other)) if other.to_string().contains("CaUsedAsEndEntity") => {
            "the server's certificate is a CA certificate, which is accepted only if it is in the certificate-authority itself".into()
        }
        Error::AlertReceived(AlertDescription::HandshakeFailure) => {
            format!("the server refused the TLS handshake, as it does if its key is P-521; supported are {SUPPORTED_KEYS}")
        }
        Error::InvalidMessage(_) => "the reply is not TLS; check the scheme and the port".into(),
        error => format!("TLS: {error}"),
    }
}
