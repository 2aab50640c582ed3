//! Submissions, tenants, quotas and fairness.

mod fairness;
mod grants;
mod library;
mod quotas;
mod refs;
mod rig;
mod routes;
mod submissions;
