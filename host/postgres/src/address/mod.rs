//! The database's URL. No message quotes it, since a mistake can put the password in any part.

mod parameters;
mod tls;
mod tunnel;

use std::net::IpAddr;
use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection};
use tenon_base::StoreError;
use url::{ParseError, Url};

use self::parameters::UrlParameters;
use self::tunnel::Tunnel;
use crate::failure::PgError;
use crate::pool::with_timeout;

pub const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct DatabaseUrl {
    options: PgConnectOptions,
    /// The tunnel, if the certificate must come from a named authority.
    tunnel: Option<Tunnel>,
    connect_timeout: Duration,
    /// Prisma's name for `store_connections`.
    pub connection_limit: Option<u16>,
    /// Whether `target_session_attrs` rules out a standby, or any read-only session.
    pub target: SessionTarget,
    /// The database's location without the password, for messages.
    pub shown: String,
}

/// The sessions that `target_session_attrs` accepts.
#[derive(Clone, Copy)]
pub enum SessionTarget {
    Any,
    Primary,
    ReadWrite,
}

impl DatabaseUrl {
    pub fn parse(text: &str) -> Result<Self, StoreError> {
        let url = parse_url(text)?;
        let parameters = UrlParameters::of(&url)?;
        let options = PgConnectOptions::from_url(&UrlParameters::for_sqlx(url))
            .map_err(|_| malformed("has a port that is no number, or a part that is not UTF-8"))?;
        if options.get_host().contains(',') {
            return Err(several_hosts());
        }
        // Tenon reads no floats, and PgBouncer refuses the parameter.
        let mut options = options.disable_statement_logging().extra_float_digits(None);
        if options.get_application_name().is_none() {
            options =
                options.application_name(parameters.get("fallback_application_name").unwrap_or("tenon"));
        }
        let (mode, tunnel) = tls::choose(&parameters, &options)?;
        // sqlx reads PGSSLROOTCERT itself, even where the URL overrides it. Only the tunnel uses a named CA.
        let options = options.ssl_mode(mode).ssl_root_cert_from_pem(Vec::new());
        let connect_timeout = match parameters.number::<i32>("connect_timeout")? {
            None => DEFAULT_CONNECT_TIMEOUT,
            Some(..=0) => Duration::MAX,
            Some(seconds) => Duration::from_secs(seconds.unsigned_abs().into()),
        };
        let target = match parameters.get("target_session_attrs") {
            Some("primary") => SessionTarget::Primary,
            Some("read-write") => SessionTarget::ReadWrite,
            _ => SessionTarget::Any,
        };
        let connection_limit = parameters.number("connection_limit")?;
        let host = options.get_socket().map_or(options.get_host().into(), |socket| socket.to_string_lossy());
        let (user, port) = (options.get_username(), options.get_port());
        let shown = format!("{user}@{host}:{port}/{}", options.get_database().unwrap_or(user));
        Ok(Self { options, tunnel, connect_timeout, connection_limit, target, shown })
    }

    /// Opens a connection on which nothing has been sent yet.
    pub async fn connect(&self) -> Result<PgConnection, PgError> {
        let connecting = async { Ok(PgConnection::connect_with(&self.options_for_one().await?).await?) };
        with_timeout(self.connect_timeout, Box::pin(connecting)).await
    }

    /// Options with which sqlx can make one connection.
    pub async fn options_for_one(&self) -> Result<PgConnectOptions, PgError> {
        match &self.tunnel {
            Some(tunnel) => tunnel.open(&self.options).await,
            None => Ok(self.options.clone()),
        }
    }

    pub fn application_name(&self) -> Option<&str> {
        self.options.get_application_name()
    }
}

fn parse_url(text: &str) -> Result<Url, StoreError> {
    let Some(rest) = text.strip_prefix("postgres://").or(text.strip_prefix("postgresql://")) else {
        return Err(malformed("does not begin with postgres://"));
    };
    let authority = rest.split(['/', '?']).next().and_then(|authority| authority.rsplit('@').next());
    if authority.is_some_and(|hosts| hosts.contains(',')) {
        return Err(several_hosts());
    }
    let url = Url::parse(text).or_else(|cause| match cause {
        // As libpq names a socket: postgres://USER@/DATABASE?host=FOLDER.
        ParseError::EmptyHost if text.contains("host=") => Url::parse(&text.replacen("@/", "@localhost/", 1)),
        cause => Err(cause),
    });
    let url = url.map_err(|cause| malformed(&format!("cannot be read ({cause})")))?;
    if url.fragment().is_some() || url.path().contains('@') {
        return Err(malformed("has a `#` or an `@` out of place"));
    }
    Ok(url)
}

fn refusal(cause: &str, remedy: &str) -> StoreError {
    StoreError::Unavailable(format!("the store's URL {cause}; {remedy}"))
}

fn malformed(cause: &str) -> StoreError {
    let remedy = "write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, \
                  with any of `@ / ? # %` in the password percent-encoded";
    refusal(cause, remedy)
}

fn several_hosts() -> StoreError {
    refusal("names several hosts", "give one address that always leads to the primary")
}

fn is_socket(options: &PgConnectOptions) -> bool {
    options.get_socket().is_some() || options.get_host().starts_with('/')
}

fn is_loopback(options: &PgConnectOptions) -> bool {
    let host = bare_host(options);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The host, without the brackets of an IPv6 address.
fn bare_host(options: &PgConnectOptions) -> &str {
    options.get_host().trim_matches(['[', ']'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn off_this_machine_the_certificate_is_verified_unless_the_url_says_otherwise() {
        for (rest, mode) in [
            ("db.example/app", "VerifyFull"),
            ("192.0.2.1/app", "VerifyFull"),
            ("localhost.example/app", "VerifyFull"),
            ("localhost/app?host=db.example", "VerifyFull"),
            ("localhost/app?sslrootcert=ca.pem", "VerifyFull"),
            ("db.example/app?sslmode=disable", "Disable"),
            ("localhost/app", "Prefer"),
            ("127.0.0.1/app", "Prefer"),
            ("[::1]/app", "Prefer"),
            ("localhost/app?host=/run/postgresql", "Disable"),
            ("/app?host=/run/postgresql&sslmode=require", "Disable"),
            ("db.example/app?sslmode=require&channel_binding=require", "VerifyFull"),
            ("db.example/app?sslmode=require&sslrootcert=ca.pem", "VerifyCa"),
            ("db.example/app?sslmode=verify-ca&sslrootcert=ca.pem", "VerifyCa"),
            ("localhost/app?sslrootcert=system", "VerifyFull"),
            ("/app?host=db.example", "VerifyFull"),
        ] {
            let address = DatabaseUrl::parse(&format!("postgres://ann@{rest}")).unwrap();
            assert_eq!(format!("{:?}", address.options.get_ssl_mode()), mode, "{rest}");
        }
    }

    #[test]
    fn no_mistake_shows_the_password() {
        for url in [
            "mysql://ann:hunter2@db.example/app",
            "host=db.example password=hunter2",
            "postgres://ann:hunter2/app",
            "postgres://ann:12/hunter2@db.example/app",
            "postgres://ann:12?hunter2@db.example/app",
            "postgres://ann:12#hunter2@db.example/app",
            "postgres://ann:a@b/hunter2@db.example/app",
            "postgres://ann@db.example/app?pasword=hunter2",
            "postgres://ann@db.example/app?sslmode=hunter2",
            "postgres://ann@db.example/app?port=hunter2",
            "postgres://ann@db.example/app?connect_timeout=hunter2",
            "postgres://ann@db.example/app?channel_binding=hunter2",
            "postgres://ann@db.example/app?sslpassword=hunter2",
        ] {
            let message = DatabaseUrl::parse(url).err().expect(url).to_string();
            assert!(!message.contains("hunter2") && message.contains("; "), "{message}");
        }
        let address =
            DatabaseUrl::parse("postgres://ann:hunter2@db.example:5433/app?password=hunter2").unwrap();
        assert_eq!(address.shown, "ann@db.example:5433/app");
    }
}
