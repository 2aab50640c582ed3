//! A parser in a copy of this process, where it can crash or be stopped without harm.

use std::any::Any;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::{fs, panic, thread};

use rustix::io::retry_on_intr;
use rustix::process::{self, DumpableBehavior, Pid, Resource, Signal, WaitOptions, WaitStatus};
use tenon_graph::{Fault, FaultKind};
use tenon_sandbox::reports_out_of_memory;

use super::lower;
use crate::confine::BuildLimits;

const STACK_BYTES: usize = 32 << 20;

pub(in crate::confine) fn isolate(
    text: &str,
    limits: BuildLimits,
    parse: fn(&str) -> String,
) -> Result<String, Fault> {
    // The copy has one thread, with the stack of the one that forks.
    let ended = thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        builder
            .spawn_scoped(scope, || in_copy(limits, || parse(text)))?
            .join()
            .expect("forking does not panic")
    });
    let (status, output) =
        ended.map_err(|cause| Fault::new(FaultKind::Config, format!("cannot start the parser: {cause}")))?;
    match status.terminating_signal() {
        None if status.exit_status() == Some(0) => Ok(output),
        Some(libc::SIGALRM) => Err(limits.timed_out()),
        Some(libc::SIGABRT | libc::SIGKILL) => Err(limits.out_of_memory()),
        Some(libc::SIGSEGV) => Err(Fault::new(FaultKind::Compile, "the body nests too deeply")),
        _ => Err(Fault::new(FaultKind::Compile, "the parser failed on this body")),
    }
}

fn in_copy(limits: BuildLimits, work: impl FnOnce() -> String) -> io::Result<(WaitStatus, String)> {
    let (mut reader, writer) = io::pipe()?;
    // SAFETY: the copy computes, writes to the pipe and exits. The only lock of other threads that
    // it needs is the allocator's, which the C library releases at a fork; its alarm covers the rest.
    let copy = match unsafe { libc::fork() } {
        ..0 => return Err(io::Error::last_os_error()),
        0 => {
            let served = panic::catch_unwind(panic::AssertUnwindSafe(|| serve(writer, limits, work)));
            let status = match served {
                Ok(Ok(())) => 0,
                // Some collections panic where the standard ones abort.
                Err(panic) if reports_out_of_memory(message_of(&*panic)) => std::process::abort(),
                _ => 1,
            };
            // SAFETY: it runs none of the original's exit handlers.
            unsafe { libc::_exit(status) }
        }
        copy => Pid::from_raw(copy),
    };
    drop(writer);
    let mut output = Vec::new();
    let read = reader.read_to_end(&mut output);
    let (_, status) = retry_on_intr(|| process::waitpid(copy, WaitOptions::empty()))?.expect("it waits");
    read.map(|_| (status, String::from_utf8_lossy(&output).into_owned()))
}

fn serve(mut writer: PipeWriter, limits: BuildLimits, work: impl FnOnce() -> String) -> io::Result<()> {
    let seconds = limits.timeout.as_secs_f64().ceil() as u32;
    // SAFETY: the copy uses no other descriptor, and needs no handler of the original's.
    unsafe {
        for signal in [libc::SIGALRM, libc::SIGSEGV, libc::SIGABRT] {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::alarm(seconds);
        // Among them are the store's locks, which must not outlive their owner's hold.
        libc::syscall(libc::SYS_close_range, 0, writer.as_raw_fd() - 1, 0);
        libc::syscall(libc::SYS_close_range, writer.as_raw_fd() + 1, u32::MAX, 0);
    }
    if let Some(inherited) = data_bytes() {
        lower(Resource::Data, inherited + limits.memory_bytes)?;
    }
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // A core dump would hold the original's secrets.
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
