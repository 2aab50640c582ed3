//! Holds a tenant to its quotas of requests, disk and spending. The project itself has none.

use serde::Serialize;
use tenon_base::{Result, refused};
use tenon_quota::TenantMeters;

use crate::project::Quotas;

/// How much of one quota is used.
#[derive(Clone, Debug, Serialize)]
pub struct QuotaUse {
    /// The quota's key in `[tenants.NAME]`, which also gives its unit.
    pub name: &'static str,
    /// The amount that is used.
    pub used: f64,
    /// The limit, if there is one.
    pub limit: Option<f64>,
}

impl<'a> Quotas<'a> {
    /// What the tenant uses now. This measures its part of the store, which may take a while.
    pub async fn usage(self) -> Result<Vec<QuotaUse>> {
        let Some(TenantMeters { disk, spending, .. }) = self.meters() else {
            return Err(refused!(Missing, "only tenants have these quotas"; "ask as a tenant"));
        };
        let config = self.workspace.config.current()?;
        let (policy, bytes) = (&config.author_policy, disk.recent().await);
        spending.sync().await?;
        let (totals, (daily, monthly)) = (spending.totals(), policy.spending());
        let row = |name, used, limit| QuotaUse { name, used, limit };
        let count = |tokens: Option<u64>| tokens.map(|tokens| tokens as f64);
        Ok(vec![
            row("disk_mb", bytes as f64 / f64::from(1 << 20), Some(policy.disk_mb() as f64)),
            row("daily_tokens", totals.day.tokens as f64, count(daily.0)),
            row("daily_cost", totals.day.cost(), daily.1),
            row("monthly_tokens", totals.month.tokens as f64, count(monthly.0)),
            row("monthly_cost", totals.month.cost(), monthly.1),
        ])
    }

    /// Counts one request against `request_rate`, or refuses it. A server calls this for each of a tenant's requests.
    pub fn admit_request(self) -> Result<()> {
        let Some(meters) = self.meters() else { return Ok(()) };
        if meters.requests.admit(self.workspace.config.recent().author_policy.request_rate()) {
            return Ok(());
        }
        Err(refused!(TenantBusy,
            "the tenant has sent as many requests as it may";
            "send them more slowly, or ask the operator to raise `request_rate`"
        ))
    }

    /// Refuses to store `bytes` more, if they do not fit in `disk_mb`.
    pub async fn check_disk(self, bytes: usize) -> Result<()> {
        let Some(meters) = self.meters() else { return Ok(()) };
        let limit_mb = self.workspace.config.recent().author_policy.disk_mb();
        Box::pin(meters.disk.check(limit_mb, bytes)).await
    }

    /// Refuses a run that has no disk space, and reads the spending that the run will be checked against.
    pub(crate) async fn admit_run(self) -> Result<()> {
        let Some(meters) = self.meters() else { return Ok(()) };
        self.check_disk(0).await?;
        Ok(Box::pin(meters.spending.refresh()).await?)
    }

    fn meters(self) -> Option<&'a TenantMeters> {
        self.project.environment().meters.as_ref()
    }
}
