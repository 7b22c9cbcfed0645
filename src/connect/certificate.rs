//! What an X.509 certificate says about itself.

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use std::time::SystemTime;
use x509_cert::certificate::{CertificateInner, Raw};
use x509_cert::der::Decode;

/// The certificates in a PEM text, up to any that is damaged or half written.
pub fn all_in(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes())
        .map_while(Result::ok)
        .collect()
}

#[derive(Clone, Debug)]
pub struct Certificate {
    pub common_name: Option<String>,
    pub not_before: SystemTime,
    pub not_after: SystemTime,
    pub public_key: Vec<u8>,
    is_rsa: bool,
}

impl Certificate {
    pub fn parse(der: &[u8]) -> Option<Self> {
        const RSA: &str = "1.2.840.113549.1.1.1";
        let certificate = CertificateInner::<Raw>::from_der(der).ok()?;
        let body = certificate.tbs_certificate();
        let key = body.subject_public_key_info();
        Some(Self {
            common_name: body
                .subject()
                .common_name()
                .ok()
                .flatten()
                .map(|name| name.value().into_owned()),
            not_before: body.validity().not_before.to_system_time(),
            not_after: body.validity().not_after.to_system_time(),
            public_key: key.subject_public_key.raw_bytes().to_vec(),
            is_rsa: key.algorithm.oid.to_string() == RSA,
        })
    }

    /// "expired on ...", if it is not valid now.
    pub fn date_problem(&self, now: SystemTime) -> Option<String> {
        if now > self.not_after {
            Some(format!(
                "expired on {}",
                humantime::format_rfc3339_seconds(self.not_after)
            ))
        } else if now < self.not_before {
            Some(format!(
                "is not yet valid, until {}",
                humantime::format_rfc3339_seconds(self.not_before)
            ))
        } else {
            None
        }
    }

    /// The kind of key, if it is one that Go accepts and ring does not.
    pub fn unsupported_key(&self) -> Option<String> {
        const P521_POINT_BYTES: usize = 133;
        // An RSA key is its modulus and under 16 bytes more.
        let rsa_bits = self.public_key.len() / 16 * 128;
        match self.is_rsa {
            true if !(2048..=4096).contains(&rsa_bits) => Some(format!("RSA-{rsa_bits}")),
            false if self.public_key.len() == P521_POINT_BYTES => Some("P-521".into()),
            _ => None,
        }
    }
}
