//! Bodies in PHP.

mod files;
mod http;
mod plugins;
mod values;

use serde_json::{Value, json};

use super::{assert_error, assert_has_every_ability, assert_starts_and_exports, definition};
use crate::agents::fixture::Fixture;
use crate::support::{CommandOutput, Project, assert_has, target_dir};

fn php(code: &str) -> String {
    definition("php", code)
}

/// Calls the tool `t`, with this code from line 3 of its file.
#[track_caller]
fn call(project: &Project, code: &str, input: &str, status: i32) -> Value {
    project.write("tools/t.yaml", php(code)).json(status, &["tool", "call", "t", input])
}

/// Runs a script of `same($actual, $expected)` and `throws($function, $text)`, and returns how many held.
#[track_caller]
fn checks(project: &Project, script: &str, input: &str) -> u64 {
    let source = format!("{script}\nreturn checks();\n{}", include_str!("checks.php.txt"));
    project.write("tools/t.yaml", "source: t.php").write("tools/t.php", source);
    project.json(0, &["tool", "call", "t", input])["result"].as_u64().unwrap()
}

#[test]
fn a_body_has_every_ability() {
    let code = r#"use Tenon\{Context, Host, Http, Kv};
$n = $state->get('n');
echo "logged $n";
$path = Http::get($data['url'])->json()['path'];
$visits = Kv::update('visits', fn ($visits) => $visits + 1, 0);
[$doubled, $said] = [Host::tool('double', ['n' => $n]), Host::model('Hello')];
$state->set('seen', [$path, $doubled, $said, Host::ask('Go on?'), $visits, (new Context())->runId]);
return 'done';"#;
    assert_has_every_ability(&php(code), Project::command);
}

#[test]
fn a_new_body_runs_and_so_does_its_export() {
    assert_starts_and_exports("php", Project::command);
}

#[test]
fn without_the_engine_a_body_names_the_command_that_builds_it() {
    let project = Project::new(&[("tools/t.yaml", &php("return 1;"))]);
    // A link has no engine beside it, and must be on the program's own disk.
    let folder = tempfile::tempdir_in(target_dir()).unwrap();
    let program = folder.path().join("tenon");
    std::fs::hard_link(project.command(&[]).get_program(), &program).unwrap();
    let mut command = std::process::Command::new(program);
    command.arg("check").current_dir(project.path()).env("TENON_CACHE_DIR", folder.path().join("cache"));
    let output = CommandOutput::from(command.output().unwrap()).expect(2);
    assert_has(output.stderr, &["no PHP engine", "run `tenon build-php`"]);
}

#[test]
fn another_build_of_the_engine_gets_no_image_from_the_first() {
    let project = Project::new(&[("tools/t.yaml", &php("return PHP_EXTENSION_DIR;"))]);
    assert_has(project.tenon(&["tool", "call", "t"]).expect(0).stdout, &["/usr/local/"]);

    let engine = project.json(0, &["build-php"])["file"].take();
    let engine = std::path::Path::new(engine.as_str().unwrap());
    let mut wasm = std::fs::read(engine).unwrap();
    let at = wasm.windows(30).position(|text| text == b"/usr/local/lib/php/extensions/").unwrap();
    wasm[at..][..10].copy_from_slice(b"/usr/other");
    let folder = tempfile::tempdir_in(target_dir()).unwrap();
    std::fs::write(folder.path().join(engine.file_name().unwrap()), wasm).unwrap();
    let usual = project.command(&[]);
    std::fs::hard_link(usual.get_program(), folder.path().join("tenon")).unwrap();
    let mut command = std::process::Command::new(folder.path().join("tenon"));
    command.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = command.args(["tool", "call", "t"]).current_dir(project.path()).output().unwrap();
    assert_has(CommandOutput::from(output).expect(0).stdout, &["/usr/other/"]);
}

#[test]
fn each_field_is_a_variable_whatever_the_others_are_called() {
    let schema =
        "input_schema: {properties: {city: {}, unit: {}, input: {}, this: {}, GLOBALS: {}, a-b: {}}}\n";
    let tool = php("return [$city, $unit, $input['input'], $input['this']];") + schema;
    let project = Project::new(&[("tools/t.yaml", &format!("\u{feff}{}", tool.replace('\n', "\r\n")))]);
    let called = project.json(0, &["tool", "call", "t", r#"{"city": "Faro", "input": 1, "this": 2}"#]);
    assert_eq!(called["result"], json!(["Faro", null, 1, 2]));
}

#[test]
fn a_bundle_runs_where_bodies_are_not_allowed() {
    let steps = "nodes:\n- {id: start, type: start, next: n}\n- {id: n, type: n, next: end}\n\
                 - {id: end, type: stop, data: {reply: '{{out}}'}}";
    let node = php("$state->set('out', mb_strtoupper($state->get('input')));");
    let project = Project::new(&[("workflows/w.yaml", steps), ("nodes/n.yaml", &node)]);
    let production = Project::new(&[("tenon.toml", "allow_builder_tools = false")]);
    let bundle = production.path().join("w.tenon");
    project.json(0, &["export", "workflow", "w", "-o", bundle.to_str().unwrap()]);
    assert_eq!(production.json(0, &["run", "w.tenon", "chá"])["reply"], "CHÁ");
}

#[test]
fn a_tenant_submits_a_body_that_has_none_of_the_projects_grants() {
    let fixture = Fixture::new(&[]);
    fixture.project.write("data/a.txt", "ours");
    let served = fixture.serve("[tenants.acme]\n[grants.t]\ndirs = ['data']");
    let acme = fixture.tenant(&served, "acme");
    acme.put(200, "tools/t", php("return $input ? file_get_contents($input['path']) : PHP_INT_SIZE;"));
    assert_eq!(acme.result("t"), 8);
    assert_error(&acme.call("t", json!({"path": "data/a.txt"})), "denied", &[]);
    assert_has(acme.put(422, "tools/u", php("return (;")).to_string(), &["syntax error"]);
}

#[test]
fn what_is_printed_goes_to_the_log() {
    let code = r#"echo "by echo\n";
error_log('by error_log');
file_put_contents('php://stderr', "by stderr\n");
fwrite(fopen('php://stdout', 'w'), "by stdout\n");
fwrite(STDERR, "by STDERR\n");
file_put_contents('php://output', "by output\n");
Tenon\Log::warning('by Log', ['n' => 1], NAN, "\xff");
return 1;"#;
    let project = Project::new(&[("tools/t.yaml", &php(code))]);
    let called = project.tenon(&["tool", "call", "t"]).expect(0);
    assert_eq!(called.json(), 1);
    let ways = ["by echo", "by error_log", "by stderr", "by stdout", "by STDERR", "by output"];
    assert_has(called.stderr.as_str(), &ways);
    assert_has(called.stderr, &[r#"by Log {"n":1} NAN"#]);
}

#[test]
fn mistakes_point_at_the_authors_line() {
    let project = Project::new(&[("tools/t.yaml", &php("$x = 1;\nreturn ($x +;"))]);
    assert_has(project.tenon(&["check"]).expect(2).stderr, &["t.yaml:4", "syntax error"]);
    let code = "switch ($input['case']) {
case 0: return $input['no'];
case 1: throw new DomainException('no sky');
case 2: throw new Tenon\\InvalidInput('name a city');
case 3: throw new Tenon\\Error('pretended', 'denied');
case 4: return intdiv(1, 0);
case 5: return Tenon\\Host::tool('other');
case 6: return file_get_contents('/tmp/none');
case 7: return eval('class A {} class A {}');
case 8: return curl_init();
case 9: return $context->nothing;
case 10: die(isset($_SERVER['HOME']) ? 1 : 0);
case 11: return half('a');
}
function half(int $n) { return $n / 2; }";
    let cases = [
        ("guest_error", "Undefined array key \"no\""),
        ("guest_error", "DomainException: no sky"),
        ("invalid_input", "name a city"),
        ("guest_error", "pretended"),
        ("guest_error", "Division by zero"),
        ("denied", "[grants.t]"),
        ("guest_error", "No such file or directory"),
        ("guest_error", "Cannot redeclare class A"),
        ("guest_error", "Tenon\\Http"),
        ("guest_error", "it has runId"),
        ("guest_error", "called `exit` or `die`"),
        ("guest_error", "must be of type int, string given"),
    ];
    for (case, (kind, words)) in cases.into_iter().enumerate() {
        let failed = call(&project, code, &json!({ "case": case }).to_string(), 1);
        assert_error(&failed, kind, &[&format!("t.yaml:{}", case + 4), words]);
    }
}

#[test]
fn what_cannot_work_in_the_sandbox_says_what_to_use() {
    assert!(checks(&Project::new(&[]), include_str!("extensions.php.txt"), "{}") > 15);
    let code = "switch ($input['case']) {
case 0: return exec('true');
case 1: return `true`;
case 2: return fsockopen('');
case 3: return mail('', '', '');
case 4: return new Fiber(fn () => 1)->start();
case 5: return new PDO('');
}";
    let remedies = ["Host::tool", "Host::tool", "Tenon\\Http", "mail service", "no fibers", "Tenon\\Kv"];
    let project = Project::new(&[]);
    for (case, remedy) in remedies.into_iter().enumerate() {
        let failed = call(&project, code, &json!({ "case": case }).to_string(), 1);
        assert_error(&failed, "guest_error", &[remedy]);
    }
    assert_has(project.tenon(&["check"]).stderr, &["t.yaml:4", "no processes", "t.yaml:9", "no database"]);
}

#[test]
fn a_node_runs_its_branches_and_leaves_the_losers() {
    let code = "use Tenon\\{Host, Pending};
$racing = ['slow' => Host::startBranch('slow'), 'quick' => Host::startBranch('quick', ['n' => 2])];
$winner = Pending::first($racing);
Host::startBranch('slow');
$state->set('out', [$winner, $racing[$winner]->wait(), Host::branch('quick', ['n' => 3])]);";
    let steps = "nodes:
- {id: start, type: start, next: n}
- {id: n, type: n, next: {slow: slow, quick: quick, default: end}}
- {id: slow, type: delay, data: {seconds: 50}}
- {id: quick, type: set_state, data: {key: got, value: 'n is {{n}}'}}
- {id: end, type: stop}";
    let node = format!("{}handles: [default, slow, quick]\n", php(code));
    let project = Project::new(&[("workflows/w.yaml", steps), ("nodes/n.yaml", &node)]);
    let done = project.json(0, &["run", "w", "go"]);
    assert_eq!(done["state"]["out"], json!(["quick", "n is 2", "n is 3"]), "{done}");
}

#[test]
fn a_body_ends_at_its_limits() {
    let project =
        Project::new(&[("tenon.toml", "[limits]\ntimeout_ms = 1000\noutput_kb = 8\nmemory_mb = 48")]);
    let code = "function deep() { return array_map(deep(...), [1]); }
function endless() { return endless() + 1; }
switch ($input['case']) {
case 0: while (true) try { while (true); } catch (Throwable) {}
case 1: return sleep(60);
case 2: for ($kept = [];;) $kept[] = str_repeat('x', 1 << 20);
case 3: while (true) echo str_repeat('x', 100), \"\\n\";
case 4: return endless();
case 5: return deep();
case 6: while (true) echo str_repeat('x', 100);
case 7: return str_repeat('x', 2_200_000_000);
case 8: return str_repeat('four', 2_000_000_000);
}";
    let kinds = ["timeout", "timeout", "memory", "output_limit", "memory", "guest_error", "output_limit"];
    for (case, kind) in kinds.into_iter().chain(["memory"; 2]).enumerate() {
        assert_error(&call(&project, code, &json!({ "case": case }).to_string(), 1), kind, &[]);
    }
}

#[test]
fn time_and_chance_are_fresh_in_each_call_and_the_same_after_a_pause() {
    let code = "$cards = range(1, 30);
shuffle($cards);
$seen = implode(' ', [
    mt_rand(), rand(), random_int(0, PHP_INT_MAX), bin2hex(random_bytes(8)), uniqid(), uniqid('', true), implode($cards),
    (new Random\\Randomizer(new Random\\Engine\\Xoshiro256StarStar()))->nextInt(),
    microtime(true), hrtime(true), date_create()->format('Uv'),
]);
$state->set('seen', [$seen, Tenon\\Host::ask($seen)]);";
    let project = Project::new(&[("nodes/n.yaml", &php(code))]);
    let prompts = [0, 1].map(|_| {
        let paused = project.json(3, &["node", "call", "n"]);
        let done = project.json(0, &["resume", paused["run_id"].as_str().unwrap(), "y"]);
        assert_eq!(done["state"]["seen"][0], paused["pauses"][0]["prompt"]);
        done["state"]["seen"][0].as_str().unwrap().to_owned()
    });
    assert!(prompts[0].split(' ').zip(prompts[1].split(' ')).all(|(a, b)| a != b), "{prompts:?}");
}

#[test]
fn calls_in_the_same_millisecond_get_their_own_unique_ids() {
    let ids = php("return [uniqid(), uniqid(), strlen(uniqid('a', true))];");
    let project = Project::new(&[("tenon.toml", "[grants.t]\ntools = ['a']"), ("tools/a.yaml", &ids)]);
    // A slow machine overlaps no calls, so this also checks that the ids are not readings of the clock.
    let code = "$calls = Tenon\\Pending::all(array_map(fn () => Tenon\\Host::startTool('a'), range(1, 8)));
$ids = [...array_column($calls, 0), ...array_column($calls, 1)];
$onTheMillisecond = array_filter($ids, fn ($id) => hexdec(substr($id, 8)) % 1000 < 2);
return [count(array_unique($ids)), count($onTheMillisecond) < 8, strlen($ids[0]), $calls[0][2]];";
    assert_eq!(call(&project, code, "{}", 0)["result"], json!([16, true, 13, 24]));
}

#[test]
fn no_call_sees_what_another_left() {
    let code = "$seen = [isset($GLOBALS['planted']), defined('PLANTED'), file_exists('/tmp/planted')];
$GLOBALS['planted'] = define('PLANTED', 1) && touch('/tmp/planted');
return $seen;";
    let project = Project::new(&[("tenon.toml", "[grants.t]\ntools = ['a']"), ("tools/a.yaml", &php(code))]);
    let twice = "use Tenon\\{Host, Pending};
return Pending::all(['x' => Host::startTool('a'), 'y' => Host::startTool('a')]) + ['z' => Host::tool('a')];";
    let none = [false; 3];
    assert_eq!(call(&project, twice, "{}", 0)["result"], json!({"x": none, "y": none, "z": none}));
}

#[test]
fn an_operation_that_nothing_waits_for_still_fails_the_call() {
    let failed = call(&Project::new(&[]), "Tenon\\Host::startTool('other');\nreturn 1;", "{}", 1);
    assert_error(&failed, "denied", &["other"]);
}
