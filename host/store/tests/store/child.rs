//! A second process on a store: this test binary, run again, executing one command per line.

use std::io::{BufRead, BufReader, Write};
use std::process::{self, ChildStdout, Command, Stdio};

use tenon_base::StoreError;
use tenon_store::{Batch, Durability, Fence, KvWrite, LocalStore, RunFilter, Status, Store};

use crate::support::*;

const DIR_VARIABLE: &str = "TENON_TEST_STORE";
/// A prefix that separates the child's replies from the test harness's output.
const REPLY: &str = "reply: ";
pub const COUNTER: &str = "counter";

pub struct Child {
    process: process::Child,
    output: BufReader<ChildStdout>,
}

impl Child {
    pub fn start(temp: &TempStore) -> Self {
        Self::start_after(temp, "true")
    }

    /// To this child, the disk is full once a file reaches so many blocks of 512 bytes.
    pub fn start_with_file_limit(temp: &TempStore, blocks: u64) -> Self {
        Self::start_after(temp, &format!("trap '' XFSZ; ulimit -f {blocks}"))
    }

    fn start_after(temp: &TempStore, preparation: &str) -> Self {
        let mut process = Command::new("sh")
            .args(["-c", &format!("{preparation}; exec \"$0\" --exact child::main --ignored --nocapture")])
            .arg(std::env::current_exe().unwrap())
            .env(DIR_VARIABLE, &temp.dir)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { output: BufReader::new(process.stdout.take().unwrap()), process }
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn send(&mut self, command: &str) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{command}").unwrap();
    }

    /// The next reply; `None` once the child is gone.
    pub fn reply(&mut self) -> Option<String> {
        let mut lines = (&mut self.output).lines().map(Result::unwrap);
        lines.find_map(|line| Some(line.split_once(REPLY)?.1.to_owned()))
    }

    pub fn ask(&mut self, command: &str) -> String {
        self.send(command);
        self.reply().unwrap()
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.pid());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

#[tokio::test]
#[ignore = "the entry point of the processes that other tests start"]
async fn main() {
    let dir = std::env::var_os(DIR_VARIABLE).expect("only another test may start this one");
    let store = LocalStore::open(dir, TENANT);
    for line in std::io::stdin().lines() {
        let outcome = run_command(&store, &line.unwrap()).await;
        println!("{REPLY}{}", outcome.unwrap_or_else(|error| error.to_string()));
    }
}

async fn run_command(store: &LocalStore, command: &str) -> Result<String, StoreError> {
    match command.split(' ').collect::<Vec<_>>()[..] {
        ["begin", run] => {
            let fence = store.claim(run).await?.fence;
            store.append(run, fence, 0, status_batch(run, Status::Running)).await?;
            Ok(fence.0.to_string())
        }
        ["renew", run, fence] => {
            let messages = store.renew(run, Fence(fence.parse().unwrap())).await?;
            Ok(String::from_utf8(messages.join(&b' ')).unwrap())
        }
        ["append", run, length] => {
            commit(store, run, status_batch_with(run, Status::Paused, vec![7; length.parse().unwrap()]))
                .await?;
            Ok("ok".into())
        }
        ["count", run] => count(store, run).await.map(|()| "ok".into()),
        ["list"] => Ok(store.list(&RunFilter::default()).await?.len().to_string()),
        ["cancel", run] => {
            commit(store, run, status_batch(run, Status::Cancelled)).await.map(|()| "ok".into())
        }
        ["prune"] => store.prune(&only(Status::Cancelled)).await.map(|_| "ok".into()),
        _ => panic!("unknown command {command:?}"),
    }
}

/// A run of three batches, whose second adds one to [`COUNTER`] and holds the sum.
pub async fn count(store: &dyn Store, run: &str) -> Result<(), StoreError> {
    let fence = store.claim(run).await?.fence;
    store.append(run, fence, 0, status_batch(run, Status::Running)).await?;
    loop {
        let before = store.kv_get(SCOPE, COUNTER).await?;
        let sum = (before.as_deref().map_or(0, number) + 1).to_string();
        let kv = Some(KvWrite { expected: Some(before), ..set(COUNTER, sum.clone()) });
        match store.append(run, fence, 1, Batch { kv, ..entries(sum) }).await {
            Err(StoreError::KvConflict) => {}
            outcome => break outcome?,
        }
    }
    store
        .append(run, fence, 2, Batch { durability: Durability::Disk, ..status_batch(run, Status::Completed) })
        .await?;
    store.release(run, fence);
    Ok(())
}

pub fn number(text: &[u8]) -> usize {
    str::from_utf8(text).unwrap().parse().unwrap()
}
