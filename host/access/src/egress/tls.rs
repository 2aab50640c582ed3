//! Explains a failed TLS handshake, for all of Tenon's HTTP clients.

use tenon_base::{ErrorMessage, message};

use std::error::Error;
use std::io;

use rustls::CertificateError;

const TRUST: &str = "if you trust its issuer, add the issuer's certificate to the system's, or to a file \
                     that SSL_CERT_FILE names";

/// Returns the cause and the remedy if the TLS handshake failed, as text to put after a server's name.
pub fn explain_tls_failure(error: &reqwest::Error) -> Option<ErrorMessage> {
    Some(match find(error)? {
        // In TLS 1.3 this refusal comes after the client has finished connecting.
        rustls::Error::AlertReceived(rustls::AlertDescription::CertificateRequired) => message!(
            "it asks for a TLS client certificate, which Tenon cannot present";
            "reach it through a proxy that does"
        )
        .to_owned(),
        _ if !error.is_connect() => return None,
        rustls::Error::InvalidCertificate(problem) => explain_certificate(problem),
        rustls::Error::InvalidMessage(_) => {
            message!("it does not speak TLS"; "if it serves plain HTTP, begin its address with http://")
        }
        other => message!("TLS failed ({other})"; "check that it offers TLS 1.2 or 1.3 under this host name"),
    })
}

fn explain_certificate(problem: &CertificateError) -> ErrorMessage {
    let (cause, remedy) = match problem {
        CertificateError::UnknownIssuer => ("is not from a trusted issuer".to_owned(), TRUST),
        CertificateError::Expired | CertificateError::ExpiredContext { .. } => {
            ("has expired".to_owned(), "have it renewed, or correct this machine's clock")
        }
        CertificateError::NotValidYet | CertificateError::NotValidYetContext { .. } => {
            ("is not valid yet".to_owned(), "check this machine's clock")
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => (
            "is for another host name".to_owned(),
            "use a name that the certificate lists, or have this one added to its subjectAltName",
        ),
        // This is what `openssl req -x509` makes by default. rustls gives the case no variant.
        CertificateError::Other(other) if format!("{other:?}").contains("CaUsedAsEndEntity") => (
            "is an issuer's own, as a self-signed one often is".to_owned(),
            "give the server one that is marked CA:FALSE, and name its issuer's file in SSL_CERT_FILE",
        ),
        other => (format!("is not valid ({other})"), "have it replaced"),
    };
    message!("its TLS certificate {cause}"; "{remedy}")
}

fn find<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    // The `source` of an I/O error skips the error that it wraps.
    let inner = match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped as &(dyn Error + 'static)),
        None => error.source(),
    };
    error.downcast_ref().or_else(|| find(inner?))
}
