//! Servers behind PgBouncer.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;

use super::fleet::{Fleet, THINK, order};
use crate::postgres::store_refusals::list_at;
use crate::serve::fixture::sleeper;
use crate::support::postgres::{PASSWORD, Postgres, as_owner, free_port, program};
use crate::support::{CommandOutput, Project, assert_has, wait_until};

struct PgBouncer {
    process: Child,
    port: u16,
    server_port: u16,
}

impl PgBouncer {
    /// With its default settings, but for these lines.
    fn start(postgres: &Postgres, settings: &str) -> Self {
        let (port, server_port) = (free_port(), postgres.port);
        let (users, file) = (format!("users-{port}"), format!("pgbouncer-{port}.ini"));
        fs::write(postgres.dir.join(&users), format!("\"tenon\" \"{PASSWORD}\"\n")).unwrap();
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={server_port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = md5\nauth_file = {users}\n{settings}\n"
        );
        fs::write(postgres.dir.join(&file), settings).unwrap();
        let mut command = as_owner(Path::new("/usr/sbin/pgbouncer"), &postgres.dir, postgres.owner);
        let process = command.arg(file).stderr(Stdio::null()).spawn();
        let pooler =
            Self { process: process.expect("scripts/install-postgres has been run"), port, server_port };
        wait_until("PgBouncer listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        pooler
    }

    /// The text, with the database's port changed to the pooler's.
    fn reroute(&self, text: &str) -> String {
        text.replace(&format!(":{}/", self.server_port), &format!(":{}/", self.port))
    }

    fn serve(&self, fleet: &Fleet) {
        let file = fleet.project.path().join("tenon.toml");
        fs::write(&file, self.reroute(&fs::read_to_string(&file).unwrap())).unwrap();
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        _ = (self.process.kill(), self.process.wait());
    }
}

fn psql(url: &str, sql: &str) -> String {
    let ran = Command::new(program("psql")).args(["-XAtc", sql, url]).output().unwrap();
    CommandOutput::from(ran).expect(0).stdout.trim().to_owned()
}

#[test]
fn in_session_mode_runs_outlast_a_dead_server_and_a_restart_of_the_database() {
    let postgres = Postgres::new();
    let pooler = PgBouncer::start(&postgres, "server_login_retry = 1");
    let fleet = Fleet::on(&postgres, 3, &[THINK], "");
    pooler.serve(&fleet);
    let [doomed, heir] = fleet.servers();
    fleet.gate.shut();
    let _client = doomed.write("POST /api/runs", &[], order("think", "idea"));
    fleet.until_prompts(1);
    drop(doomed);
    fleet.until_prompts(2);
    postgres.crash();
    fleet.gate.open();
    heir.until_health("store_unreachable");
    postgres.start();
    heir.until_health("ok");
    assert_eq!(heir.until("idea", "completed")["reply"], "idea");
    assert_eq!(fleet.posts(), ["idea from 1"]);
}

#[test]
fn requests_and_leases_share_a_pool_that_is_too_small() {
    for limit in ["default_pool_size = 2", "max_client_conn = 3"] {
        let pooler = PgBouncer::start(Postgres::shared(), limit);
        let (quick, slow) = (sleeper(0.0), sleeper(4.0));
        let files = [("workflows/quick.yaml", &*quick), ("workflows/slow.yaml", &*slow)];
        let fleet = Fleet::on(Postgres::shared(), 3, &files, "");
        pooler.serve(&fleet);
        let [server] = fleet.servers();
        server.begin("slow", "slow");
        thread::scope(|scope| {
            for _ in 0..24 {
                scope.spawn(|| (0..5).for_each(|_| assert_eq!(server.run("quick", "")["reply"], "woke")));
            }
        });
        server.until("slow", "completed");
        server.until_metric("runs_fenced_total 0");
    }
}

#[test]
fn a_pooler_that_shares_sessions_is_refused_before_anything_is_changed() {
    let (project, postgres) = (Project::new(&[]), Postgres::shared());
    for settings in [
        "pool_mode = transaction",
        "pool_mode = transaction\ndefault_pool_size = 1",
        "pool_mode = transaction\nserver_round_robin = 1",
        "pool_mode = transaction\nserver_reset_query_always = 1",
        "pool_mode = statement",
    ] {
        let (pooler, direct) = (PgBouncer::start(postgres, settings), postgres.database());
        let url = pooler.reroute(&direct);
        // Other clients leave the pool with two sessions.
        thread::scope(|scope| (0..2).for_each(|_| drop(scope.spawn(|| psql(&url, "SELECT pg_sleep(0.2)")))));
        for query in ["", "?pgbouncer=true"] {
            let said = list_at(&project, &format!("{url}{query}")).expect(1).stderr;
            assert_has(said, &["transaction or statement mode", "session mode"]);
        }
        assert_eq!(psql(&url, "SHOW enable_seqscan"), "on");
        assert_eq!(postgres.sql(&direct, "SELECT to_regnamespace('tenon'), to_regnamespace('pgmq')"), "|");
    }
}

#[test]
fn a_poolers_refusals_name_their_remedy() {
    let (project, postgres) = (Project::new(&[]), Postgres::shared());
    let pooler = PgBouncer::start(postgres, "");
    let url = pooler.reroute(&postgres.database());
    list_at(&project, &url).expect(0);
    assert_has(list_at(&project, &url.replace(PASSWORD, "wrong")).expect(1).stderr, &["check the user"]);
    let said = list_at(&project, &format!("{url}?options=-c%20work_mem%3D8MB")).expect(1).stderr;
    assert_has(said, &["options", "remove it from the URL"]);
}
