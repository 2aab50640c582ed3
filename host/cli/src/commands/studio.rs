//! `studio`: the server with its page, opened in a browser.

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{env, thread};

use serde_json::json;
use tenon::Result;
use tenon_server::Studio;

use super::CommandContext;
use crate::{Exit, args, view};

impl CommandContext {
    pub(super) async fn studio(&self, args: args::StudioArgs) -> Result<Exit> {
        let studio = Studio::new()?;
        let announce = |url: &str, token: Option<String>| {
            // A server on every address is also on loopback, and browsers refuse the former.
            let origin = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:");
            let link = studio.link(&origin);
            if self.is_json {
                view::print_json(&json!({ "url": url, "token": token, "link": link }));
            } else {
                view::print_text(&format!("The studio is at {link}"));
                view::note("A link signs in once. Press Enter for another, and Ctrl-C to stop.");
            }
            if !args.no_open {
                open_in_browser(studio.link(&origin));
            }
            print_links_on_enter(studio.clone(), origin, self.is_json);
        };
        self.serve_with(args::ServeArgs { studio: true, ..args.serve }, Some(studio.clone()), announce).await
    }
}

pub(super) fn open_in_browser(link: String) {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let mut command = Command::new(env::var_os("BROWSER").unwrap_or_else(|| usual.into()));
    command.arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // The browser gets its own process group, so that Ctrl-C stops only the server.
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    thread::spawn(move || {
        if !command.status().is_ok_and(|status| status.success()) {
            view::note("No browser could be opened; open the link yourself, or set BROWSER.");
        }
    });
}

fn print_links_on_enter(studio: Arc<Studio>, origin: String, is_json: bool) {
    // A job in the background would be stopped for reading its terminal.
    let is_in_front = || rustix::termios::tcgetpgrp(io::stdin()) == Ok(rustix::process::getpgrp());
    if io::stdin().is_terminal() && !is_in_front() {
        return;
    }
    thread::spawn(move || {
        for link in io::stdin().lines().map_while(io::Result::ok).map(|_| studio.link(&origin)) {
            if is_json { view::print_json(&json!({ "link": link })) } else { view::print_text(&link) }
        }
    });
}
