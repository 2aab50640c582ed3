//! Stopping on Ctrl-C and SIGTERM. The first signal stops runs cleanly, and the second stops the process.

use std::time::Duration;

use tenon::{Error, Result};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::CommandContext;
use crate::{Exit, view};

struct StopSignals(Signal, Signal);

impl StopSignals {
    fn listen() -> Result<Self> {
        let failed = |cause| Error::System(format!("cannot listen for signals: {cause}").into());
        let listen = |kind| signal(kind).map_err(failed);
        Ok(Self(listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?))
    }

    async fn next(&mut self) {
        tokio::select! { _ = self.0.recv() => {}, _ = self.1.recv() => {} }
    }
}

impl CommandContext {
    /// Makes the first signal interrupt the project's runs.
    pub(super) fn stop_cleanly_on_signals(&self) {
        let (project, tenon) = (self.project.clone(), self.tenon.clone());
        let Ok(mut signals) = StopSignals::listen() else { return };
        tokio::spawn(async move {
            signals.next().await;
            project.interrupt();
            if tokio::time::timeout(Duration::from_millis(300), signals.next()).await.is_err() {
                view::note("Waiting for a request that is in flight. Press Ctrl-C again to stop at once.");
                signals.next().await;
            }
            project.store().abandon_runs().await;
            view::note(format_args!(
                "Stopped. To find the run, and then resume it:\n  {tenon} runs list --status interrupted"
            ));
            std::process::exit(Exit::Interrupted as i32);
        });
    }

    /// For a command that a signal ends at once. A refresh token that is on its way is stored first.
    pub(super) fn finish_renewals_on_signals(&self) {
        if self.project.connections().is_empty() {
            return;
        }
        let (project, Ok(mut signals)) = (self.project.clone(), StopSignals::listen()) else { return };
        tokio::spawn(async move {
            signals.next().await;
            project.interrupt();
            let second_signal = async {
                if tokio::time::timeout(Duration::from_millis(300), signals.next()).await.is_err() {
                    view::note("Waiting for a connection's new tokens. Press Ctrl-C again to stop at once.");
                    signals.next().await;
                }
            };
            tokio::select! { () = project.connections().finish_renewals() => {}, () = second_signal => {} }
            project.store().abandon_runs().await;
            std::process::exit(Exit::Interrupted as i32);
        });
    }

    /// Returns a future that prints `note` and ends at the first signal, for a server to stop on.
    pub(super) fn first_signal(&self, note: &'static str) -> Result<impl Future<Output = ()> + use<>> {
        let (project, mut signals) = (self.project.clone(), StopSignals::listen()?);
        Ok(async move {
            signals.next().await;
            view::note(note);
            tokio::spawn(async move {
                signals.next().await;
                project.store().abandon_runs().await;
                std::process::exit(Exit::Interrupted as i32);
            });
        })
    }
}
