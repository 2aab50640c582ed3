//! The `tenon` command: arguments in, the library's results out.

#[cfg(target_env = "gnu")]
mod allocator;
mod args;
mod commands;
mod input;
mod logging;
mod view;

use clap::Parser;
use serde_json::json;
use tenon::{Error, Problem, Status};

use self::args::{Args, Command};

/// The process's exit status.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    Completed = 0,
    Failed = 1,
    BadUsage = 2,
    Paused = 3,
    Interrupted = 130,
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Completed => Self::Completed,
            Status::Failed | Status::Cancelled => Self::Failed,
            Status::Paused => Self::Paused,
            Status::Running | Status::Interrupted => Self::Interrupted,
        }
    }
}

fn main() {
    #[cfg(target_env = "gnu")]
    allocator::limit_heaps();
    run();
}

#[tokio::main]
async fn run() {
    let args = Args::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
            print_error("usage", error.render().to_string().trim_end(), &[]);
        }
        error.exit()
    });
    let is_json = args.json;
    tenon::on_long_build_step(|step| view::note(step));
    let is_server = matches!(args.command, Command::Serve(_) | Command::Studio(_) | Command::Mcp { .. });
    if let Err(error) = logging::init(is_server) {
        std::process::exit(report(&error, is_json) as i32);
    }
    // A server's runs belong to the traces of its callers.
    let traceparent = std::env::var("TRACEPARENT").ok().filter(|_| !is_server);
    // On a worker, a run wakes its own I/O without crossing threads.
    let ended = tokio::spawn(tenon::continue_trace(traceparent.as_deref(), commands::run(args))).await;
    let exit = ended.map_or(Exit::Failed, |result| result.unwrap_or_else(|error| report(&error, is_json)));
    // Returning would wait for a thread that may still be reading the terminal.
    std::process::exit(exit as i32);
}

fn report(error: &Error, is_json: bool) -> Exit {
    if is_json {
        print_error(error.kind(), &error.to_string(), error.problems());
    }
    match error.problems() {
        [] => view::error(error),
        problems => view::problems::show(problems.iter().filter(|problem| problem.is_error())),
    }
    if matches!(error, Error::Store(_) | Error::Failed(_) | Error::System(_)) {
        Exit::Failed
    } else {
        Exit::BadUsage
    }
}

fn print_error(kind: &str, message: &str, problems: &[Problem]) {
    view::print_json(
        &json!({ "ok": false, "error": { "kind": kind, "message": message }, "problems": problems }),
    );
}
