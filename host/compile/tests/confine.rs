//! Confinement, tried with a shell and Perl on files, sockets and processes that each test makes.

#![cfg(target_os = "linux")]

use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, process};

use tenon_base::FaultKind;
use tenon_compile::confine::{BuildLimits, BuildTrust, CommandOutput, ConfinedCommand, scratch};

fn shell(folder: &Path, script: &str) -> ConfinedCommand {
    ConfinedCommand::new("/bin/sh", folder).args(["-c", script]).env("PATH", "/usr/bin:/bin")
}

async fn ran(command: ConfinedCommand) -> CommandOutput {
    command.run(&BuildTrust::Never).await.unwrap()
}

/// The script works for this user, and fails in confinement.
async fn assert_refused(script: &str) {
    let folder = scratch().unwrap();
    let confined = ran(shell(folder.path(), script)).await;
    assert!(!confined.status.success(), "{script}: {confined:?}");
    let free = process::Command::new("/bin/sh").args(["-c", script]).current_dir(&folder).output().unwrap();
    assert!(free.status.success(), "{script}: {free:?}");
}

async fn assert_ends(pid_file: &Path) {
    let (pid, began) = (fs::read_to_string(pid_file).unwrap(), Instant::now());
    let is_running =
        || fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z"));
    while is_running() {
        assert!(began.elapsed() < Duration::from_secs(10), "{pid} is still running");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn a_command_reads_and_writes_only_the_allowed_paths() {
    let [folder, shown, open, hidden] = [(); 4].map(|()| scratch().unwrap());
    let [shown_file, open_file, hidden_file] =
        [&shown, &open, &hidden].map(|folder| folder.path().join("file"));
    fs::write(&shown_file, "shown").unwrap();
    fs::write(&hidden_file, "hidden").unwrap();
    let script = format!(
        "mkdir a && cat {shown_file:?} >a/b && mv a/b c && cp c {open_file:?} && ! echo >{shown_file:?}"
    );
    let output = ran(shell(folder.path(), &script).readable(shown.path()).writable(open.path())).await;
    assert!(output.status.success(), "{output:?}");
    assert_eq!([shown_file, open_file].map(|file| fs::read_to_string(file).unwrap()), ["shown"; 2]);

    let facts = || fs::metadata(&hidden_file).map(|file| (file.mode(), file.mtime())).unwrap();
    let before = facts();
    ran(shell(folder.path(), &format!("chmod 700 {hidden_file:?}; touch -c -d @1 {hidden_file:?}"))).await;
    assert_eq!(facts(), before);
    for script in [
        "cat FILE",
        "ls FOLDER",
        "ln -s FILE link",
        "ln FILE link",
        "echo >>FILE",
        "perl -e 'truncate $ARGV[0], 0 or die' FILE",
        "mkdir FOLDER/new",
        "rm FILE",
    ] {
        let script = script.replace("FILE", &format!("{hidden_file:?}"));
        assert_refused(&script.replace("FOLDER", &format!("{:?}", hidden.path()))).await;
    }
}

#[tokio::test]
async fn a_command_inherits_no_variable_or_descriptor() {
    let folder = scratch().unwrap();
    let output = ran(ConfinedCommand::new("/usr/bin/env", folder.path()).env("GIVEN", "1")).await;
    assert_eq!(output.stdout, format!("GIVEN=1\nHOME={0}\nTMPDIR={0}\n", folder.path().display()));

    let inheritable = rustix::io::dup(tempfile::tempfile().unwrap()).unwrap();
    assert_refused(&format!("perl -e 'open F, q(<&={}) or die'", inheritable.as_raw_fd())).await;
}

#[tokio::test]
async fn a_command_reaches_no_socket() {
    let folder = scratch().unwrap();
    let (stream, datagrams) = (folder.path().join("stream"), folder.path().join("datagrams"));
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let _listening = (UnixListener::bind(&stream).unwrap(), UnixDatagram::bind(&datagrams).unwrap());
    let loopback = format!("pack_sockaddr_in({}, INADDR_LOOPBACK)", tcp.local_addr().unwrap().port());
    for code in [
        format!("socket(S, AF_INET, SOCK_STREAM, 0) and connect(S, {loopback})"),
        format!("socket(S, AF_UNIX, SOCK_STREAM, 0) and connect(S, pack_sockaddr_un({stream:?}))"),
        format!(
            "socketpair(S, T, AF_UNIX, SOCK_DGRAM, 0) and send(S, 1, 0, pack_sockaddr_un({datagrams:?}))"
        ),
    ] {
        assert_refused(&format!("perl -MSocket -e '{code} or die'")).await;
    }
    let as_a_pipe = "perl -MSocket -e 'socketpair(S, T, AF_UNIX, SOCK_STREAM, 0) or die'";
    assert!(ran(shell(folder.path(), as_a_pipe)).await.status.success());
}

#[tokio::test]
async fn a_command_cannot_inspect_or_signal_another_process() {
    let mut other = process::Command::new("sleep").arg("60").env_clear().spawn().unwrap();
    assert_refused(&format!("cat /proc/{}/environ", other.id())).await;
    assert_refused(&format!("kill -0 {}", other.id())).await;
    other.kill().unwrap();
    other.wait().unwrap();
}

#[tokio::test]
async fn no_child_process_outlives_its_command() {
    let folder = scratch().unwrap();
    let (detaching, pid_file) = ("setsid sleep 60 & echo $! >pid; sleep 0.1", folder.path().join("pid"));
    assert!(ran(shell(folder.path(), detaching)).await.status.success());
    assert_ends(&pid_file).await;

    let limits = BuildLimits { timeout: Duration::from_millis(700), ..BuildLimits::default() };
    let waiting = shell(folder.path(), &format!("{detaching}; sleep 60")).limits(limits);
    assert_eq!(waiting.run(&BuildTrust::Never).await.unwrap_err().kind, FaultKind::Timeout);
    assert_ends(&pid_file).await;
}

#[tokio::test]
async fn memory_files_and_output_are_bounded() {
    let folder = scratch().unwrap();
    let limits =
        BuildLimits { memory_bytes: 64 << 20, file_bytes: 4096, output_bytes: 10, ..BuildLimits::default() };
    let limited = |script: &str| shell(folder.path(), script).limits(limits);
    let holding = |mb: u32| format!("perl -e '$a = 1; $a x= {mb} << 20; sleep $ARGV[0]'");
    assert!(ran(limited(&holding(20))).await.status.success());
    assert!(
        !limited(&holding(200)).run(&BuildTrust::Never).await.is_ok_and(|output| output.status.success())
    );
    let together = limited(&format!("for each in 1 2 3 4 5; do {} 30 & done; wait", holding(20)));
    assert_eq!(together.run(&BuildTrust::Never).await.unwrap_err().kind, FaultKind::Memory);

    let output = ran(limited("seq 100000; seq 100000 >file")).await;
    assert_eq!((output.status.success(), &*output.stdout), (false, "1\n2\n3\n4\n5\n"));
    assert_eq!(fs::metadata(folder.path().join("file")).unwrap().len(), 4096);
}
