//! Three servers beside one, on one database, and what their runs cost it.

use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::cluster::Postgres;
use crate::measure::{Target, WEATHER_TOOL, folder, in_turns, report};
use crate::postgres::writes_so_far;
use crate::serve::{SLOW_WORKFLOW, weather_reply};
use crate::served::Served;
use crate::server::Server;

const MAX_RUNS: usize = 20;
/// Enough to keep three servers full. One server has them all.
const CLIENTS: usize = 90;
const THINKING: Duration = Duration::from_millis(500);
const WARM_UP: Duration = Duration::from_secs(1);
const LOAD: Duration = Duration::from_secs(5);
/// That of the processor times in `/proc`.
const TICK_MS: f64 = 10.0;

pub fn all() {
    let model = Server::start(|_| {
        thread::sleep(THINKING);
        Some(weather_reply())
    });
    let postgres = Postgres::with_settings("autovacuum = off");
    let url = postgres.database();
    let settings = format!(
        "store = '{url}'\n[capacity]\nmax_runs = {MAX_RUNS}\nqueue_ms = 30000\n\
         [providers.openai]\nbase_url = '{}'\napi_key = ''",
        model.url
    );
    let files = [
        ("tenon.toml", &*settings),
        ("tools/weather.yaml", WEATHER_TOOL),
        ("workflows/slow.yaml", SLOW_WORKFLOW),
    ];
    let time_a_run = |servers: usize| {
        let folders: Vec<_> = (0..servers).map(|_| folder(&files)).collect();
        load(&folders.iter().map(|folder| Served::tenon(folder.path())).collect::<Vec<_>>())
    };
    // The first use makes the tables.
    drop(Served::tenon(folder(&files).path()));

    let before = costs_so_far(&postgres, &url);
    let [three, one] = in_turns([&mut || time_a_run(3), &mut || time_a_run(1)]);
    let after = costs_so_far(&postgres, &url);
    let runs = model.requests().len();
    let completed = postgres.sql(&url, "SELECT count(*) FROM tenon.runs WHERE status = 'completed'");
    assert_eq!(completed, runs.to_string());

    let (work, other) = (
        format!(
            "A run that waits on a model, on three servers with `max_runs = {MAX_RUNS}` ({:.0} a second)",
            1e6 / three
        ),
        format!("One such server ({:.0} a second)", 1e6 / one),
    );
    report(&work, three, (&other, one), Target::Faster(2.5));
    let [transactions, rows, wal, stored, processor] =
        std::array::from_fn(|index| (after[index] - before[index]) / runs as f64);
    println!(
        "| What such a run costs the database | {transactions:.1} transactions that write, {rows:.1} rows, \
         {wal:.0} bytes of WAL, {stored:.0} bytes stored, {processor:.1} ms of processor | | | | |"
    );
}

/// The microseconds for each run that ends after the warm-up.
fn load(servers: &[Served]) -> f64 {
    let began = Instant::now();
    let runs_counted = |server: &Served| {
        let (mut client, mut counted) = (server.client(), 0);
        while began.elapsed() < WARM_UP + LOAD {
            client.ask("slow");
            client.expect_weather();
            counted += u32::from((WARM_UP..WARM_UP + LOAD).contains(&began.elapsed()));
        }
        counted
    };
    let counted: u32 = thread::scope(|scope| {
        let spawn = |server| scope.spawn(move || runs_counted(server));
        let clients: Vec<_> = servers.iter().cycle().take(CLIENTS).map(spawn).collect();
        clients.into_iter().map(|client| client.join().unwrap()).sum()
    });
    LOAD.as_secs_f64() * 1e6 / f64::from(counted)
}

/// [`writes_so_far`], then the database's size, and the processor time of connections that have ended.
fn costs_so_far(postgres: &Postgres, url: &str) -> Vec<f64> {
    let mut costs = writes_so_far(postgres, url);
    costs.push(postgres.sql(url, "SELECT pg_database_size(current_database())").parse().unwrap());
    let postmaster = postgres.sql(url, "SELECT split_part(pg_read_file('postmaster.pid'), E'\\n', 1)");
    let stat = fs::read_to_string(format!("/proc/{postmaster}/stat")).unwrap();
    let of_children = stat.split(' ').skip(15).take(2).map(|ticks| ticks.parse::<f64>().unwrap());
    costs.push(of_children.sum::<f64>() * TICK_MS);
    costs
}
