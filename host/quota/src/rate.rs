//! Limits a rate with the generic cell rate algorithm, which is a token bucket that needs one time as its state.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tenon_access::Rate;
use tenon_base::lock;

/// Holds the time at which the bucket is full again.
#[derive(Default)]
pub struct RateLimiter(Mutex<Option<Instant>>);

impl RateLimiter {
    /// Counts one request, or else returns false. A whole window's requests may come at once.
    pub fn admit(&self, rate: Rate) -> bool {
        self.admit_at(rate, Instant::now())
    }

    fn admit_at(&self, Rate { requests, window }: Rate, now: Instant) -> bool {
        let mut full_at = lock(&self.0);
        let spacing = window / u32::try_from(requests.get()).unwrap_or(u32::MAX);
        // The debt is capped, so that a rate which is edited counts at once.
        let debt = full_at.map_or(Duration::ZERO, |time| time.saturating_duration_since(now)).min(window);
        let is_admitted = debt + spacing <= window;
        *full_at = Some(now + debt + if is_admitted { spacing } else { Duration::ZERO });
        is_admitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_admits_a_burst_and_then_the_rate_however_requests_arrive() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (count, limiter, began) = (random.usize(1..50), RateLimiter::default(), Instant::now());
            let rate = Rate { requests: count.try_into().unwrap(), window: Duration::from_secs(1) };
            assert_eq!((0..2 * count).filter(|_| limiter.admit_at(rate, began)).count(), count);
            let (mut elapsed, mut admitted) = (Duration::ZERO, 0);
            for _ in 0..2000 {
                elapsed += Duration::from_micros(random.u64(..2000));
                admitted += usize::from(limiter.admit_at(rate, began + elapsed));
                let earned = elapsed.as_secs_f64() * count as f64;
                assert!(admitted as f64 <= earned + 0.01 && admitted as f64 > earned - 2.0, "seed {seed}");
            }
        }
    }
}
