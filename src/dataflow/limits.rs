//! Keeps launches and updates under Dataflow's per-minute quotas.

use std::num::NonZeroU32;

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use crate::lifecycle::RateLimit;

pub struct Limits(DefaultKeyedRateLimiter<(String, RateLimit)>);

impl Limits {
    /// A quarter at once and the rest spread out, so that no sixty seconds hold more than `per_minute`.
    pub fn new(per_minute: u32) -> Self {
        let at_least_one = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
        let burst = per_minute / 4;
        Self(RateLimiter::keyed(
            Quota::per_minute(at_least_one(per_minute - burst)).allow_burst(at_least_one(burst)),
        ))
    }

    pub fn try_take(&self, key: &(String, RateLimit)) -> bool {
        self.0.check_key(key).is_ok()
    }

    pub async fn take(&self, key: &(String, RateLimit)) {
        self.0.until_key_ready(key).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_project_and_budget_has_its_own_burst() {
        let limits = Limits::new(8);
        let taken = |project: &str, limit| (0..8).filter(|_| limits.try_take(&(project.to_owned(), limit))).count();
        assert_eq!(
            [
                taken("a", RateLimit::Launches),
                taken("a", RateLimit::Updates),
                taken("b", RateLimit::Launches)
            ],
            [2; 3]
        );
    }
}
