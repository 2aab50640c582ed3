//! Confinement on Linux: Landlock for files and signals, seccomp for the rest, and resource limits.
//!
//! Rules are prepared here and take effect in the child, between `fork` and `exec`.

#![allow(unsafe_code, reason = "system calls that no library wraps, and code that runs after a fork")]

mod fork;
mod process_group;
mod syscalls;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope, make_bitflags,
    path_beneath_rules,
};
use rustix::process::{self, Resource, Rlimit, Signal};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

pub(super) use self::fork::isolate;
pub(super) use self::process_group::ProcessGroup;
use super::{BuildLimits, ConfinedCommand};

/// Before this version of Landlock, any file could be truncated.
const OLDEST_LANDLOCK: i64 = 3;
const LANDLOCK_WITH_SCOPES: i64 = 6;
const LANDLOCK_CREATE_RULESET_VERSION: u32 = 1;

/// The paths that every build may read. `/usr/src` is left out, because containers keep projects there.
const SYSTEM_PATHS: [&str; 12] = [
    "/bin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/local/lib",
    "/nix/store",
    "/etc/ld.so.cache",
    "/dev/urandom",
    "/dev/random",
];

/// Checks that this system can confine a build. The error completes "it cannot be confined, since …".
pub(super) fn probe() -> Result<(), String> {
    let action = libc::SECCOMP_RET_ERRNO;
    // SAFETY: the call only reads `action`.
    let has_seccomp =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_GET_ACTION_AVAIL, 0, &raw const action) }
            == 0;
    match landlock_version() {
        ..=0 => Err("Landlock is not available".to_owned()),
        1..OLDEST_LANDLOCK => Err("its Landlock is older than that of Linux 6.2".to_owned()),
        _ if !has_seccomp || syscalls::architecture().is_none() => Err("seccomp is not available".to_owned()),
        _ => Ok(()),
    }
}

/// Gives the child its own process group and resource limits. Trusted builds get these too.
pub(super) fn limit(child: &mut tokio::process::Command, limits: BuildLimits) {
    // The CPU limit ends any process that is left running if Tenon is killed before the timeout.
    let processor_seconds = (limits.timeout.as_secs() + 2).saturating_mul(super::processors() as u64);
    let in_child = move || {
        process::setsid()?;
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        lower_limit(Resource::Data, limits.memory_bytes)?;
        lower_limit(Resource::Fsize, limits.file_bytes)?;
        lower_limit(Resource::Cpu, processor_seconds)?;
        lower_limit(Resource::Core, 0)
    };
    // SAFETY: the closure makes only system calls, and neither allocates nor locks.
    unsafe { child.pre_exec(in_child) };
}

/// Confines the child. Call this after [`limit`], whose system calls it forbids. Errors are as for [`probe`].
pub(super) fn confine(child: &mut tokio::process::Command, command: &ConfinedCommand) -> Result<(), String> {
    probe()?;
    let ruleset = ruleset(command).map_err(|cause| format!("Landlock failed ({cause})"))?;
    let ruleset = ruleset.ok_or("Landlock made no rules")?;
    let filters = syscalls::filters(command.allows_executables, landlock_version() >= LANDLOCK_WITH_SCOPES)
        .map_err(|cause| format!("seccomp failed ({cause})"))?;
    let allows_executables = command.allows_executables;
    let in_child = move || {
        if allows_executables {
            // With this umask a linker asks for mode 0700, the only mode that seccomp lets it set.
            process::umask(rustix::fs::Mode::from_raw_mode(0o077));
        }
        // With no new privileges, not even root gets its capabilities back at `exec`.
        thread::set_no_new_privs(true)?;
        let none = CapabilitySet::empty();
        thread::set_capabilities(
            None,
            CapabilitySets { effective: none, permitted: none, inheritable: none },
        )?;
        // SAFETY: neither call takes a pointer, and descriptors stay open until `exec`.
        unsafe {
            checked(libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC))?;
            checked(libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0))?;
        }
        filters
            .iter()
            .try_for_each(|filter| seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error()))
    };
    // SAFETY: the closure makes only system calls, and neither allocates nor locks.
    unsafe { child.pre_exec(in_child) };
    Ok(())
}

fn ruleset(command: &ConfinedCommand) -> Result<Option<OwnedFd>, RulesetError> {
    let read = AccessFs::from_read(ABI::V6);
    let write =
        make_bitflags!(AccessFs::{WriteFile | Truncate | MakeReg | MakeDir | RemoveFile | RemoveDir | Refer});
    // An older kernel ignores the rights that it does not know, and seccomp covers those.
    let ruleset = Ruleset::default()
        .handle_access(AccessFs::from_all(ABI::V6))?
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .add_rules(path_beneath_rules(SYSTEM_PATHS, read))?
        .add_rules(path_beneath_rules(&command.readable, read))?
        .add_rules(path_beneath_rules(&command.writable, read | write))?
        .add_rules(path_beneath_rules(["/dev/null"], read | write))?;
    Ok(ruleset.into())
}

/// The Landlock ABI version, which is negative if Landlock is unavailable.
fn landlock_version() -> i64 {
    let no_rules = std::ptr::null::<u8>();
    // SAFETY: with this flag, the call reads no memory.
    unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, no_rules, 0usize, LANDLOCK_CREATE_RULESET_VERSION)
    }
}

/// Sets the soft and hard limits, but never above the current hard limit.
fn lower_limit(resource: Resource, value: u64) -> io::Result<()> {
    let value = Some(process::getrlimit(resource).maximum.map_or(value, |maximum| maximum.min(value)));
    Ok(process::setrlimit(resource, Rlimit { current: value, maximum: value })?)
}

fn checked(returned: i64) -> io::Result<()> {
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
