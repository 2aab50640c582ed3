//! All the processes of one command, which are one process group.

use std::fs;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// In `/proc/PID/stat`, counted from the one after the name.
const GROUP_FIELD: usize = 2;
const RESIDENT_FIELD: usize = 21;

/// Kills them when it is dropped.
pub(in crate::confine) struct Tree(Pid);

impl Tree {
    pub fn of(leader: &tokio::process::Child) -> Self {
        Self(leader.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("it has not been waited for"))
    }

    /// Returns once they hold more than this. The kernel's own limit is for each process alone,
    /// and leaves out shared memory.
    pub async fn outgrows(&self, bytes: u64) {
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            if self.resident_pages() * rustix::param::page_size() as u64 > bytes {
                return;
            }
        }
    }

    fn resident_pages(&self) -> u64 {
        let of_member = |entry: fs::DirEntry| {
            let stat = fs::read(entry.path().join("stat")).ok()?;
            // The fields follow the process's name, which may hold any bytes.
            let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
            let field = |index| after_name.split_whitespace().nth(index)?.parse::<u64>().ok();
            field(RESIDENT_FIELD).filter(|_| field(GROUP_FIELD) == Some(self.0.as_raw_pid() as u64))
        };
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(of_member).sum()
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        // It fails if they have all gone already.
        let _ = kill_process_group(self.0, Signal::KILL);
    }
}
