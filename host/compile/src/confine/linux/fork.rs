//! Runs a parser in a forked child, where it can crash or be killed without harming the host.

use std::any::Any;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::{fs, panic, thread};

use rustix::io::retry_on_intr;
use rustix::process::{self, DumpableBehavior, Pid, Resource, Signal, WaitOptions, WaitStatus};
use tenon_base::{Fault, fault};
use tenon_sandbox::reports_out_of_memory;

use super::lower_limit;
use crate::compile_fault;
use crate::confine::BuildLimits;

const STACK_BYTES: usize = 32 << 20;

pub(in crate::confine) fn isolate(
    limits: BuildLimits,
    parse: impl FnOnce() -> String + Send,
) -> Result<String, Fault> {
    // The child has only the forking thread, so that thread gets the large stack.
    let ended = thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        builder.spawn_scoped(scope, || run_forked(limits, parse))?.join().expect("forking does not panic")
    });
    let (status, output) = ended.map_err(|cause| fault!(Config, "cannot start the parser: {cause}"))?;
    match status.terminating_signal() {
        None if status.exit_status() == Some(0) => Ok(output),
        Some(libc::SIGALRM) => Err(limits.timed_out()),
        Some(libc::SIGABRT | libc::SIGKILL) => Err(limits.out_of_memory()),
        Some(libc::SIGSEGV) => Err(compile_fault("the body nests too deeply")),
        _ => Err(compile_fault("the parser failed on this body")),
    }
}

fn run_forked(limits: BuildLimits, work: impl FnOnce() -> String) -> io::Result<(WaitStatus, String)> {
    let (mut reader, writer) = io::pipe()?;
    // SAFETY: the child computes, writes to the pipe and exits. The only shared lock that it needs is the
    // allocator's, which the C library releases at a fork. The child's alarm ends any other deadlock.
    let child = match unsafe { libc::fork() } {
        ..0 => return Err(io::Error::last_os_error()),
        0 => {
            let served = panic::catch_unwind(panic::AssertUnwindSafe(|| child_main(writer, limits, work)));
            let status = match served {
                Ok(Ok(())) => 0,
                // Some collections panic where the standard ones abort.
                Err(panic) if reports_out_of_memory(message_of(&*panic)) => std::process::abort(),
                _ => 1,
            };
            // SAFETY: `_exit` runs none of the parent's exit handlers.
            unsafe { libc::_exit(status) }
        }
        child => Pid::from_raw(child),
    };
    drop(writer);
    let mut output = Vec::new();
    let read = reader.read_to_end(&mut output);
    let (_, status) = retry_on_intr(|| process::waitpid(child, WaitOptions::empty()))?.expect("it waits");
    read.map(|_| (status, String::from_utf8_lossy(&output).into_owned()))
}

fn child_main(mut writer: PipeWriter, limits: BuildLimits, work: impl FnOnce() -> String) -> io::Result<()> {
    let seconds = limits.timeout.as_secs_f64().ceil() as u32;
    // SAFETY: the child uses no other descriptor, and needs none of the parent's signal handlers.
    unsafe {
        for signal in [libc::SIGALRM, libc::SIGSEGV, libc::SIGABRT] {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::alarm(seconds);
        // The inherited descriptors include the store's file locks, which the child must not keep held.
        libc::syscall(libc::SYS_close_range, 0, writer.as_raw_fd() - 1, 0);
        libc::syscall(libc::SYS_close_range, writer.as_raw_fd() + 1, u32::MAX, 0);
    }
    if let Some(inherited) = data_bytes() {
        lower_limit(Resource::Data, inherited + limits.memory_bytes)?;
    }
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // A core dump would hold the parent's secrets.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    writer.write_all(work().as_bytes())
}

fn message_of(panic: &dyn Any) -> &str {
    let formatted = panic.downcast_ref().map(String::as_str);
    formatted.or(panic.downcast_ref().copied()).unwrap_or_default()
}

fn data_bytes() -> Option<u64> {
    let pages: u64 = fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(5)?.parse().ok()?;
    Some(pages * rustix::param::page_size() as u64)
}
