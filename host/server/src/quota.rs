//! Each tenant's quota of open requests, and of bytes in bodies that are arriving.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tenon::{Error, MemoryReservation, Project};
use tenon_base::{lock, refused};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::ApiResult;
use crate::{body, connections};

/// A tenant may use the server's limits divided by this number.
const TENANT_DIVISOR: usize = 4;

/// The quotas by the tenant's name.
#[derive(Default)]
pub struct TenantQuotas(Mutex<HashMap<String, TenantQuota>>);

#[derive(Clone)]
struct TenantQuota {
    connections: Arc<Semaphore>,
    body_bytes: Arc<Semaphore>,
}

/// The memory and the part of its tenant's quota that a request holds until it is answered.
pub struct RequestResources {
    pub memory: MemoryReservation,
    /// For a tenant, the bytes that its bodies may still take.
    pub body_bytes: Option<Arc<Semaphore>>,
    _connection: Option<OwnedSemaphorePermit>,
}

impl TenantQuotas {
    pub fn admit(&self, project: &Project) -> ApiResult<RequestResources> {
        let Some(name) = project.tenant_name() else { return Ok(RequestResources::without_quota(project)) };
        self.admit_as(name, project)
    }

    /// Anyone can send to a webhook, so all webhooks share one quota, under a name that no tenant can have.
    pub fn admit_webhook(&self, project: &Project) -> ApiResult<RequestResources> {
        self.admit_as("", project)
    }

    fn admit_as(&self, name: &str, project: &Project) -> ApiResult<RequestResources> {
        let new = || TenantQuota {
            connections: Semaphore::new(connections::max_connections().div_ceil(TENANT_DIVISOR)).into(),
            body_bytes: Semaphore::new(body::MAX_TOTAL_BYTES / TENANT_DIVISOR).into(),
        };
        let TenantQuota { connections, body_bytes } =
            lock(&self.0).entry(name.to_owned()).or_insert_with(new).clone();
        let connection =
            connections.try_acquire_owned().map_err(|_| too_many("requests and streams open"))?;
        Ok(RequestResources {
            memory: project.capacity().reservation(),
            body_bytes: Some(body_bytes),
            _connection: Some(connection),
        })
    }
}

impl RequestResources {
    /// Creates the resources of a request that counts against no tenant's quota.
    pub fn without_quota(project: &Project) -> Self {
        Self { memory: project.capacity().reservation(), body_bytes: None, _connection: None }
    }
}

pub fn too_many(what: &str) -> Error {
    refused!(TenantBusy, "the tenant has as many {what} as it may"; "try again when one has ended")
}
