//! Delays requests to keep within an entry's `rate`.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use tenon_base::{QualifiedName, lock};
use tokio::time::{Instant, sleep_until};

use crate::grant::entry::HttpEntry;
use crate::grant::pattern::UrlPattern;
use crate::grant::rate::Rate;

/// The send times of recent requests, oldest first. Tokio's mutex is fair, so it is also the queue.
type SendTimes = Arc<tokio::sync::Mutex<VecDeque<Instant>>>;

/// The recent requests of each guest under each entry.
#[derive(Default)]
pub(super) struct RequestWindows(Mutex<HashMap<(QualifiedName, UrlPattern, Rate), SendTimes>>);

impl RequestWindows {
    /// Returns when a request may be sent. A request that is dropped while it waits does not count.
    pub async fn wait(&self, who: &QualifiedName, entry: &HttpEntry) {
        let Some(rate) = entry.rate else { return };
        let key = (who.clone(), entry.url.clone(), rate);
        let queue = Arc::clone(lock(&self.0).entry(key).or_default());
        let mut send_times = queue.lock().await;
        if send_times.len() == rate.requests.get() {
            sleep_until(send_times[0] + rate.window).await;
            send_times.pop_front();
        }
        send_times.push_back(Instant::now());
    }
}
