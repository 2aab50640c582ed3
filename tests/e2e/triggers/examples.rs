//! The projects in `examples/` that triggers start, each in a copy that is served against a mock.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::now;
use crate::serve::fixture::{Client, Reply, Served, named};
use crate::support::{CommandOutput, Project, Request, Response, Server, assert_has, repository, wait_until};

const SECRET: &str = "whsec_dGhlLXNlY3JldC1vZi10aGlzLWhvb2s=";
const REVIEW: &str = "workflows/review.yaml";

/// A copy of an example, in which each of `secrets` is set.
fn copy_of(name: &str, parts: &[&str], secrets: &[&str]) -> Project {
    let (project, example) = (Project::new(&[]), repository().join("examples").join(name));
    let parts = ["tenon.toml", "workflows", "tools"].iter().chain(parts).map(|part| example.join(part));
    let copied = Command::new("cp").arg("-R").args(parts).arg(project.path()).status().unwrap();
    assert!(copied.success(), "scripts/test installs the example's packages");
    for name in secrets {
        project.piped(&["var", "set", name], SECRET).expect(0);
    }
    project
}

#[track_caller]
fn edit(project: &Project, file: &str, from: &str, to: &str) {
    let text = fs::read_to_string(project.path().join(file)).unwrap();
    assert!(text.contains(from), "{file} has no {from}");
    project.write(file, text.replace(from, to));
}

fn response(status: u16, content_type: &str, body: impl ToString) -> Response {
    Response { status, headers: vec![("content-type", content_type.to_owned())], body: body.to_string() }
}

fn json_response(status: u16, body: Value) -> Response {
    response(status, "application/json", body)
}

fn sent_to(mock: &Server, path: &str) -> Vec<Request> {
    mock.requests().into_iter().filter(|request| request.path == path).collect()
}

/// A PDF of one page with one line of text.
fn pdf(line: &str) -> String {
    let content = format!("BT /F1 12 Tf 72 720 Td ({line}) Tj ET");
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 4 0 R/Resources<</Font<</F1 5 0 R>>>>>>",
        &format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ];
    let (mut file, mut offsets) = ("%PDF-1.4\n".to_owned(), String::new());
    for (number, object) in (1..).zip(objects) {
        offsets += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let trailer = format!("trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len());
    format!("{file}xref\n0 6\n0000000000 65535 f \n{offsets}{trailer}")
}

/// The accounting service and the chat. Only a schedule's first run finds invoices, on two pages.
fn office(request: &Request) -> Response {
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    let invoice = |line| response(200, "application/pdf", pdf(line));
    let page = |ids: &[&str], next: Option<&str>| {
        json_response(
            200,
            json!({"items": Value::from_iter(ids.iter().map(|id| json!({"id": id}))), "next": next}),
        )
    };
    match path {
        "/token" => json_response(200, json!({"access_token": "issued-token", "token_type": "Bearer"})),
        "/messages" => Response::ok(""),
        _ if request.header("authorization") != Some("Bearer issued-token") => json_response(401, json!({})),
        "/v1/invoices" if query.contains("since=") => page(&[], None),
        "/v1/invoices" if query.contains("cursor=more") => page(&["R-3", "R-4"], None),
        "/v1/invoices" => page(&["R-1", "R-2"], Some("more")),
        "/v1/invoices/R-1/pdf" => invoice("Total: 5000.00 EUR"),
        "/v1/invoices/R-2/pdf" => invoice("Total: 12500.50 EUR"),
        "/v1/invoices/R-3/pdf" => invoice("Total: see overleaf"),
        "/v1/invoices/R-4/pdf" => invoice("Total: 5000.01 EUR"),
        "/v1/reports" => json_response(201, json!({"id": "report-1"})),
        _ => json_response(404, json!({})),
    }
}

fn invoices(mock: &Server) -> Project {
    let parts = ["apis", "package.json", "node_modules"];
    let project = copy_of("invoices", &parts, &["BOOKS_SECRET", "CHAT_TOKEN"]);
    edit(&project, "tenon.toml", "https://books.example.com", &mock.url);
    edit(&project, "tenon.toml", "https://chat.example.com", &mock.url);
    edit(&project, "tools/notify.yaml", "https://chat.example.com", &mock.url);
    project
}

/// Serves the invoices on a faster schedule, and gives the id of the first run.
fn first_morning(project: &Project) -> (Served, String) {
    edit(project, "tenon.toml", "cron = \"0 8 * * MON-FRI\"", "every = \"2s\"");
    let served = Served::start(project, &[]);
    served.triggers_of("review", 1);
    let id = served.runs_of("review")[0]["run_id"].as_str().unwrap().to_owned();
    (served, id)
}

/// Waits for the question that begins with `prompt`, and gives the request that answers it.
fn answer_to(client: &Client, run: &str, prompt: &str, message: &str) -> Value {
    let mut found = None;
    wait_until(prompt, || {
        let paused = client.until(run, "paused");
        let mut pauses = paused["pauses"].as_array().unwrap().iter();
        found = pauses.find(|pause| pause["prompt"].as_str().unwrap().starts_with(prompt)).cloned();
        found.is_some()
    });
    json!({"pause": found.unwrap()["id"], "message": message})
}

fn messages(mock: &Server, channel: &str) -> Vec<String> {
    let sent = sent_to(mock, "/messages").into_iter();
    let mut texts: Vec<_> = sent
        .map(|request| serde_json::from_str::<Value>(&request.body).unwrap())
        .filter(|message| message["channel"] == channel)
        .map(|message| message["text"].as_str().unwrap().to_owned())
        .collect();
    texts.sort();
    texts
}

#[test]
fn invoices_are_read_on_weekday_mornings_and_an_approver_decides_the_large_ones() {
    let mock = Server::start(|request| Some(office(request)));
    let project = invoices(&mock);
    assert_eq!(project.json(0, &["check"])["problems"], json!([]));
    let triggers = project.json(0, &["trigger", "list"]);
    assert_eq!(named(&triggers, "morning")["when"], "0 8 * * 1-5 in Europe/Berlin");

    let (served, run) = first_morning(&project);
    let resume = format!("/api/runs/{run}/resume");
    let yes = answer_to(&served, &run, "Pay 12.500,50\u{a0}€ for R-2?", "Yes");
    served.with_scopes(&project, "run").post(403, &resume, yes.clone());
    let approver = served.with_scopes(&project, "approve");
    approver.post(200, &resume, yes);
    approver.post(200, &resume, answer_to(&served, &run, "Pay 5.000,01\u{a0}€ for R-4?", "no"));
    assert_eq!(served.until(&run, "completed")["reply"], "Uploaded the report report-1");

    let triggers = served.triggers_of("review", 2);
    assert_eq!(triggers[1]["previous"], triggers[0]["scheduled_for"]);
    let second = served.runs_of("review")[1]["run_id"].take();
    assert_eq!(served.until(second.as_str().unwrap(), "completed")["reply"], "No new invoices");

    let [upload] = &sent_to(&mock, "/v1/reports")[..] else { panic!("{:?}", mock.requests()) };
    let rows = [
        "filename=\"invoices.csv\"",
        "\"R-1\";\"5.000,00\u{a0}€\";\"within the limit\"",
        "\"R-2\";\"12.500,50\u{a0}€\";\"approved\"",
        "\"R-3\";\"\";\"not read: ",
        "the PDF has no line such as \"\"Total: 119.00 EUR\"\"",
        "\"R-4\";\"5.000,01\u{a0}€\";\"rejected\"",
    ];
    assert_has(&*upload.body, &rows);
    assert_eq!(sent_to(&mock, "/token").len(), 1);
    assert_eq!(
        messages(&mock, "accounting"),
        ["R-2 for 12.500,50\u{a0}€ needs a decision", "R-4 for 5.000,01\u{a0}€ needs a decision"]
    );
    assert_eq!(sent_to(&mock, "/messages").len(), 2);
}

#[test]
fn a_failed_review_alerts_and_is_resumed_and_an_undecided_invoice_is_escalated() {
    static IS_DOWN: AtomicBool = AtomicBool::new(true);
    let mock = Server::start(|request| {
        let fails = request.path == "/v1/invoices/R-1/pdf" && IS_DOWN.load(Ordering::SeqCst);
        Some(if fails { json_response(503, json!({})) } else { office(request) })
    });
    let project = invoices(&mock);
    edit(&project, REVIEW, "backoff_ms: 10000", "backoff_ms: 10");
    edit(&project, REVIEW, "timeout_ms: 14400000", "timeout_ms: 200");
    let (served, run) = first_morning(&project);
    wait_until("the operators are told", || !messages(&mock, "operations").is_empty());
    let alert = &messages(&mock, "operations")[0];
    assert_has(&**alert, &["review failed: ", "HTTP 503", &format!("tenon resume '{run}'")]);
    assert_eq!(sent_to(&mock, "/v1/invoices/R-1/pdf").len(), 4);

    IS_DOWN.store(false, Ordering::SeqCst);
    let resume = format!("/api/runs/{run}/resume");
    served.post(200, &resume, json!({}));
    let answers = ["Overdue: pay 12.500,50", "Overdue: pay 5.000,01"];
    for answer in answers.map(|prompt| answer_to(&served, &run, prompt, "ja")) {
        served.post(200, &resume, answer);
    }
    served.until(&run, "completed");
    assert_eq!(
        messages(&mock, "management"),
        [
            "R-2 for 12.500,50\u{a0}€ is overdue for a decision",
            "R-4 for 5.000,01\u{a0}€ is overdue for a decision"
        ]
    );
    assert_eq!((messages(&mock, "accounting").len(), messages(&mock, "operations").len()), (2, 1));
    assert_eq!(sent_to(&mock, "/v1/reports")[0].body.matches("\"approved\"").count(), 2);
}

fn orders(carrier: &Server) -> Project {
    let project = copy_of("orders", &["nodes"], &["SHOP_SECRET", "STRIPE_SECRET", "CARRIER_SECRET"]);
    for file in ["tenon.toml", "tools/ship.yaml"] {
        edit(&project, file, "https://carrier.example.com", &carrier.url);
    }
    project
}

fn node(arguments: &[&str]) -> CommandOutput {
    CommandOutput::from(Command::new("node").args(arguments).current_dir(repository()).output().unwrap())
        .expect(0)
}

/// Sends a webhook that the vendor's own library has signed.
fn deliver(client: &Client, hook: &str, scheme: &str, secret: &str, body: &Value) -> Reply {
    let body = body.to_string();
    let signed = node(&["tests/webhooks/sign.mjs", scheme, secret, &now().to_string(), &body]).json();
    let signed: BTreeMap<String, String> = serde_json::from_value(signed).unwrap();
    let headers = signed.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let headers =
        Vec::from_iter(headers.chain([("content-type", "application/json"), ("authorization", "")]));
    client.send(&format!("POST /hooks/{hook}"), &headers, body)
}

fn order() -> Value {
    json!({"id": "A-17", "cents": 4000, "address": "Hauptstraße 1, Köln"})
}

fn payment(outcome: &str, cents: u32) -> Value {
    let object = json!({"amount_received": cents, "metadata": {"order": "A-17"}});
    json!({"id": format!("evt_{outcome}"), "type": format!("payment_intent.{outcome}"), "data": {"object": object}})
}

#[test]
fn an_order_waits_across_a_crash_for_its_payment_and_is_shipped_once_by_a_signed_request() {
    let carrier = Server::start(|_| Some(json_response(201, json!({"tracking": "T-1"}))));
    let project = orders(&carrier);
    assert_eq!(project.json(0, &["check"])["problems"], json!([]));
    let served = Served::start(&project, &[]);
    let place = |secret, body| deliver(&served, "orders", "standard", secret, &body);
    place("whsec_b3RoZXI=", order()).json(401);
    assert_has(place(SECRET, json!({"id": "A-18"})).refusal(400), &["\"cents\" is a required property"]);
    let run = place(SECRET, order()).json(202)["run_id"].as_str().unwrap().to_owned();
    assert_eq!(place(SECRET, order()).json(200)["run_id"], run);
    served.until(&run, "paused");
    drop(served);

    let served = Served::start(&project, &[]);
    let pay = |secret, body| deliver(&served, "payments", "stripe", secret, &body);
    pay("whsec_b3RoZXI=", payment("succeeded", 4000)).json(401);
    pay(SECRET, payment("payment_failed", 0)).json(202);
    assert!(carrier.requests().is_empty());
    pay(SECRET, payment("succeeded", 4000)).json(202);
    pay(SECRET, payment("succeeded", 4000)).json(200);
    assert_eq!(served.until(&run, "completed")["reply"], "A-17 is shipped as T-1");

    let [shipment] = &carrier.requests()[..] else { panic!("{:?}", carrier.requests()) };
    let body: Value = serde_json::from_str(&shipment.body).unwrap();
    assert_eq!(body, json!({"order": "A-17", "address": "Hauptstraße 1, Köln"}));
    assert_eq!(shipment.header("idempotency-key"), Some("A-17"));
    let message = format!("{}.{}", shipment.header("x-timestamp").unwrap(), shipment.body);
    let hmac = "crypto.createHmac('sha256', process.argv[1]).update(process.argv[2]).digest('hex')";
    assert_eq!(shipment.header("x-signature"), Some(node(&["-p", hmac, SECRET, &message]).stdout.trim()));
}

#[test]
fn an_order_that_is_paid_too_little_or_too_late_is_not_shipped() {
    let carrier = Server::start(|_| None);
    let project = orders(&carrier);
    project.tenon(&["trigger", "fire", "orders", &json!({"body": order()}).to_string()]).expect(3);
    let too_little = payment("succeeded", 3999).to_string();
    let sent = project.tenon(&["send", "payment_intent.succeeded", "A-17", &too_little]).expect(0);
    assert_has(sent.stdout, &["A-17 was not paid in full"]);

    edit(&project, "workflows/fulfil.yaml", "timeout_ms: 259200000", "timeout_ms: 200");
    let served = Served::start(&project, &[]);
    let placed = deliver(&served, "orders", "standard", SECRET, &order()).json(202);
    let ended = served.until(placed["run_id"].as_str().unwrap(), "completed");
    assert_eq!(ended["reply"], "A-17 was not paid in time");
    assert!(carrier.requests().is_empty());
}
