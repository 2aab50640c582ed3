//! A served project that takes submissions, and its tenants' clients.

use serde_json::{Value, json};

use crate::agents::fixture::Fixture;
use crate::serve::fixture::{Client, Served};
use crate::support::postgres::Postgres;

/// Fetches `input.url`, and gives the body.
pub const FETCH: &str = "body: return await (await fetch(input.url)).text()";
pub const COUNT: &str = "body: kv.set('n', kv.get('n', 0) + 1); return kv.get('n')";

/// Runs a test with no setting for the local store, and then with the line that names a database.
pub fn on_both_stores(test: impl Fn(&str)) {
    test("");
    test(&format!("store = '{}'", Postgres::shared().database()));
}

impl Fixture {
    pub fn accepting(&self, settings: &str) -> &Self {
        self.settings(&format!("accept_submissions = true\n{settings}"))
    }

    pub fn serve(&self, settings: &str) -> Served {
        Served::start(&self.accepting(settings).project, &[])
    }

    /// A client with every scope.
    pub fn tenant(&self, served: &Served, name: &str) -> Client {
        let added = self.project.json(
            0,
            &["token", "add", name, "--scope", "run,author,approve", "--tenant", name, "--event", "*"],
        );
        served.with_token(added["token"].as_str().unwrap())
    }

    pub fn probe(&self) -> Vec<u8> {
        std::fs::read(self.project.add_guest("probe").path().join("probe.wasm")).unwrap()
    }
}

impl Client {
    /// `path` comes after `/api/`.
    #[track_caller]
    pub fn put(&self, status: u16, path: &str, body: impl AsRef<[u8]>) -> Value {
        self.send(&format!("PUT /api/{path}"), &[], body).json(status)
    }

    #[track_caller]
    pub fn delete(&self, status: u16, path: &str) {
        self.send(&format!("DELETE /api/{path}"), &[], "").json(status);
    }

    #[track_caller]
    pub fn call(&self, tool: &str, input: Value) -> Value {
        self.post(200, &format!("/api/tools/{}/call", tool.replace('/', "%2F")), json!({ "input": input }))
    }

    #[track_caller]
    pub fn result(&self, tool: &str) -> Value {
        let called = self.call(tool, json!({}));
        assert_eq!(called["ok"], true, "{called}");
        called["result"].clone()
    }
}

pub fn message(failed: &Value) -> Value {
    failed["error"]["message"].clone()
}
