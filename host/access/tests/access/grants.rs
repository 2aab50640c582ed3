//! Loading a grant, and the wording of its refusals.

use tenon_access::Grant;
use tenon_base::FaultKind;

use crate::support::{get, grant, name, request, secrets};

fn suggested(message: &str) -> Grant {
    grant(message.split_once("tenon.toml: ").unwrap().1)
}

#[test]
fn nothing_is_granted_by_default_and_each_refusal_holds_the_line_that_would_grant_it() {
    let nothing = Grant::default();
    let forecast = get("https://api.example.com/now?token=hush");
    let fault = nothing.check_http(&name("weather"), &forecast).unwrap_err();
    assert_eq!(fault.kind, FaultKind::Denied);
    assert_eq!(
        fault.to_string(),
        "`weather` may not GET https://api.example.com/now; to allow it, \
         add under [grants.weather] in tenon.toml: http = [\"https://api.example.com\"]"
    );
    assert_eq!(suggested(&fault.message).check_http(&name("weather"), &forecast), Ok(()));

    let message = nothing.check_tool(&name("acme/crm"), "workflow:a \"b\"").unwrap_err().message;
    assert!(message.contains("[grants.\"acme/crm\"]"), "{message}");
    assert_eq!(suggested(&message).check_tool(&name("acme/crm"), "workflow:a \"b\""), Ok(()));
    assert!(suggested(&message).check_tool(&name("acme/crm"), "workflow:a").is_err());

    assert_eq!(
        suggested(&nothing.check_model(&name("weather")).unwrap_err().message).check_model(&name("weather")),
        Ok(())
    );

    assert!(!nothing.may_read_state("lead") && !nothing.may_write_state("lead"));
    assert!(
        suggested(&Grant::state_denial(&name("score"), "lead.size", true).message)
            .may_write_state("lead.size")
    );
    assert!(suggested(&Grant::state_denial(&name("score"), "", false).message).may_read_state(""));
}

#[test]
fn a_narrowed_host_gets_a_narrow_suggestion() {
    let narrow = grant("http = [{ url = 'https://a.test/v2/', methods = ['get'] }]");
    assert_eq!(narrow.check_http(&name("crm"), &get("https://a.test/v2/x")), Ok(()));
    for (refused, line) in [
        (
            request("POST", "https://a.test/v2/x", &[]),
            r#"[{ url = "https://a.test/v2/", methods = ["POST"] }]"#,
        ),
        (get("https://a.test/v3/*"), r#"["https://a.test/v3/%2A"]"#),
        (get("https://a.test/v2/..%2Fx"), r#"["https://a.test"]"#),
    ] {
        let message = narrow.check_http(&name("crm"), &refused).unwrap_err().message;
        assert!(message.ends_with(line), "{message}");
        assert_eq!(suggested(&message).check_http(&name("crm"), &refused), Ok(()));
    }
}

#[test]
fn a_state_path_covers_itself_and_what_is_beneath() {
    let narrow = grant("state = { read = ['lead'], write = ['lead.score'] }").or_all_state();
    assert_eq!(narrow.readable_state(), ["lead"]);
    assert!(narrow.may_read_state("lead") && narrow.may_read_state("lead.tags.0"));
    assert!(!narrow.may_read_state("leader") && !narrow.may_read_state(""));
    assert!(narrow.may_write_state("lead.score") && !narrow.may_write_state("lead"));
    assert!(grant("state = {}").limits_state() && !grant("model = true").limits_state());
    assert!(Grant::default().or_all_state().may_write_state("anything"));
}

#[test]
fn mistakes_are_explained_at_load() {
    for (text, advice) in [
        ("htp = []", "unknown field `htp`"),
        ("http = [3]", "a URL, or a table"),
        ("http = ['a.test']", "must begin with https://"),
        ("http = ['https:/a/://*.a.test']", "must begin with https://"),
        ("http = ['https://a.test/*']", "already covers"),
        ("http = ['https://*a.test']", "for subdomains"),
        ("http = ['https://a.test?key=1']", "in `query`"),
        ("http = ['https://a.test/bot{{env.KEY}}']", "or `path`"),
        ("http = ['https://me:pw@a.test']", "user name or password"),
        ("http = [{ url = 'https://a.test', header = {} }]", "unknown field `header`"),
        ("http = [{ url = 'https://a.test', methods = [] }]", "leave it out"),
        ("http = [{ url = 'https://a.test', rate = '0/s' }]", "\"10/s\""),
        ("http = [{ url = 'https://a.test', headers = { Host = 'b.test' } }]", "sets the header host itself"),
        ("http = [{ url = 'https://a.test', query = { key = '{{KEY}}' } }]", "{{env.NAME}}"),
        ("http = [{ url = 'https://*', query = { key = '{{env.KEY}}' } }]", "to any server"),
        ("state = { read = ['lead.*'] }", "not a state path"),
    ] {
        let error = toml::from_str::<Grant>(text).unwrap_err();
        assert!(error.message().contains(advice), "{text}: {error}");
    }
}

#[test]
fn unset_secrets_are_named_once() {
    let grant = grant(
        "[[http]]\nurl = 'https://a.test'\npath = '{{ env.GONE }}'\n\
         query = { a = '{{env.KEY}}', b = '{{env.GONE}}{{env.EMPTY}}', c = '{{var.KEY}}' }",
    );
    assert_eq!(grant.unset_secrets(&secrets()), ["{{env.EMPTY}}", "{{env.GONE}}", "{{var.KEY}}"]);
}

#[test]
fn debug_output_shows_no_values() {
    let grant = grant(
        "http = [{ url = 'https://a.test', headers = { A = 'hush' }, query = { b = 'hush' }, path = 'hush' }]",
    );
    let shown = format!("{grant:?} {:?}", secrets());
    assert!(shown.contains("a.test") && !shown.contains("hush") && !shown.contains("sk-live"), "{shown}");
}
