//! Searching runs, usage by model and day, and the inbox.

use serde_json::{Value, json};

use crate::agents::fixture::{Fixture, flow, text};
use crate::serve::fixture::Served;
use crate::support::postgres::Postgres;
use crate::support::{Project, assert_has};

fn ids(runs: &Value) -> Vec<&str> {
    runs.as_array().unwrap().iter().map(|run| text(&run["run_id"])).collect()
}

fn stores() -> [String; 2] {
    ["local".to_owned(), Postgres::shared().database()].map(|store| format!("store = '{store}'"))
}

#[test]
fn runs_are_found_by_message_thread_and_error() {
    for store in stores() {
        let shop = Fixture::new(&[(
            "tools/t.yaml",
            "body: if (input.text.includes('late')) throw new Error('Out of Stock')",
        )]);
        let workflow =
            flow("id: call, type: tool, data: {tool_ref: t, parameters: {text: '{{input}}'}}, next: end");
        shop.write("workflows/w.yaml", &workflow);
        let served = shop.serve(&format!("{store}\n[tenants.acme]\nshared = ['workflow:w']"));
        let acme = shop.tenant(&served, "acme");
        for (client, id, message, thread) in [
            (&*served, "1", "My ÖRDER \"7\"", "ana"),
            (&*served, "2", "My örder is late", "ana-2"),
            (&*served, "3", "Thanks", "ana"),
            (&acme, "4", "An örder is late", "ana"),
        ] {
            let run = json!({ "workflow": "w", "id": id, "message": message, "thread": thread, "state": { "note": "örder" } });
            client.post(200, "/api/runs", run);
        }
        for (arguments, expected) in [
            (&["--message", "Örder"][..], &["2", "1"][..]),
            (&["--message", "\"7\""], &["1"]),
            (&["--message", "örder", "--limit", "1"], &["2"]),
            (&["--message", "örder", "--after", "2"], &["1"]),
            (&["--thread", "ana"], &["3", "1"]),
            (&["--thread", "ana", "--message", "örder"], &["1"]),
            (&["--error", "out of stock"], &["2"]),
            (&["--error", "guest_error", "--status", "completed"], &[]),
            (&["--error", "stock", "--tenant", "acme"], &["4"]),
        ] {
            assert_eq!(
                ids(&shop.project.json(0, &[&["runs", "list"], arguments].concat())),
                expected,
                "{arguments:?}"
            );
        }
        assert_eq!(ids(&served.get("/api/runs?message=LATE&error=guest_error")), ["2"]);
        assert_eq!(ids(&acme.get("/api/runs?thread=ana")), ["4"]);
        assert_eq!(acme.get("/api/runs?message=thanks"), json!([]));
        for path in ["/api/runs?message=", "/api/usage?thread=ana", "/api/inbox?error=x"] {
            assert_eq!(served.send(&format!("GET {path}"), &[], "").status, 400, "{path}");
        }
    }
}

#[test]
fn a_search_goes_beyond_one_page_of_the_listing() {
    let lines = String::from_iter((0..1100).map(|number| format!("\"<{number}>\"\n")));
    let project = Project::new(&[("workflows/w.yaml", &flow("id: say, type: stop")), ("lines", &lines)]);
    project.tenon(&["run", "w", "--each", "lines", "--jobs", "16"]).expect(0);
    assert_eq!(ids(&project.json(0, &["runs", "list", "--message", "00>"])).len(), 10);
}

#[test]
fn usage_is_given_by_model_and_day() {
    for store in stores() {
        let shop = Fixture::new(&[("agents/a.yaml", "model: small")]);
        shop.flow(
            "id: one, type: llm, data: {model: small, prompt: a}, next: two
             id: two, type: llm, data: {model: large, prompt: b}, next: three
             id: three, type: llm, data: {model: large, prompt: c}, next: end",
        );
        let served = shop.serve(&format!("{store}\n[tenants.acme]"));
        let today = || jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
        let first_day = today();
        shop.run(0, "");
        shop.chat(0, "Hello");
        // What is left of a deleted thread's runs still counts.
        shop.project.json(0, &["threads", "delete", "t"]);

        let report = served.get("/api/usage");
        assert_eq!(shop.project.json(0, &["runs", "usage", "--since", "1h"]), report);
        let sum = |used: &Value| json!([used["runs"], used["usage"]["total_tokens"]]);
        assert_eq!(sum(&report["models"]["openai/small"]), json!([2, 2200]));
        assert_eq!(sum(&report["models"]["openai/large"]), json!([1, 2200]));
        if today() == first_day {
            assert_eq!(sum(&report["days"][&first_day]), json!([2, 4400]));
        }
        assert_has(
            shop.project.tenon(&["runs", "usage"]).expect(0).stdout,
            &["openai/large", "total", "4000"],
        );
        assert_has(shop.project.tenon(&["runs", "usage", "--by", "day"]).expect(0).stdout, &[&first_day]);
        assert_eq!(shop.project.json(0, &["runs", "usage", "--workflow", "w"])["runs"], 1);
        assert_eq!(shop.tenant(&served, "acme").get("/api/usage")["models"], json!({}));
    }
}

#[test]
fn the_inbox_shows_a_question_that_follows_a_wait() {
    let workflow = flow(
        "id: wait, type: wait, data: {event: paid, key: k}, next: ask
         id: ask, type: human, data: {prompt: 'Ok?'}, next: end",
    );
    let project = Project::new(&[("workflows/w.yaml", &workflow)]);
    let served = Served::start(&project, &[]);
    project.json(3, &["run", "w", "--id", "r"]);
    assert_eq!([served.get("/api/inbox"), served.get("/api/inbox")], [json!([]), json!([])]);
    project.tenon(&["send", "paid", "k"]);
    served.until("r", "paused");
    assert_eq!(ids(&served.get("/api/inbox")), ["r"]);
}
