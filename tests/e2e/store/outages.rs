//! A response that has arrived outlasts a held lock and a full disk.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::durability::fixture::{Fixture, RUN};
use crate::serve::fixture::Served;
use crate::support::{Response, assert_has, wait_until};

/// A tmpfs of 16 MB in place of a project's store. It is mounted in a namespace that ends with its process.
struct SmallDisk {
    process: Child,
    path: PathBuf,
}

impl SmallDisk {
    fn under(fixture: &Fixture) -> Self {
        let point = fixture.path().join(".tenon/disk");
        fs::create_dir_all(&point).unwrap();
        let script = "mount -t tmpfs -o size=16m tmpfs \"$0\" && mkdir \"$0/store\" && echo mounted && cat";
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(&point);
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut disk =
            Self { path: format!("/proc/{}/root{}", process.id(), point.display()).into(), process };
        let mounted = BufReader::new(disk.process.stdout.take().unwrap()).lines().next();
        assert!(mounted.is_some(), "this system lets no test mount a tmpfs");
        std::os::unix::fs::symlink(disk.path.join("store"), fixture.path().join(".tenon/store")).unwrap();
        disk
    }

    /// Takes all of its free space but so many bytes.
    fn fill(&self, left: u64) {
        let mut filler = File::options().create(true).append(true).open(self.path.join("filler")).unwrap();
        let error = std::iter::repeat_with(|| filler.write_all(&[1; 4096])).find_map(Result::err).unwrap();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
        filler.set_len(filler.metadata().unwrap().len() - left).unwrap();
    }

    fn free(&self) {
        fs::remove_file(self.path.join("filler")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

/// A workflow that sends one POST, whose response of 400 KB waits for the returned gate, and then uses `kv`.
fn paying() -> (Fixture, Arc<OnceLock<()>>) {
    let gate = Arc::new(OnceLock::new());
    let opened = gate.clone();
    let fixture = Fixture::serving(move |_| {
        opened.wait();
        Some(Response::ok("x".repeat(400_000)))
    });
    let body = "const receipt = await post('/pay'); kv.get('n'); state.set('length', receipt.length);";
    fixture.node("act", body).flow("w", "- {id: a, type: act, next: done, timeout_ms: 6000}");
    (fixture, gate)
}

fn until_health(served: &Served, status: u16) {
    wait_until("its health changes", || served.send("GET /api/health", &[], "").status == status);
}

/// The outage lasts longer than the node may take, and than a lock is waited for.
fn a_served_run_outlasts<T>(
    fixture: &Fixture,
    gate: &OnceLock<()>,
    begin: impl FnOnce() -> T,
    end: impl FnOnce(T),
) {
    let served = Served::start(fixture, &[]);
    served.begin("w", "r");
    wait_until("the request has left", || fixture.count("/pay") == 1);
    let outage = begin();
    gate.set(()).unwrap();
    until_health(&served, 503);
    thread::sleep(Duration::from_secs(7));
    assert_eq!(served.send("GET /api/health", &[], "").json(503), json!({ "status": "store_unreachable" }));
    end(outage);
    assert_eq!(served.until("r", "completed")["state"]["length"], 400_000);
    until_health(&served, 200);
    assert!(served.metrics().contains("tenon_runs_recovered_total 0\n"));
    assert_eq!(fixture.count("/pay"), 1);
    assert_has(served.stop().expect(0).stderr, &["Runs are waiting"]);
}

#[test]
fn a_served_run_outlasts_a_held_lock() {
    // The first holds up the commit of the response, and the second the read after it.
    for name in ["log.lock", "sled.lock"] {
        let (fixture, gate) = paying();
        let hold = || {
            let lock = File::create(fixture.path().join(".tenon/store").join(name)).unwrap();
            lock.lock().map(|()| lock).unwrap()
        };
        a_served_run_outlasts(&fixture, &gate, hold, drop);
    }
}

#[test]
#[ignore = "needs a user namespace in which to mount a tmpfs"]
fn a_served_run_outlasts_a_full_disk() {
    let (fixture, gate) = paying();
    let disk = SmallDisk::under(&fixture);
    a_served_run_outlasts(&fixture, &gate, || disk.fill(0), |()| disk.free());
}

#[test]
#[ignore = "needs a user namespace in which to mount a tmpfs"]
fn a_command_waits_on_a_full_disk_while_it_holds_a_response_even_if_interrupted() {
    let (fixture, gate) = paying();
    let disk = SmallDisk::under(&fixture);
    let mut running = fixture.run_until("/pay");
    disk.fill(0);
    gate.set(()).unwrap();
    let mut said = BufReader::new(running.child().stderr.take().unwrap()).lines().map(Result::unwrap);
    let notice = said.find(|line| line.contains("Runs are waiting")).unwrap();
    assert_has(notice, &["free some disk space"]);
    running.signal("INT");
    thread::sleep(Duration::from_millis(1500));
    disk.free();
    running.finish();
    assert_eq!(fixture.resume(0, &[])["state"]["length"], 400_000);
    assert_eq!(fixture.count("/pay"), 1);
}

#[test]
#[ignore = "needs a user namespace in which to mount a tmpfs"]
fn pruning_on_a_full_disk_says_how_much_room_it_needs_and_works_with_that() {
    let fixture = Fixture::of_body("if (state.get('input') == 'wait') await host.ask('Sure?');", "");
    let disk = SmallDisk::under(&fixture);
    fixture.write("state.json", json!({ "big": "x".repeat(2_400_000) }).to_string());
    fixture.tenon(&[RUN, &["wait", "--state", "@state.json"]].concat()).expect(3);
    for _ in 0..2 {
        fixture.tenon(&["run", "w", "go", "--state", "@state.json"]).expect(0);
    }
    let served = Served::start(&fixture, &[]);
    disk.fill(0);
    until_health(&served, 503);
    assert_has(fixture.refusal(1, &["runs", "prune"]), &["needs 3 MB of free space"]);
    disk.fill(3_000_000);
    assert_eq!(fixture.json(0, &["runs", "prune"])["runs"], 2);
    until_health(&served, 200);
    fixture.resume(0, &["yes"]);
    assert_eq!(served.get("/api/runs")[0]["status"], "completed");
}
