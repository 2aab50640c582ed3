//! Three servers and 2,000 runs, while servers are killed, frozen and stopped, and PostgreSQL is
//! restarted. `TENON_TEST_RUNS` sets the number of runs, and `TENON_TEST_SEED` the order of the faults.

mod clients;
mod shop;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::Value;

use self::clients::{Clients, in_parallel};
use self::shop::Shop;
use super::fleet::{Fleet, Member};
use crate::agents::fixture::Fixture;
use crate::agents::model::Prompt;
use crate::support::postgres::Postgres;
use crate::support::{setting, wait_until};

const LEASE_SECONDS: u16 = 3;
/// A fault waits until its server has this many POSTs in flight.
const LEAST_IN_FLIGHT: usize = 3;

const ORDER: (&str, &str) = (
    "workflows/order.yaml",
    "nodes:
  - {id: start, type: start, next: reserve}
  - {id: reserve, type: tool, data: {tool_ref: post, parameters: {text: 'reserve {{input}}'}, output_key: a}, next: nap}
  - {id: nap, type: delay, data: {seconds: 0.2}, next: ask}
  - {id: ask, type: human, data: {prompt: 'Go on?', output_key: answer}, next: charge}
  - {id: charge, type: tool, data: {tool_ref: post, parameters: {text: 'charge {{input}}'}, output_key: b}, next: end}
  - {id: end, type: stop, data: {reply: '{{a.result}}, {{answer}}, {{b.result}}'}}",
);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Kill,
    Freeze,
    Drain,
    Restart,
    Crash,
    KillAndCrash,
}

const FAULTS: [Fault; 9] = {
    use Fault::*;
    [Kill, Kill, Kill, Freeze, Drain, Restart, Crash, Crash, KillAndCrash]
};

struct Storm<'a> {
    postgres: &'a Postgres,
    fleet: &'a Fleet,
    shop: &'a Shop,
    clients: &'a Clients,
    /// With their names.
    servers: Vec<(String, Member)>,
    started: usize,
    random: Rng,
}

#[test]
fn no_run_is_lost_and_no_post_is_repeated() {
    let (runs, seed) = (setting("TENON_TEST_RUNS", 2000) as usize, setting("TENON_TEST_SEED", 8));
    assert!(runs >= 500, "each fault needs runs to hit, so TENON_TEST_RUNS is 500 or more");
    let (postgres, shop, clients) = (Postgres::new(), Arc::<Shop>::default(), Clients::default());
    let counter = shop.clone();
    let fixture = Fixture::with_servers(&[ORDER], Prompt::obey, move |request| Some(counter.answer(request)));
    let fleet = Fleet::of(fixture, &postgres, LEASE_SECONDS, "");
    let (servers, random) = (Vec::new(), Rng::with_seed(seed));
    let mut storm = Storm {
        postgres: &postgres,
        fleet: &fleet,
        shop: &shop,
        clients: &clients,
        servers,
        started: 0,
        random,
    };
    (0..3).for_each(|_| storm.add_server());

    let began = Instant::now();
    let _servers = thread::scope(|scope| {
        let raging = scope.spawn(|| storm.rage(runs));
        while !raging.is_finished() {
            clients.answer(&shop, false);
            thread::sleep(Duration::from_millis(100));
        }
        raging.join().unwrap()
    });
    let unfinished =
        || clients.send("GET /api/runs?status=running,interrupted,paused&limit=1000", &Value::Null);
    let (mut left, mut since) = (None, Instant::now());
    while left != Some(Value::Array(Vec::new())) {
        clients.answer(&shop, true);
        thread::sleep(Duration::from_millis(100));
        let before = std::mem::replace(&mut left, unfinished());
        since = if before == left { since } else { Instant::now() };
        assert!(since.elapsed().as_secs() < 60, "seed {seed}: these runs are stuck: {left:?}");
    }

    in_parallel(&Vec::from_iter(0..runs), |number| {
        let run = clients.send(&format!("GET /api/runs/r{number}"), &Value::Null).unwrap();
        let reply = format!("reserve r{number}, yes to r{number}, charge r{number}");
        assert!(run["status"] == "completed" && run["reply"] == reply, "seed {seed}: {run}");
        let arrivals = ["reserve", "charge"].map(|what| shop.arrivals(&format!("{what} r{number}")));
        assert_eq!(arrivals, [1, 1], "seed {seed}: r{number}");
    });
    assert_eq!(fleet.shop.requests().len(), 2 * runs);
    let (doubted, retries) = (clients.doubted.lock().unwrap().len(), clients.retries.load(SeqCst));
    println!(
        "{runs} runs in {:.0?}: {doubted} unknown outcomes, of which {retries} had not arrived",
        began.elapsed()
    );
}

impl Storm<'_> {
    /// Starts all the runs, a share of them around each fault. Returns the servers that are left.
    fn rage(mut self, runs: usize) -> Vec<(String, Member)> {
        let mut faults = FAULTS;
        self.random.shuffle(&mut faults);
        for (index, fault) in faults.into_iter().enumerate() {
            let [first, end] = [index, index + 1].map(|index| runs * index / faults.len());
            let middle = first + self.random.usize(..(end - first) / 2);
            self.clients.start(first..middle);
            self.strike_amid(fault, middle..end);
        }
        self.servers
    }

    fn strike_amid(&mut self, fault: Fault, runs: Range<usize>) {
        let (clients, victim) = (self.clients, self.random.usize(..self.servers.len()));
        self.shop.hold(&self.servers[victim].0);
        thread::scope(|scope| {
            scope.spawn(|| clients.start(runs));
            self.shop.until_held(LEAST_IN_FLIGHT);
            thread::sleep(Duration::from_millis(self.random.u64(..200)));
            let in_flight = self.shop.until_held(LEAST_IN_FLIGHT);
            println!("{fault:?}, with {} POSTs held in flight", in_flight.len());
            self.strike(fault, victim, &in_flight);
        });
    }

    fn strike(&mut self, fault: Fault, victim: usize, in_flight: &[String]) {
        let (name, server) = self.servers.remove(victim);
        match fault {
            Fault::Kill | Fault::KillAndCrash => {
                self.balance();
                drop(server);
                if fault == Fault::KillAndCrash {
                    self.interrupt_database(Postgres::crash);
                }
                self.shop.release();
                self.add_server();
                self.until_doubted(in_flight);
            }
            Fault::Freeze => {
                server.freeze();
                self.shop.release();
                self.balance();
                self.until_doubted(in_flight);
                server.signal("CONT");
                wait_until("it finds that it is fenced", || {
                    server.metric("runs_fenced_total") >= in_flight.len()
                });
                self.servers.push((name, server));
            }
            Fault::Drain => {
                server.signal("TERM");
                server.until_health("draining");
                self.balance();
                self.shop.release();
                server.finish();
                self.add_server();
            }
            Fault::Restart | Fault::Crash => {
                self.servers.push((name, server));
                self.interrupt_database(if fault == Fault::Crash { Postgres::crash } else { Postgres::stop });
            }
        }
        self.balance();
    }

    /// The POSTs in flight are answered while there is nowhere to record that.
    fn interrupt_database(&mut self, stop: fn(&Postgres)) {
        stop(self.postgres);
        self.shop.release();
        self.servers.iter().for_each(|(_, server)| server.until_health("store_unreachable"));
        thread::sleep(Duration::from_millis(self.random.u64(..1500)));
        self.postgres.start();
        self.servers.iter().for_each(|(_, server)| server.until_health("ok"));
    }

    /// Shows that other servers took up the runs of these POSTs, and asked about each.
    fn until_doubted(&self, bodies: &[String]) {
        wait_until("the POSTs in flight are unknown outcomes", || {
            let doubted = self.clients.doubted.lock().unwrap();
            bodies.iter().all(|body| doubted.contains(body))
        });
    }

    fn add_server(&mut self) {
        self.started += 1;
        let name = self.started.to_string();
        self.servers.push((name.clone(), Member::start(self.fleet.folder(&name), &[])));
        self.balance();
    }

    fn balance(&self) {
        let addresses = self.servers.iter().map(|(_, server)| server.address.clone());
        *self.clients.addresses.lock().unwrap() = addresses.collect();
    }
}
