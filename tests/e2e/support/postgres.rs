//! A private PostgreSQL cluster on a free loopback port, from what `scripts/install-postgres` installs.
//!
//! The store's own tests and the benchmark include this file too.

#![allow(dead_code, reason = "each of its users needs a part")]

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

pub const PASSWORD: &str = "open-sesame";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// Unoptimised, SCRAM takes a tenth of a second, so only the role `careful` uses it.
const ACCESS: &str = "local all postgres trust
host all careful 127.0.0.1/32 scram-sha-256
host all tenon 127.0.0.1/32 password
";

/// The role `tenon` owns each database, and has no other privilege.
pub struct Postgres {
    pub dir: PathBuf,
    pub port: u16,
    pub owner: Option<u32>,
    databases: AtomicU32,
    /// Stops and deletes the cluster when its input closes, which even the death of this process does.
    janitor: Child,
}

impl Postgres {
    /// One for the whole process, for tests that do not stop it. Each takes a [`Postgres::database`].
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(Postgres::new);
        &SHARED
    }

    /// A running cluster with PostgreSQL's default settings, but for room for 300 connections.
    pub fn new() -> Self {
        Self::with_settings("")
    }

    /// With these lines added to `postgresql.conf`.
    pub fn with_settings(settings: &str) -> Self {
        let dir = tempfile::Builder::new().prefix("tenon-postgres-").tempdir().unwrap().keep();
        let owner = (dir.metadata().unwrap().uid() == 0).then_some(NOBODY);
        chown(&dir, owner, owner).unwrap();
        let mut janitor = as_owner(Path::new("/bin/sh"), &dir, owner);
        janitor.args(["-c", r#"read -r _; "$0" stop -D data -m immediate; rm -rf "$1""#]);
        janitor.arg(program("pg_ctl")).arg(&dir).process_group(0);
        let janitor =
            janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let cluster = Self { dir, port: free_port(), owner, databases: 0.into(), janitor };
        cluster.run("initdb", &["-D", "data", "-U", "postgres", "--no-sync", "--no-locale", "-E", "UTF8"]);
        let (port, socket) = (cluster.port, cluster.dir.display());
        let own =
            format!("listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = '{socket}'");
        cluster.write("postgresql.conf", format!("{own}\nmax_connections = 300\n{settings}\n"));
        cluster.write("pg_hba.conf", ACCESS);
        cluster.start();
        let login = format!("LOGIN PASSWORD '{PASSWORD}'");
        cluster.sql(
            "postgres",
            &format!("CREATE ROLE tenon {login}; CREATE ROLE careful {login} IN ROLE tenon"),
        );
        cluster
    }

    /// The URL of a new, empty database.
    pub fn database(&self) -> String {
        let name = format!("db{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql("postgres", &format!("CREATE DATABASE {name} OWNER tenon"));
        format!("postgres://tenon:{PASSWORD}@127.0.0.1:{}/{name}", self.port)
    }

    /// Runs SQL as the superuser in a database, given by its name or URL. Returns a line for each row.
    #[track_caller]
    pub fn sql(&self, database: &str, sql: &str) -> String {
        let (socket, port) = (self.dir.to_str().unwrap(), self.port.to_string());
        let name = database.rsplit('/').next().unwrap();
        self.run("psql", &["-XqAt", "-h", socket, "-p", &port, "-U", "postgres", "-d", name, "-c", sql])
    }

    /// Loads a plain dump into the database at this URL, as its owner.
    pub fn load(&self, url: &str, dump: &Path) {
        let mut psql = Command::new(program("psql"));
        let loaded = psql.args(["-Xq", "-v", "ON_ERROR_STOP=1", url, "-f"]).arg(dump).output().unwrap();
        assert!(loaded.status.success(), "{loaded:?}");
    }

    /// Returns once it takes connections, on the same port as before.
    pub fn start(&self) {
        self.run("pg_ctl", &["start", "-D", "data", "-l", "log"]);
    }

    /// An orderly shutdown, which ends all connections and loses nothing.
    pub fn stop(&self) {
        self.run("pg_ctl", &["stop", "-D", "data", "-m", "fast"]);
    }

    /// Stops it as a crash does, which loses commits that were not flushed.
    pub fn crash(&self) {
        self.run("pg_ctl", &["stop", "-D", "data", "-m", "immediate"]);
    }

    pub fn restart(&self) {
        self.stop();
        self.start();
    }

    /// Turns TLS on, with a self-signed certificate for 127.0.0.1, and returns the certificate's file.
    pub fn use_tls(&self) -> PathBuf {
        let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE \
            -keyout data/server.key -out data/server.crt";
        let made =
            as_owner(Path::new("openssl"), &self.dir, self.owner).args(arguments.split_whitespace()).output();
        assert!(made.as_ref().unwrap().status.success(), "{made:?}");
        self.sql("postgres", "ALTER SYSTEM SET ssl = on");
        self.restart();
        self.dir.join("data/server.crt")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.dir.join("log")).unwrap_or_default()
    }

    /// Runs one of PostgreSQL's programs in the cluster's folder, and returns what it printed.
    #[track_caller]
    pub fn run(&self, name: &str, arguments: &[&str]) -> String {
        let output = as_owner(&program(name), &self.dir, self.owner).args(arguments).output().unwrap();
        assert!(
            output.status.success(),
            "{name}: {}\n{}",
            String::from_utf8_lossy(&output.stderr),
            self.log()
        );
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// The file exists, and so keeps its owner.
    fn write(&self, file: &str, text: impl AsRef<[u8]>) {
        fs::write(self.dir.join("data").join(file), text).unwrap();
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Waiting closes its input.
        _ = self.janitor.wait();
    }
}

pub fn as_owner(program: &Path, dir: &Path, owner: Option<u32>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).env_clear().env("PATH", "/usr/bin:/bin");
    if let Some(owner) = owner {
        command.uid(owner).gid(owner);
    }
    command
}

/// From the newest version that is installed.
pub fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let folders = versions.map(|version| version.unwrap().path().join("bin"));
    let newest = folders.filter(|folder| folder.join("initdb").exists()).max();
    newest.expect("scripts/install-postgres has been run").join(name)
}

/// Below the range that the system hands out, so that nothing takes it while the cluster is stopped.
pub fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(20_000..32_000));
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}
