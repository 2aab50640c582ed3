//! Databases that already have an older pgmq, as Supabase's do.

use std::path::PathBuf;
use std::{env, fs};

use super::fleet::{Fleet, THINK, order};
use crate::postgres::store_refusals::list_at;
use crate::serve::fixture::sleeper;
use crate::support::postgres::Postgres;
use crate::support::{Project, assert_has};

/// Earlier versions were written in Rust. From this one on, the scripts define each function in SQL.
const VERSIONS: [&str; 15] = [
    "1.1.1", "1.2.0", "1.2.1", "1.3.0", "1.3.1", "1.3.2", "1.3.3", "1.4.0", "1.4.1", "1.4.2", "1.4.3",
    "1.4.4", "1.4.5", "1.5.0", "1.5.1",
];

/// What the upgrade scripts expect to find. The row stands in for an extension's files on the server.
const START: &str = "SET check_function_bodies = off;
    INSERT INTO pg_extension VALUES (4000000000, 'pgmq', 'tenon'::regrole, 'public'::regnamespace, false, 'old');
    SET ROLE tenon;
    CREATE SCHEMA pgmq;
    CREATE TABLE pgmq.meta (
        queue_name varchar UNIQUE, is_partitioned boolean, is_unlogged boolean, created_at timestamptz);
    CREATE TYPE pgmq.message_record AS (
        msg_id bigint, read_ct integer, enqueued_at timestamptz, vt timestamptz, message jsonb);
    CREATE TYPE pgmq.metrics_result AS (queue_name text);";

/// Runs pgmq's own upgrade scripts, which its crate carries, up to this version.
fn install(postgres: &Postgres, url: &str, version: &str) {
    let cargo =
        env::var_os("CARGO_HOME").map_or_else(|| env::home_dir().unwrap().join(".cargo"), PathBuf::from);
    let registries = fs::read_dir(cargo.join("registry/src")).unwrap().flatten();
    let crates =
        registries.flat_map(|registry| fs::read_dir(registry.path()).into_iter().flatten().flatten());
    let mut folders = crates.map(|folder| folder.path().join("src/install/embedded/sql"));
    let folder = folders.find(|folder| folder.join("pgmq.sql").exists()).expect("Cargo has unpacked pgmq");
    let steps = VERSIONS.windows(2).take_while(|step| step[0] != version);
    let read = |step: &[&str]| fs::read_to_string(folder.join(format!("pgmq--{}--{}.sql", step[0], step[1])));
    let scripts: Vec<_> = steps.map(|step| read(step).unwrap()).collect();
    let name = url.rsplit('/').next().unwrap();
    let file = format!("pgmq-{name}.sql");
    fs::write(postgres.dir.join(&file), format!("{START}\n{}", scripts.join(";\n"))).unwrap();
    // psql goes on past statements that drop what only the Rust versions had.
    as_superuser(postgres, "psql", &["-Xq", "-f", &file, name]);
}

fn as_superuser(postgres: &Postgres, program: &str, arguments: &[&str]) -> String {
    let (socket, port) = (postgres.dir.to_str().unwrap(), postgres.port.to_string());
    postgres.run(program, &[&["-h", socket, "-p", &port, "-U", "postgres"], arguments].concat())
}

#[test]
fn leases_timers_failover_and_backups_work_from_pgmq_1_5() {
    let postgres = Postgres::shared();
    for version in ["1.5.0", "1.5.1"] {
        let (slow, timer) = (sleeper(4.0), sleeper(5.0));
        let files = [THINK, ("workflows/slow.yaml", &slow), ("workflows/timer.yaml", &timer)];
        let fleet = Fleet::on(postgres, 3, &files, "");
        install(postgres, &fleet.url, version);
        assert_eq!(postgres.sql(&fleet.url, "SELECT count(*) FROM pg_proc WHERE proname = 'set_vt'"), "1");
        let [doomed, heir] = fleet.servers();
        heir.begin("slow", "slow");
        heir.begin("timer", "timer");
        fleet.gate.shut();
        let _client = doomed.write("POST /api/runs", &[], order("think", "idea"));
        fleet.until_prompts(1);
        drop(doomed);
        fleet.gate.open();
        ["idea", "slow", "timer"].iter().for_each(|id| drop(heir.until(id, "completed")));
        assert_eq!(fleet.posts(), ["idea from 1"]);
        assert_eq!(heir.metric("runs_fenced_total"), 0);
        assert!(!heir.log().contains("failed"), "{}", heir.log());
        let dump = as_superuser(postgres, "pg_dump", &[fleet.url.rsplit('/').next().unwrap()]);
        assert!(dump.contains("CREATE TABLE pgmq.q_tenon_runs") && dump.contains("COPY pgmq.q_tenon_runs"));
    }
}

#[test]
fn an_older_pgmq_is_refused_and_nothing_is_created() {
    let postgres = Postgres::shared();
    let url = postgres.database();
    install(postgres, &url, "1.4.5");
    let said = list_at(&Project::new(&[]), &url).expect(1).stderr;
    assert_has(said, &["older than 1.5.0", "ALTER EXTENSION pgmq UPDATE"]);
    assert_eq!(postgres.sql(&url, "SELECT to_regnamespace('tenon')"), "");
}
