//! Asking Linux whether any process has a file open for writing.

use std::fs::File;

/// Whether any process has a file open for writing.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux can tell"))]
pub(super) enum Writers {
    None,
    Some,
    /// The file belongs to another user, or the system cannot tell.
    Unknown,
}

/// A read lease. It is granted only if the file has no writer, and holds off new ones until it is dropped.
pub(super) struct ReadLease<'a> {
    file: &'a File,
    pub writers: Writers,
}

#[cfg(target_os = "linux")]
impl<'a> ReadLease<'a> {
    pub fn take(file: &'a File) -> Self {
        /// The libc crate lacks this constant. It is 10 on every architecture that Rust supports.
        const F_SETSIG: libc::c_int = 10;
        /// ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS and F2FS. A network file system refuses leases for other
        /// reasons.
        const LOCAL: [u32; 7] =
            [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x794c_7630, 0x2fc1_2fc1, 0xf2f5_2010];
        let is_local =
            || rustix::fs::fstatfs(file).is_ok_and(|system| LOCAL.contains(&(system.f_type as u32)));
        // A new writer causes a signal. The default signal would end this process, while SIGURG is ignored.
        let taken =
            fcntl(file, F_SETSIG, libc::SIGURG).and_then(|()| fcntl(file, libc::F_SETLEASE, libc::F_RDLCK));
        let writers = match taken {
            Ok(()) => Writers::None,
            Err(cause) if cause.kind() == std::io::ErrorKind::WouldBlock && is_local() => Writers::Some,
            Err(_) => Writers::Unknown,
        };
        Self { file, writers }
    }
}

/// Closing the file is not enough, since a child that was forked meanwhile has it open too.
#[cfg(target_os = "linux")]
impl Drop for ReadLease<'_> {
    fn drop(&mut self) {
        let _ = fcntl(self.file, libc::F_SETLEASE, libc::F_UNLCK);
    }
}

#[cfg(target_os = "linux")]
fn fcntl(file: &File, command: libc::c_int, argument: libc::c_int) -> std::io::Result<()> {
    use std::os::fd::AsRawFd;
    #[allow(unsafe_code, reason = "the file is open, and these commands take a number and touch no memory")]
    let status = unsafe { libc::fcntl(file.as_raw_fd(), command, argument) };
    if status == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

#[cfg(not(target_os = "linux"))]
impl<'a> ReadLease<'a> {
    pub fn take(file: &'a File) -> Self {
        Self { file, writers: Writers::Unknown }
    }
}
