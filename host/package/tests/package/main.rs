//! Tests of parsing sources, of damaged bundles, and of editing `tenon.toml` with random needs and layouts.

use serde::Deserialize;
use serde_json::{Value, json};
use tenon_access::{Grant, NeedItem, Needs, NeedsUpdate};
use tenon_package::{Bundle, PackageSource, PluginEntry, SettingsEditor};

#[test]
fn sources_parse_by_their_form_and_plain_http_is_only_for_loopback() {
    for (text, expected) in [
        ("mail.wasm", Some("mail.wasm")),
        ("out.d/mail.wasm", Some("out.d/mail.wasm")),
        ("../build/mail", Some("../build/mail")),
        ("registry.example/acme/mail:1.2", Some("oci://registry.example/acme/mail:1.2")),
        ("oci://[::1]:5000/mail", Some("oci://[::1]:5000/mail")),
        ("https://files.example/m.wasm?v=1", Some("https://files.example/m.wasm?v=1")),
        ("http://localhost:1/m.wasm", Some("http://localhost:1/m.wasm")),
        ("http://files.example/m.wasm", None),
        ("http://localhost.files.example/m.wasm", None),
        ("file:///m.wasm", None),
        ("oci://mail", None),
        ("oci://user:secret@registry.example/mail", None),
        ("oci://registry.example/../mail", None),
        ("oci://registry.example/mail:../x", None),
        ("oci://registry.example/mail@sha256:12", None),
    ] {
        assert_eq!(
            PackageSource::parse(text).ok().map(|source| source.to_string()).as_deref(),
            expected,
            "{text}"
        );
    }
}

#[test]
fn any_source_that_is_accepted_reads_back_as_itself() {
    let pieces = [
        "oci://",
        "r.example",
        "/",
        ":",
        "@",
        "a",
        "1",
        ".",
        "..",
        "-",
        "%2e",
        "?",
        "#",
        "é",
        "\n",
        "sha256:",
    ];
    let mut random = fastrand::Rng::with_seed(5);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let tail: String = (0..random.usize(..6)).map(|_| random.choice(pieces).unwrap()).collect();
        if let Ok(source) = PackageSource::remote(&format!("r.example/{tail}")) {
            assert_eq!(PackageSource::remote(&source.to_string()).unwrap(), source);
            accepted += 1;
        }
    }
    assert!(accepted > 100);
}

fn random_asks(random: &mut fastrand::Rng) -> Vec<NeedItem> {
    let mut some = |items: &[Value]| items.iter().filter(|_| random.bool()).cloned().collect::<Vec<_>>();
    let urls = [
        json!("https://a.example"),
        json!({"url": "https://a.example/v2", "methods": ["GET"]}),
        json!("https://*"),
    ];
    let keys = [
        json!({"name": "A", "host": "a.example"}),
        json!({"name": "B", "host": "https://b.example/x", "placement": "query:\"k\"]", "prefix": "'''"}),
    ];
    let needs = json!({
        "http": some(&urls), "credentials": some(&keys), "tools": some(&[json!("t\"] #"), json!("u")]),
        "state": {"read": some(&[json!("a.b")]), "write": some(&[json!("*")])}, "dirs": some(&[json!("/in"), json!({"path": "out", "write": true})]),
        "model": some(&[json!(1)]).is_empty(),
    });
    Needs::deserialize(needs).unwrap().items().unwrap()
}

#[test]
fn after_any_updates_the_grant_meets_the_needs_and_removal_restores_the_text() {
    let layouts = [
        "",
        "# Only a comment\n",
        "\u{feff}invoke_hooks = [\r\n  'a', # why\r\n]\r\n",
        "[grants.own] # ours\nmodel = true\n\n[[grants.own.http]]\nurl = 'https://c.example'\n\n[limits]\ntimeout_ms = 1\n# End\n",
        "grants.own.model = true\nplugins.own.path = 'own.wasm'\n",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for original in layouts.into_iter().cycle().take(300) {
        let (mut text, mut before) = (original.to_owned(), Vec::new());
        for _ in 0..4 {
            let (mut settings, after) = (SettingsEditor::parse(&text).unwrap(), random_asks(&mut random));
            let held = Grant::deserialize(settings.grant("p")).unwrap();
            let answer = |ask: &NeedItem| {
                (ask.clone(), ask.credential().map(|(name, _)| format!("{{{{var.{name}}}}}")))
            };
            let accepted: Vec<_> =
                after.iter().filter(|ask| !before.contains(*ask) || !ask.is_met(&held)).map(answer).collect();
            let grant = NeedsUpdate { before: &before, after: &after, accepted: &accepted }
                .apply(settings.grant("p"));
            settings.install(
                "p",
                &PluginEntry {
                    source: &PackageSource::File("p.wasm".into()),
                    id: Some("1"),
                    signer: None,
                    docs: None,
                },
            );
            settings.set_grant("p", &grant);
            text = settings.text();

            let read: Value = toml::from_str(text.trim_start_matches('\u{feff}'))
                .unwrap_or_else(|error| panic!("{error}\n{text}"));
            let written = Grant::deserialize(read["grants"].get("p").unwrap_or(&json!({}))).unwrap();
            assert!(after.iter().all(|ask| ask.is_met(&written)), "{before:#?} {after:#?}\n{text}");
            let mut gone =
                before.iter().filter(|ask: &&NeedItem| !after.contains(ask) && ask.kind() != "http");
            assert!(gone.all(|ask| !ask.is_met(&written)), "{after:#?}\n{text}");
            before = after;
        }
        let mut settings = SettingsEditor::parse(&text).unwrap();
        settings.uninstall("p");
        assert_eq!(settings.text(), original, "{text}");
    }
}

#[test]
fn a_bundle_with_any_byte_changed_or_cut_off_is_refused() {
    let mut bundle = Bundle { index: b"{}".into(), ..Bundle::default() };
    bundle.add(b"a component".as_slice().into());
    let good = bundle.pack().unwrap();
    assert_eq!(Bundle::unpack(&good).unwrap().blobs, bundle.blobs);
    for at in 0..good.len() {
        let mut changed = good.clone();
        changed[at] ^= 0x41;
        assert!(Bundle::unpack(&changed).is_err() && Bundle::unpack(&good[..at]).is_err(), "at {at}");
    }
}
