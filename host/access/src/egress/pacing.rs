//! Making requests wait their turn under an entry's `rate`.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use tenon_graph::lock;
use tokio::time::{Instant, sleep_until};

use crate::grant::entry::HttpEntry;
use crate::grant::pattern::UrlPattern;
use crate::grant::rate::Rate;

/// When the latest requests left, oldest first. Tokio's lock is fair, so it is also the queue.
type Departures = Arc<tokio::sync::Mutex<VecDeque<Instant>>>;

/// The recent requests of each guest under each entry.
#[derive(Default)]
pub(super) struct Pacing(Mutex<HashMap<(String, UrlPattern, Rate), Departures>>);

impl Pacing {
    /// Returns when a request may leave. One that is dropped while waiting uses up no turn.
    pub async fn wait_turn(&self, who: &str, entry: &HttpEntry) {
        let Some(rate) = entry.rate else { return };
        let key = (who.to_owned(), entry.url.clone(), rate);
        let queue = Arc::clone(lock(&self.0).entry(key).or_default());
        let mut departures = queue.lock().await;
        if departures.len() == rate.requests.get() {
            sleep_until(departures[0] + rate.window).await;
            departures.pop_front();
        }
        departures.push_back(Instant::now());
    }
}
