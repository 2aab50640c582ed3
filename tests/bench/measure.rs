//! Timing, the peers' processes, and the rows of the table. Times are in microseconds.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tokio::runtime::Runtime;

pub const TENON: &str = env!("CARGO_BIN_EXE_tenon");
const ROUNDS: usize = 3;
const WARM_UP: Duration = Duration::from_millis(200);
const SAMPLING: Duration = Duration::from_millis(1200);

pub const WEATHER_TOOL: &str = "\
input_schema: {type: object, properties: {city: {type: string}}, required: [city]}
body: 'return `Weather in ${input.city}: sunny, 21 degrees`'";
pub const WEATHER: &str = "Weather in Lisbon: sunny, 21 degrees";

pub enum Target {
    /// The other's time is at least this many times Tenon's.
    Faster(f64),
    /// Tenon's time is at most this many times the other.
    Within(f64),
}

pub fn target_dir() -> &'static Path {
    Path::new(TENON).ancestors().nth(2).unwrap()
}

/// On the disk that holds the build, where the peers keep their databases too.
pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new_in(target_dir()).unwrap();
    for (file, text) in files {
        let path = folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

/// Runs on a worker, as a server's or the command's work does.
pub fn block_on<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(RUNTIME.spawn(work)).unwrap()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The median time of `work`, which checks its own result.
pub async fn sample<Work: Future>(mut work: impl FnMut() -> Work) -> f64 {
    let (began, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || began.elapsed() < WARM_UP + SAMPLING {
        let started = Instant::now();
        work().await;
        times.extend((started - began > WARM_UP).then(|| started.elapsed().as_secs_f64() * 1e6));
    }
    median(times)
}

/// The median time of a whole process, whose output must hold `expected`. `command` is off the clock.
pub fn sample_process(times: usize, expected: &str, mut command: impl FnMut() -> Command) -> f64 {
    let mut time_one = || {
        let (mut command, started) = (command(), Instant::now());
        let output = command.output().unwrap();
        let took = started.elapsed().as_secs_f64() * 1e6;
        assert!(String::from_utf8_lossy(&output.stdout).contains(expected), "{command:?}: {output:?}");
        took
    };
    time_one();
    median((0..times).map(|_| time_one()).collect())
}

pub fn tenon(project: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(TENON);
    command.current_dir(project).args(arguments);
    command
}

pub fn python(script: &str) -> Command {
    let script: PathBuf = [env!("CARGO_MANIFEST_DIR"), "../../tests/bench/peers", script].iter().collect();
    let mut command = Command::new(target_dir().join("peers/bin/python"));
    command.arg(script).env("TMPDIR", target_dir());
    command
}

/// The number under `key` in the JSON that a script prints.
pub fn figure(command: &mut Command, key: &str) -> f64 {
    let output = command.output().expect("scripts/bench has installed the peers");
    let printed: serde_json::Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    printed[key].as_f64().unwrap()
}

pub fn peer(arguments: &[&str]) -> f64 {
    figure(python("measure.py").args(arguments), "median_us")
}

/// The peak resident memory of one run of `tenon`, in megabytes.
pub fn resident_mb(project: &Path, arguments: &[&str]) -> f64 {
    figure(python("resident.py").current_dir(project).arg(TENON).args(arguments), "megabytes")
}

/// Takes turns between the contenders, so that a change in the machine's pace reaches all alike.
pub fn in_turns<const N: usize>(mut contenders: [&mut dyn FnMut() -> f64; N]) -> [f64; N] {
    let rounds: Vec<[f64; N]> = (0..ROUNDS).map(|_| contenders.each_mut().map(|measure| measure())).collect();
    std::array::from_fn(|index| median(rounds.iter().map(|round| round[index]).collect()))
}

pub fn report(work: &str, ours: f64, (other, theirs): (&str, f64), target: Target) {
    let (ratio, wanted, is_met) = match target {
        Target::Faster(times) => {
            (format!("{:.1}× faster", theirs / ours), format!("{times}×"), theirs / ours >= times)
        }
        Target::Within(times) => {
            (format!("{:.2}× the time", ours / theirs), format!("≤ {times}×"), ours / theirs <= times)
        }
    };
    println!(
        "| {work} | {} | {other}: {} | {ratio} | {wanted} | {} |",
        shown(ours),
        shown(theirs),
        verdict(is_met)
    );
}

pub fn report_memory(work: &str, megabytes: f64, most: f64) {
    println!("| {work} | {megabytes:.0} MB | | | < {most} MB | {} |", verdict(megabytes < most));
}

pub fn report_time(work: &str, time: f64, most: f64) {
    println!("| {work} | {} | | | < {} | {} |", shown(time), shown(most), verdict(time < most));
}

pub fn verdict(is_met: bool) -> &'static str {
    if is_met { "yes" } else { "**no**" }
}

pub fn shown(microseconds: f64) -> String {
    match microseconds {
        ..100.0 => format!("{microseconds:.1} µs"),
        ..2000.0 => format!("{microseconds:.0} µs"),
        _ => format!("{:.1} ms", microseconds / 1000.0),
    }
}
