//! TLS that trusts one named authority and no other.
//!
//! sqlx always trusts the system's authorities as well, and takes neither a TLS configuration nor an
//! open stream. So Tenon makes such a connection itself, and sqlx reaches it through a Unix socket
//! in a private folder.

use std::fmt::Display;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixListener};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::bare_host;
use crate::failure::PgError;
use crate::statement::TIMEOUT;

/// The message by which a client asks PostgreSQL for TLS: its length, and the code 80877103.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];

/// The files are read for each connection, so that renewed ones take effect.
pub struct Tunnel {
    pub authority: PathBuf,
    pub checks_host: bool,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl Tunnel {
    /// Connects to the server, and returns options that lead sqlx to that one connection.
    pub async fn open(&self, options: &PgConnectOptions) -> Result<PgConnectOptions, PgError> {
        let mut server = self.handshake(options).await?;
        let no_socket = |cause: io::Error| {
            let remedy = "set TMPDIR to a folder that Tenon can write to, with a short path";
            PgError::permanent(format!("a socket for its TLS connection cannot be made: {cause}"), remedy)
        };
        let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir();
        let folder = folder.map_err(no_socket)?;
        let socket = folder.path().join(format!(".s.PGSQL.{}", options.get_port()));
        let listener = UnixListener::bind(socket).map_err(no_socket)?;
        let options = options.clone().socket(folder.path()).ssl_mode(PgSslMode::Disable);
        tokio::spawn(async move {
            let relaying = async {
                let (mut client, _) = timeout(TIMEOUT, listener.accept()).await??;
                drop((listener, folder));
                // Both directions end together, or a silent server would keep this task for ever.
                let (mut from_client, mut to_client) = client.split();
                let (mut from_server, mut to_server) = io::split(&mut server);
                tokio::select! {
                    sent = io::copy(&mut from_client, &mut to_server) => sent,
                    received = io::copy(&mut from_server, &mut to_client) => received,
                }
            };
            if let Err(error) = relaying.await {
                tracing::debug!(%error, "a TLS connection to PostgreSQL broke");
            }
            // PostgreSQL logs a complaint about a connection that ends without this notice.
            let _ = timeout(TIMEOUT, server.shutdown()).await;
        });
        Ok(options)
    }

    async fn handshake(&self, options: &PgConnectOptions) -> Result<TlsStream<TcpStream>, PgError> {
        let (connector, host) = (TlsConnector::from(Arc::new(self.config()?)), bare_host(options));
        let name = ServerName::try_from(host.to_owned()).map_err(tls_error)?;
        let mut stream = TcpStream::connect((host, options.get_port())).await?;
        stream.set_nodelay(true)?;
        stream.write_all(&SSL_REQUEST).await?;
        if stream.read_u8().await? != b'S' {
            return Err(tls_error("server does not support TLS"));
        }
        Ok(connector.connect(name, stream).await?)
    }

    fn config(&self) -> Result<ClientConfig, PgError> {
        let mut roots = RootCertStore::empty();
        if roots.add_parsable_certificates(certificates("sslrootcert", &self.authority)?).0 == 0 {
            return Err(unreadable("sslrootcert", "it holds no certificate"));
        }
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far quicker to build")]
        let provider = ring::default_provider();
        let algorithms = provider.signature_verification_algorithms;
        let verifier = CertificateVerifier { roots, algorithms, checks_host: self.checks_host };
        let config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .map_err(tls_error)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => {
                let key = PrivateKeyDer::from_pem_slice(&pem("sslkey", key)?)
                    .map_err(|cause| unreadable("sslkey", cause))?;
                config.with_client_auth_cert(certificates("sslcert", certificate)?, key).map_err(tls_error)
            }
            (None, None) => Ok(config.with_no_client_auth()),
            _ => Err(PgError::permanent("it has only one of `sslcert` and `sslkey`", "give both or neither")),
        }
    }
}

/// A value may be the PEM text itself, since some platforms offer variables and no files.
fn pem(parameter: &str, value: &Path) -> Result<Vec<u8>, PgError> {
    match value.as_os_str().as_encoded_bytes().trim_ascii() {
        text if text.starts_with(b"-----BEGIN") => Ok(text.to_vec()),
        _ => std::fs::read(value).map_err(|cause| unreadable(parameter, cause)),
    }
}

fn certificates(parameter: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>, PgError> {
    CertificateDer::pem_slice_iter(&pem(parameter, file)?)
        .collect::<Result<_, _>>()
        .map_err(|cause| unreadable(parameter, cause))
}

/// Runs wait for such a file, since it may be in the middle of being renewed.
fn unreadable(parameter: &str, cause: impl Display) -> PgError {
    let remedy = "check that it is a PEM file that Tenon may read";
    PgError::outage(format!("the file of `{parameter}` cannot be used ({cause})"), remedy)
}

fn tls_error(cause: impl Display) -> PgError {
    sqlx::Error::Tls(cause.to_string().into()).into()
}

/// Unlike rustls's own verifier, this one can leave the host name unchecked, as `verify-ca` does.
#[derive(Debug)]
struct CertificateVerifier {
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
    checks_host: bool,
}

impl ServerCertVerifier for CertificateVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &self.roots,
            intermediates,
            now,
            self.algorithms.all,
        )?;
        if self.checks_host {
            verify_server_name(&parsed, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
