//! From the cluster's secret to mutual TLS.
//!
//! The secret, salted by the warehouse, gives the key of a certificate authority, so every node derives the same one.
//! Each process has it sign a key of its own, and accepts only peers whose keys it has signed.

use std::num::NonZeroU32;
use std::os::unix::ffi::OsStringExt;

use aws_lc_rs::pbkdf2;
use aws_lc_rs::signature::Ed25519KeyPair;
use oribi_types::{Error, Result, error};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PKCS_ED25519};
use rustls::CertificateError;
use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};
use uuid::Uuid;

const VARIABLE: &str = "ORIBI_CLUSTER_SECRET";
const MIN_SECRET_BYTES: usize = 16;
/// Whoever connects sees a certificate, and can test guesses at the secret against it. This makes each guess dear.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();
/// What every node is called. A node proves that it belongs, and not which one it is.
const NODE_NAME: &str = "node.oribi.invalid";

/// It has no `Debug` or `Display`, so that it cannot reach a log.
pub struct Secret(Vec<u8>);

impl Secret {
    pub fn from_environment() -> Result<Secret> {
        let bytes = std::env::var_os(VARIABLE).unwrap_or_default().into_vec();
        // One that was read from a file often ends in a newline.
        let secret = bytes.trim_ascii();
        if secret.len() < MIN_SECRET_BYTES {
            let error =
                error!(InvalidParameterValue, "a cluster needs {VARIABLE}, of {MIN_SECRET_BYTES} bytes or more");
            return Err(error.with_hint("Make one with `openssl rand -hex 32`, and give every node the same."));
        }
        Ok(Secret(secret.to_vec()))
    }

    pub(super) fn tls(&self, warehouse: Uuid) -> Result<(ClientTlsConfig, ServerTlsConfig)> {
        let (name, mut seed) = (format!("Oribi cluster {warehouse}"), [0; 32]);
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ITERATIONS, name.as_bytes(), &self.0, &mut seed);
        let key = Ed25519KeyPair::from_seed_unchecked(&seed).map_err(Error::internal)?;
        let key = key.to_pkcs8v1().map_err(Error::internal)?;
        let (authority, identity) = certify(&name, key.as_ref()).map_err(Error::internal)?;
        let client = ClientTlsConfig::new().domain_name(NODE_NAME).ca_certificate(authority.clone());
        Ok((client.identity(identity.clone()), ServerTlsConfig::new().client_ca_root(authority).identity(identity)))
    }
}

fn certify(name: &str, authority_key: &[u8]) -> Result<(Certificate, Identity), rcgen::Error> {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, name);
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::try_from(authority_key)?)?;
    let key = KeyPair::generate_for(&PKCS_ED25519)?;
    let certificate = CertificateParams::new([NODE_NAME.to_owned()])?.signed_by(&key, &authority)?;
    Ok((Certificate::from_pem(authority.pem()), Identity::from_pem(certificate.pem(), key.serialize_pem())))
}

/// Whether a peer's authority has this warehouse's name but another key. That of another warehouse is merely unknown.
pub(super) fn is_other_secret(cause: &(dyn std::error::Error + 'static)) -> bool {
    let tls = cause.downcast_ref::<std::io::Error>().and_then(|io| io.get_ref()?.downcast_ref());
    matches!(tls, Some(rustls::Error::InvalidCertificate(CertificateError::BadSignature)))
}
