//! The database's URL. No message quotes it, since a mistake can put the password in any part.

use std::net::IpAddr;

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tenon_store::StoreError;
use url::{ParseError, Url};

/// sqlx passes over any other, and a misspelt `sslmode` must not go unnoticed.
const PARAMETERS: [&str; 11] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];

pub struct Address {
    pub options: PgConnectOptions,
    /// For messages.
    pub shown: String,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, StoreError> {
        let wrong = |cause: &str| {
            StoreError::Unavailable(format!(
                "the store's URL {cause}; write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, \
                 with any of `@ / ? # %` in the password percent-encoded"
            ))
        };
        if !text.starts_with("postgres://") && !text.starts_with("postgresql://") {
            return Err(wrong("does not begin with postgres://"));
        }
        let url = Url::parse(text).or_else(|cause| match cause {
            // As libpq names a socket: postgres://USER@/DATABASE?host=FOLDER.
            ParseError::EmptyHost if text.contains("host=") => {
                Url::parse(&text.replacen("@/", "@localhost/", 1))
            }
            cause => Err(cause),
        });
        let url = url.map_err(|cause| wrong(&format!("cannot be read ({cause})")))?;
        if url.fragment().is_some() || url.path().contains('@') {
            return Err(wrong("has a `#` or an `@` out of place"));
        }
        if url.query_pairs().any(|(name, _)| !PARAMETERS.contains(&&*name)) {
            return Err(wrong(&format!("has a parameter other than {}", PARAMETERS.join(", "))));
        }
        let given = |wanted: &str| url.query_pairs().find(|(name, _)| name == wanted).map(|(_, value)| value);
        if given("sslmode").is_some_and(|mode| mode.parse::<PgSslMode>().is_err()) {
            return Err(wrong(
                "has an `sslmode` other than disable, prefer, require, verify-ca or verify-full",
            ));
        }
        let mut options = PgConnectOptions::from_url(&url)
            .map_err(|_| wrong("has a port that is no number, or a part that is not UTF-8"))?
            .disable_statement_logging();
        if given("sslmode").is_none() {
            let must_verify = given("sslrootcert").is_some() || !is_on_this_machine(&options);
            options = options.ssl_mode(if must_verify { PgSslMode::VerifyFull } else { PgSslMode::Prefer });
        }
        if options.get_application_name().is_none() {
            options = options.application_name("tenon");
        }
        let host = options.get_socket().map_or(options.get_host().into(), |socket| socket.to_string_lossy());
        let (user, port) = (options.get_username(), options.get_port());
        let shown = format!("{user}@{host}:{port}/{}", options.get_database().unwrap_or(user));
        Ok(Self { options, shown })
    }
}

fn is_on_this_machine(options: &PgConnectOptions) -> bool {
    let host = options.get_host().trim_matches(['[', ']']);
    options.get_socket().is_some()
        || host.starts_with('/')
        || host == "localhost"
        || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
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
            ("localhost/app?host=/run/postgresql", "Prefer"),
            ("/app?host=/run/postgresql", "Prefer"),
            ("/app?host=db.example", "VerifyFull"),
        ] {
            let address = Address::parse(&format!("postgres://ann@{rest}")).unwrap();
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
        ] {
            let message = Address::parse(url).err().expect(url).to_string();
            assert!(!message.contains("hunter2") && message.contains("write it as"), "{message}");
        }
        let address = Address::parse("postgres://ann:hunter2@db.example:5433/app?password=hunter2").unwrap();
        assert_eq!(address.shown, "ann@db.example:5433/app");
    }
}
