//! `mcp`. Nothing but the protocol may go to stdout.

use std::time::Duration;

use tenon::{Exposed, Result, Service, ServiceOptions};

use super::CommandContext;
use crate::{Exit, view};

/// How long runs have to end once the client has gone.
const GRACE: Duration = Duration::from_secs(1);

impl CommandContext {
    pub(super) async fn mcp(&self, refs: Vec<String>, code_mode: Option<String>) -> Result<Exit> {
        let options = ServiceOptions { keeps_last_good: true };
        let (service, are_given) = (Service::new(self.project.clone(), options), !refs.is_empty());
        self.project.capacity().enforce();
        let mut exposure = service.exposure(refs);
        if let Some(language) = code_mode.and_then(|name| name.parse().ok()) {
            exposure = exposure.with_code_mode(language);
        }
        let Exposed { tools, errors } = exposure.tools().await?;
        // The settings can be corrected while the server runs, but the command line cannot.
        if let Some(error) = errors.first().filter(|_| are_given) {
            return Err(error.clone());
        }
        errors.iter().for_each(view::warning);
        if tools.is_empty() {
            view::warning(
                "nothing is exposed; give refs, or list them in `expose` under [mcp_server] in tenon.toml",
            );
        }
        let stop = self.first_signal("Stopping. Press Ctrl-C again to stop at once.")?;
        let served = tokio::select! {
            served = tenon_server::serve_mcp_on_stdio(exposure) => served,
            () = stop => Ok(()),
        };
        service.stop(GRACE).await;
        served.map(|()| Exit::Completed)
    }
}
