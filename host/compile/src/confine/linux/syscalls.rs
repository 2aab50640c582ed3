//! Seccomp filters for the system calls that Landlock does not restrict.

#![allow(non_upper_case_globals, reason = "libc's names")]

use libc::*;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch,
};

/// The number of `fchmodat2`. The lists below were drawn up from the system calls with lower numbers.
const FIRST_UNREVIEWED: u32 = 452;
const SOCKET_TYPE_MASK: u64 = 0xf;
const F_SETOWN_EX: u64 = 15;

const REFUSED: &[c_long] = &[
    // These calls reach the network and the user's services.
    SYS_socket,
    SYS_connect,
    SYS_bind,
    SYS_io_uring_setup,
    SYS_io_uring_enter,
    SYS_io_uring_register,
    // These calls reach other processes and their shared resources.
    SYS_ptrace,
    SYS_process_vm_readv,
    SYS_process_vm_writev,
    SYS_pidfd_getfd,
    SYS_setpriority,
    SYS_ioprio_set,
    SYS_shmget,
    SYS_shmat,
    SYS_shmctl,
    SYS_msgget,
    SYS_msgsnd,
    SYS_msgrcv,
    SYS_msgctl,
    SYS_semget,
    SYS_semop,
    SYS_semtimedop,
    SYS_semctl,
    SYS_mq_open,
    SYS_mq_unlink,
    SYS_keyctl,
    SYS_add_key,
    SYS_request_key,
    // These calls watch files and use their extended attributes.
    SYS_inotify_add_watch,
    SYS_fanotify_init,
    SYS_getxattr,
    SYS_lgetxattr,
    SYS_setxattr,
    SYS_lsetxattr,
    SYS_fsetxattr,
    SYS_removexattr,
    SYS_lremovexattr,
    SYS_fremovexattr,
    // These calls reach parts of the kernel that no compiler needs.
    SYS_unshare,
    SYS_setns,
    SYS_bpf,
    SYS_perf_event_open,
    SYS_userfaultfd,
    SYS_syslog,
];

/// The calls that are refused unless their first argument is 0, which means the calling process.
const SELF_ONLY: &[c_long] =
    &[SYS_prlimit64, SYS_sched_setaffinity, SYS_sched_setscheduler, SYS_sched_setparam, SYS_sched_setattr];

const SIGNALLING: &[c_long] =
    &[SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo, SYS_pidfd_send_signal];

/// The calls that report success and do nothing, because toolchains give up if they fail.
const IGNORED: &[c_long] = &[
    // No process leaves the group that is killed at the end.
    SYS_setsid,
    SYS_setpgid,
    // Landlock does not guard a file's owner or times.
    SYS_fchown,
    SYS_fchownat,
    SYS_utimensat,
    #[cfg(target_arch = "x86_64")]
    SYS_chown,
    #[cfg(target_arch = "x86_64")]
    SYS_lchown,
    #[cfg(target_arch = "x86_64")]
    SYS_utime,
    #[cfg(target_arch = "x86_64")]
    SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    SYS_futimesat,
];

/// The calls that set a file's mode, which Landlock does not guard, each with the index of its mode argument.
const SETTING_MODES: &[(c_long, u8)] = &[
    (SYS_fchmod, 1),
    (SYS_fchmodat, 2),
    #[cfg(target_arch = "x86_64")]
    (SYS_chmod, 1),
];

pub(super) fn architecture() -> Option<TargetArch> {
    std::env::consts::ARCH.try_into().ok()
}

/// `has_scopes` is true if Landlock already stops signals from leaving the build.
pub(super) fn filters(allows_executables: bool, has_scopes: bool) -> Result<[BpfProgram; 3], BackendError> {
    let always = |calls: &[c_long]| calls.iter().map(|&call| (call, Vec::new())).collect::<Vec<_>>();
    let mut refused = always(REFUSED);
    for &call in SELF_ONLY {
        refused.push((call, vec![when(0, Ne, 0)?]));
    }
    // Stream socket pairs serve as pipes. A datagram pair could still send to any named socket.
    let of_type = |kind: c_int| when(1, MaskedEq(SOCKET_TYPE_MASK), kind as u64);
    refused
        .push((SYS_socketpair, vec![when(0, Ne, AF_UNIX as u64)?, of_type(SOCK_DGRAM)?, of_type(SOCK_RAW)?]));
    if !has_scopes {
        refused.extend(always(SIGNALLING));
        refused.push((SYS_fcntl, vec![when(1, Eq, F_SETOWN as u64)?, when(1, Eq, F_SETOWN_EX)?]));
    }
    let mut ignored = always(IGNORED);
    for &(call, mode) in SETTING_MODES {
        ignored.push((call, if allows_executables { vec![when(mode, Ne, 0o700)?] } else { Vec::new() }));
    }
    Ok([returning_errno(EPERM, refused)?, returning_errno(0, ignored)?, without_newer_calls()])
}

fn when(argument: u8, comparison: SeccompCmpOp, value: u64) -> Result<SeccompRule, BackendError> {
    SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value)?])
}

fn returning_errno(errno: c_int, rules: Vec<(c_long, Vec<SeccompRule>)>) -> Result<BpfProgram, BackendError> {
    let (rules, answer) = (rules.into_iter().collect(), SeccompAction::Errno(errno as u32));
    SeccompFilter::new(rules, SeccompAction::Allow, answer, std::env::consts::ARCH.try_into()?)?.try_into()
}

/// Fails newer system calls with `ENOSYS`. That includes the x32 ABI, whose numbers the lists would miss.
fn without_newer_calls() -> BpfProgram {
    let step = |code: u32, jf, k| seccompiler::sock_filter { code: code as u16, jt: 0, jf, k };
    vec![
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JGE | BPF_K, 1, FIRST_UNREVIEWED),
        step(BPF_RET | BPF_K, 0, SECCOMP_RET_ERRNO | ENOSYS as u32),
        step(BPF_RET | BPF_K, 0, SECCOMP_RET_ALLOW),
    ]
}
