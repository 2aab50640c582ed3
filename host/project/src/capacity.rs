//! Admission control: a run starts at once, starts after a short wait, or is refused.

use std::sync::atomic::Ordering;

use tenon_base::{Error, MemoryAccount, MemoryReservation, Refusal, Result, message};
use tenon_sandbox::{Load, Permit, PermitLimits};

use crate::project::Capacity;

impl Capacity<'_> {
    /// From now on, work beyond `[capacity]` waits briefly and is then refused, as a server's should
    /// be. Otherwise runs are not counted, and calls wait for an instance as long as it takes. A
    /// tenant's work is always limited.
    pub fn enforce(self) {
        self.project.environment().limits_load.store(true, Ordering::Relaxed);
    }

    /// The load of runs and the load of instances, for the project and all its tenants together.
    pub fn load(self) -> (Load, Load) {
        let limits = self.workspace.config.recent().capacity_limits(0);
        (self.project.shared.runs.load(limits.tenant_id).1, limits.share().load().1)
    }

    /// How many more runs of this handle would get a permit at once.
    pub(crate) fn free_permits(self) -> usize {
        let limits = self.workspace.config.recent().capacity_limits(0);
        let (ours, everyones) = self.project.shared.runs.load(limits.tenant_id);
        let own = limits.own.runs.saturating_sub(ours.held + ours.waiting);
        own.min(limits.all.runs.saturating_sub(everyones.held))
    }

    /// Takes the permit for one run. Call this before anything of the run is stored.
    pub(crate) async fn admit(self) -> Result<Option<Permit>> {
        if !self.project.environment().limits_load.load(Ordering::Relaxed) {
            return Ok(None);
        }
        self.project.quotas().admit_run().await?;
        let limits = self.workspace.config.recent().capacity_limits(0);
        let (tenant_id, own, all) = (limits.tenant_id, limits.own, limits.all);
        let refuse = |is_own_limit: bool, what: &str| {
            let (refusal, who) = match &self.workspace.tenant {
                Some(tenant) if is_own_limit => {
                    (Refusal::TenantBusy, format!("the tenant `{}`", tenant.name))
                }
                _ => (Refusal::Busy, "the server".to_owned()),
            };
            Error::Refused(refusal, message!("{who} has as many {what} as it may"; "try again shortly"))
        };
        if limits.share().load().0.waiting > own.queue {
            return Err(refuse(true, "calls waiting for an instance"));
        }
        let mut permit = self.project.shared.runs.enqueue(PermitLimits {
            tenant: tenant_id,
            per_tenant: own.runs,
            total: all.runs,
        });
        if permit.is_waiting() {
            let (ours, everyones) = self.project.shared.runs.load(tenant_id);
            let has_room = ours.waiting <= own.queue && everyones.waiting <= all.queue;
            if !has_room || tokio::time::timeout(own.queue_timeout, permit.ready()).await.is_err() {
                return Err(refuse(ours.held >= own.runs, "runs under way"));
            }
        }
        Ok(Some(permit))
    }

    /// An empty memory reservation. It counts only for a tenant, or after [`Capacity::enforce`].
    pub fn reservation(self) -> MemoryReservation {
        self.project.environment().hold()
    }

    /// The bytes that the host has reserved for the project and all its tenants.
    pub fn reserved_bytes(self) -> usize {
        MemoryAccount::held_by_all()
    }
}
