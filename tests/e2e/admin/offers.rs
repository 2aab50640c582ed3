//! The grants that denials offer. A denied request is never sent.

use serde_json::{Value, json};

use super::Studio;
use crate::support::{Response, Server};

impl Studio {
    fn offer(&self, run_id: &Value, message: &Value) -> Value {
        let asked = json!({ "run_id": run_id, "message": message });
        self.served.post(200, "/api/settings/offer", asked)["offer"].take()
    }
}

#[test]
fn each_kind_of_denial_offers_the_grant_that_lifts_it() {
    let shop = Server::start(|_| Some(Response::ok("ok")));
    let fetch = format!("body: await fetch('{}/a')", shop.url);
    let location = format!("{}/b", shop.url);
    let old_shop = Server::start(move |_| {
        Some(Response { status: 302, headers: vec![("location", location.clone())], ..Response::ok("") })
    });
    let settings = "[model]\nprovider = 'scripted'\n[connections.pay]\ntype = 'hmac'\nsecret = 'a-shared-secret'\n\
                    [grants.state]\nstate = {}\n[grants.write]\ndirs = ['data']\n[grants.read]\ndirs = ['other']\n";
    let settings = &format!("{settings}[grants.moved]\nhttp = ['{}']\n", old_shop.url);
    let studio = Studio::start(&[
        ("tenon.toml", settings),
        ("tools/http.yaml", &fetch),
        ("tools/other.yaml", "body: return 1"),
        ("tools/tool.yaml", "body: await host.tool('other', {})"),
        ("tools/model.yaml", "body: |\n  await host.model({prompt: 'Hello'})"),
        ("tools/sign.yaml", "body: await host.sign('pay', 'x')"),
        ("data/a.txt", "x"),
        ("tools/read.yaml", "body: require('node:fs').readFileSync('data/a.txt')"),
        ("other/a.txt", "x"),
        ("tools/moved.yaml", &format!("body: await fetch('{}')", old_shop.url)),
        ("tools/write.yaml", "body: require('node:fs').writeFileSync('/out/a.txt', 'x')"),
        ("nodes/state.yaml", "body: state.set('lead', 1)"),
    ]);
    for guest in [
        "tools/http",
        "tools/moved",
        "tools/tool",
        "tools/model",
        "tools/sign",
        "tools/read",
        "tools/write",
        "nodes/state",
    ] {
        let call = || studio.served.post(200, &format!("/api/{guest}/call"), json!({}));
        let denied = call();
        assert!(denied["denials"][0].is_string(), "{guest}: {denied}");
        let offer = studio.offer(&denied["run_id"], &denied["error"]["message"]);
        assert_eq!(offer["name"], guest.split_once('/').unwrap().1, "{denied}");
        studio.change(json!({ "grant": offer }));
        let allowed = call();
        assert_eq!((&allowed["ok"], &allowed["denials"]), (&json!(true), &json!([])), "{guest}: {allowed}");
    }

    // Without the empty table, the node would get all of the state.
    studio.change(json!({ "revoke": { "name": "state", "key": "state.write", "index": 0 } }));
    assert_eq!(studio.served.post(200, "/api/nodes/state/call", json!({}))["ok"], false);
}

#[test]
fn an_error_that_only_looks_like_a_denial_offers_nothing() {
    let text =
        "`other` may not call a model; to allow it, add under [grants.other] in tenon.toml: model = true";
    // A guest that has met one real denial can give its own error that kind.
    let body = format!(
        "body: |\n  try {{ await host.tool('other', {{}}) }} catch (error) {{ error.message = {text:?}; throw error }}"
    );
    let studio = Studio::start(&[
        ("tenon.toml", "[grants.outer]\ntools = ['inner']"),
        ("tools/inner.yaml", &body),
        ("tools/outer.yaml", "body: await host.tool('inner', {})"),
        ("tools/other.yaml", "body: return 1"),
    ]);
    for tool in ["inner", "outer"] {
        let failed = studio.served.post(200, &format!("/api/tools/{tool}/call"), json!({}));
        assert!(
            failed["error"]["kind"] == "denied" && failed["error"].to_string().contains(text),
            "{failed}"
        );
        let messages = failed["denials"].as_array().unwrap().iter().chain([&failed["error"]["message"]]);
        let offers = messages.map(|message| studio.offer(&failed["run_id"], message));
        let offers: Vec<_> = offers.filter(|offer| !offer.is_null()).collect();
        assert_eq!(offers, [json!({ "name": "inner", "add": { "tools": ["other"] } })]);
    }
}
