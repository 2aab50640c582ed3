//! A tenant's portion of the server's connections, and of the bodies that are arriving.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tenon::{Error, MemoryReservation, Project};
use tenon_base::{lock, refused};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::Answer;
use crate::{body, connections};

/// A tenant may have one part in so many.
const PARTS: usize = 4;

/// By tenant.
#[derive(Default)]
pub struct Portions(Mutex<HashMap<String, Portion>>);

#[derive(Clone)]
struct Portion {
    connections: Arc<Semaphore>,
    body_bytes: Arc<Semaphore>,
}

/// What one request takes of its caller's portion and memory, until it has been answered.
pub struct Taken {
    pub held: MemoryReservation,
    /// For a tenant, the bytes that its bodies may still take.
    pub body_bytes: Option<Arc<Semaphore>>,
    _connection: Option<OwnedSemaphorePermit>,
}

impl Portions {
    pub fn admit(&self, project: &Project) -> Answer<Taken> {
        let Some(name) = project.tenant_name() else { return Ok(Taken::by(project)) };
        let new = || Portion {
            connections: Semaphore::new(connections::most().div_ceil(PARTS)).into(),
            body_bytes: Semaphore::new(body::MAX_TOTAL_BYTES / PARTS).into(),
        };
        let Portion { connections, body_bytes } =
            lock(&self.0).entry(name.to_owned()).or_insert_with(new).clone();
        let connection =
            connections.try_acquire_owned().map_err(|_| too_many("requests and streams open"))?;
        Ok(Taken {
            held: project.capacity().reservation(),
            body_bytes: Some(body_bytes),
            _connection: Some(connection),
        })
    }
}

impl Taken {
    /// With no part of any portion.
    pub fn by(project: &Project) -> Self {
        Self { held: project.capacity().reservation(), body_bytes: None, _connection: None }
    }
}

pub fn too_many(what: &str) -> Error {
    refused!(TenantBusy, "the tenant has as many {what} as it may"; "try again when one has ended")
}
