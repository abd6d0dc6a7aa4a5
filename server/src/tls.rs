//! The server's certificate: the one given, or a self-signed one.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use pgwire::tokio::TlsAcceptor;
use pgwire::tokio::tokio_rustls::rustls::ServerConfig;
use pgwire::tokio::tokio_rustls::rustls::crypto::aws_lc_rs;
use pgwire::tokio::tokio_rustls::rustls::pki_types::pem::PemObject;
use pgwire::tokio::tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub struct Tls {
    pub acceptor: TlsAcceptor,
    pub https: TlsAcceptor,
    /// The chain as PEM, which SCRAM binds a login to.
    pub certificates: Vec<u8>,
}

pub fn load(certificate: Option<&Path>, key: Option<&Path>) -> Result<Tls> {
    let read = |path: &Path| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    let (certificates, key) = match (certificate, key) {
        (Some(certificate), Some(key)) => (read(certificate)?, read(key)?),
        (None, None) => {
            let made = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
            (made.cert.pem().into_bytes(), made.signing_key.serialize_pem().into_bytes())
        }
        _ => bail!("--tls-cert and --tls-key must be given together"),
    };
    let chain = CertificateDer::pem_slice_iter(&certificates).collect::<Result<_, _>>();
    let chain = chain.context("--tls-cert is not a PEM certificate chain")?;
    let key = PrivateKeyDer::from_pem_slice(&key).context("--tls-key is not an unencrypted PEM private key")?;
    let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .context("cannot use --tls-cert with --tls-key")?;
    let acceptor = |protocol: &str| {
        let mut config = config.clone();
        config.alpn_protocols = vec![protocol.into()];
        TlsAcceptor::from(Arc::new(config))
    };
    Ok(Tls { acceptor: acceptor("postgresql"), https: acceptor("http/1.1"), certificates })
}
