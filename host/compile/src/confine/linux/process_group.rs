//! The process group of one command.

use std::fs;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// Field indices in `/proc/PID/stat`, counted from the field after the name.
const GROUP_FIELD: usize = 2;
const RESIDENT_FIELD: usize = 21;

/// Kills every process of the group when it is dropped.
pub(in crate::confine) struct ProcessGroup(Pid);

impl ProcessGroup {
    pub fn of(leader: &tokio::process::Child) -> Self {
        Self(leader.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("it has not been waited for"))
    }

    /// Returns once the group's resident memory exceeds `bytes`. The kernel's own limit applies to each
    /// process separately, and leaves out shared memory.
    pub async fn exceeds(&self, bytes: u64) {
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

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // The call fails harmlessly if every process has already exited.
        let _ = kill_process_group(self.0, Signal::KILL);
    }
}
