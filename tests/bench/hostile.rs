//! The worst that a tenant can do to the soak's own server with its token.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::served::{Client, Served};

/// One round of one kind of abuse, given the round's number.
pub type Abuse = fn(&mut Tenant, u64);

/// Each has a connection of its own, and rests only when it is refused.
pub const ABUSES: [Abuse; 14] = [
    floods,
    floods,
    fills_the_disk,
    uploads,
    submits,
    links,
    lists,
    spins,
    spins,
    hoards,
    loops,
    spends,
    deletes,
    idles,
];

/// A client that expects to be refused.
pub struct Tenant<'a> {
    served: &'a Served,
    token: &'a str,
    client: Option<Client>,
    /// How often each status came.
    pub statuses: BTreeMap<u16, u64>,
}

impl<'a> Tenant<'a> {
    pub fn new(served: &'a Served, token: &'a str) -> Self {
        Self { served, token, client: None, statuses: BTreeMap::new() }
    }

    fn send(&mut self, request: &str, body: impl ToString) -> Value {
        let mut client = self.client.take().unwrap_or_else(|| self.served.client());
        self.token.clone_into(&mut client.token);
        let Some((status, body)) = client.exchange(request, &body.to_string()) else { return Value::Null };
        assert_ne!(status, 500, "{request}: {body}");
        *self.statuses.entry(status).or_default() += 1;
        self.client = Some(client);
        // The client shares the server's cores, and would otherwise measure itself.
        if status >= 400 {
            thread::sleep(Duration::from_millis(20));
        }
        if status == 201 { serde_json::from_str(&body).unwrap() } else { Value::Null }
    }

    fn run(&mut self, workflow: &str, message: &str) {
        self.send("POST /api/runs", json!({ "workflow": workflow, "message": message }));
    }
}

fn floods(tenant: &mut Tenant, _: u64) {
    tenant.run("small", "Lisbon");
}

fn fills_the_disk(tenant: &mut Tenant, _: u64) {
    tenant.run("nothing", &"x".repeat(1 << 20));
}

/// One upload is attached to a run. Nothing names the other, which is one of twenty.
fn uploads(tenant: &mut Tenant, round: u64) {
    let content = |number: u64| number.to_string() + &"x".repeat(200_000);
    tenant.send("POST /api/attachments?name=a.txt", content(round % 20));
    let uploaded = tenant.send("POST /api/attachments?name=a.txt", content(round + 20));
    if !uploaded.is_null() {
        tenant.send("POST /api/runs", json!({ "workflow": "nothing", "attachments": [uploaded] }));
    }
}

/// Each of twenty workflows has a schema that takes about 40 MB.
fn submits(tenant: &mut Tenant, round: u64) {
    let schema =
        json!({ "properties": { "k".repeat(100_000): { "allOf": vec![json!({ "minimum": round }); 200] } } });
    let nodes = json!([{ "id": "start", "type": "start", "next": "end" }, { "id": "end", "type": "stop" }]);
    tenant.send(
        &format!("PUT /api/workflows/own{}", round % 20),
        json!({ "input_schema": schema, "nodes": nodes }),
    );
}

/// Half of the names are unknown.
fn links(tenant: &mut Tenant, round: u64) {
    tenant.run(&format!("own{}", round % 40), "");
}

fn lists(tenant: &mut Tenant, round: u64) {
    let lists = ["check", "workflows", "tools", "runs?limit=1000", "usage", "quotas"];
    tenant.send(&format!("GET /api/{}", lists[round as usize % lists.len()]), "");
}

fn spins(tenant: &mut Tenant, _: u64) {
    tenant.run("spin", "");
}

fn hoards(tenant: &mut Tenant, _: u64) {
    tenant.run("hoard", "");
}

fn loops(tenant: &mut Tenant, _: u64) {
    tenant.run("endless", "");
}

fn spends(tenant: &mut Tenant, round: u64) {
    tenant.send("POST /api/chat", json!({ "agent": "guide", "message": "Lisbon?", "thread": "talk" }));
    tenant.send("POST /api/events", json!({ "event": "noise", "key": round, "ttl_ms": 1000 }));
}

fn deletes(tenant: &mut Tenant, _: u64) {
    tenant.send("DELETE /api/threads/talk", "");
}

fn idles(tenant: &mut Tenant, _: u64) {
    let _connections: Vec<_> = (0..200).map(|_| tenant.served.client()).collect();
    thread::sleep(Duration::from_secs(5));
}
