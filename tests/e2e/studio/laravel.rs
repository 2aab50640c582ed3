//! The stand-ins for Laravel's facades and helpers, and the errors for the rest.

use serde_json::{Value, json};

use super::{call, problems};
use crate::agents::fixture::{Fixture, first_time, meeting_point};
use crate::support::{Project, Response, assert_has};

const TOOL: (&str, &str) = ("tools/t.yaml", "source: t.php");

/// Each line of `helpers.tsv` is an expression, and the value that Laravel 8.83 and Carbon 2.65 gave for it.
#[test]
fn the_helpers_give_what_laravel_gives() {
    let cases: Vec<_> =
        include_str!("helpers.tsv").lines().map(|line| line.split_once('\t').unwrap()).collect();
    let expressions: String = cases.iter().map(|(code, _)| format!("{code},\n")).collect();
    let code = format!(
        r"use Illuminate\Support\{{Arr, Str}}; use Carbon\Carbon;
          $rows = [['id' => 'a', 'n' => 1, 'tag' => 'x'], ['id' => 'b', 'n' => 2, 'tag' => 'y'], ['id' => 'c', 'n' => 6, 'tag' => 'x']];
          $day = fn () => Carbon::parse('2025-01-31 10:05:00');
          return [{expressions}];"
    );
    let project = Project::new(&[TOOL, ("tools/t.php", &code)]);
    assert_eq!(problems(&project, 0), "");
    let results = call(&project, 0, "t", json!({}))["result"].take();
    for (index, (code, expected)) in cases.iter().enumerate() {
        assert_eq!(results[index], serde_json::from_str::<Value>(expected).unwrap(), "{code}");
    }
}

#[test]
fn the_http_facade_builds_requests_retries_and_overlaps_a_pool() {
    let code = r#"
        use Illuminate\Http\Client\{ConnectionException, Pool, RequestException};
        use Illuminate\Support\Facades\{Http, Log};
        $got = Http::withToken('abc')->withHeaders(['X-Id' => 7])->timeout(20)->get('$SHOP/get', ['q' => 'a b']);
        Http::asForm()->post('$SHOP/form', ['a' => [1], 'b' => 'x y']);
        $retried = Http::retry(2, 1)->put('$SHOP/flaky', ['n' => 1.0]);
        $pool = Http::pool(fn (Pool $pool) => [$pool->as('a')->get('$SHOP/pool'), $pool->get('$SHOP/pool')]);
        try { Http::get('$SHOP/gone')->throw(); } catch (RequestException $gone) {}
        try { Http::timeout(0.01)->get('$SHOP/slow'); } catch (ConnectionException $slow) {}
        Log::warning('Done', ['n' => 1]);
        return [$got->json('a.b'), $got['a'], $got->ok(), $got->collect('a')->count(), $retried->status(),
            array_map(fn ($response) => $response->successful(), $pool), $gone->response->notFound(), $slow->getMessage()];"#;
    let (is_first, meet) = (first_time(), meeting_point(2));
    let fixture = Fixture::with_servers(
        &[TOOL, ("tools/t.php", code)],
        |prompt| prompt.obey(),
        move |request| {
            match &*request.path {
                "/pool" => meet(),
                "/slow" => std::thread::sleep(std::time::Duration::from_millis(500)),
                "/flaky" if is_first() => return Some(Response { status: 500, ..Response::ok("") }),
                "/gone" => return Some(Response { status: 404, ..Response::ok("") }),
                _ => {}
            }
            Some(Response::ok(r#"{"a": {"b": 1}}"#))
        },
    );
    assert_eq!(call(&fixture.project, 1, "t", json!({}))["error"]["kind"], "denied");
    let output =
        fixture.settings("[grants.t]\nhttp = ['$SHOP']").project.tenon(&["tool", "call", "t"]).expect(0);
    let slow = "the request timed out after 0.01 seconds";
    assert_eq!(output.json(), json!([1, {"b": 1}, true, 1, 200, {"a": true, "0": true}, true, slow]));
    assert_has(output.stderr, &[r#"Done {"n":1}"#]);
    let [get, form, _, put, ..] = &fixture.shop.requests()[..] else { panic!("too few requests") };
    assert_eq!((&*get.path, get.header("authorization")), ("/get?q=a%20b", Some("Bearer abc")));
    assert_eq!((get.header("x-id"), &*form.body), (Some("7"), "a%5B0%5D=1&b=x+y"));
    assert_eq!(
        (&*put.method, &*put.body, put.header("content-type")),
        ("PUT", r#"{"n":1}"#, Some("application/json"))
    );
}

/// Laravel 8 lacks these arguments, so these values are model-written and were not checked against Laravel.
#[test]
fn newer_arguments_take_effect() {
    let code = "return [Str::limit('The quick brown fox', 12, '...', true), Str::limit('The quick fox', 9, '', true),
        Str::replace('php', 'Go', 'PHP', false), Str::is('*.jpg', 'a.JPG', true), Str::slug('a&b', '-', 'en', ['&' => 'and'])];";
    let project = Project::new(&[TOOL, ("tools/t.php", code)]);
    let expected = json!(["The quick...", "The quick", "Go", true, "a-and-b"]);
    assert_eq!(call(&project, 0, "t", json!({}))["result"], expected);
}

/// The values of `Str` are model-written. The others are what the real Carbon and Collection gave.
#[test]
fn patterns_conditions_and_relative_dates_work() {
    let project = Project::new(&[TOOL, ("tools/t.php", include_str!("common_helpers.php"))]);
    let expected = json!([
        ["12", "", ["1", "2"], "a#b2", "A1", true, "ab"],
        ["2025-02-28", "2024-11-30", "2025-02-28", "2025-03-31"],
        ["1 day ago", "2 weeks from now", "3 hours before", "1 year after", "5 minutes"],
        [[1, 2], [1], 3, [1], [2]],
    ]);
    assert_eq!(call(&project, 0, "t", json!({}))["result"], expected);
}

#[test]
fn a_timeout_that_was_not_reached_ends_in_the_trace() {
    let workflow = "nodes: [{id: s, type: start}, {id: t, type: tool, data: {tool_ref: t}}, {id: e, type: stop}]\n\
                    edges: [{source: s, target: t}, {source: t, target: e}]";
    let code = "return Http::timeout(10)->get('$SHOP/a')->status();";
    let files = [TOOL, ("tools/t.php", code), ("workflows/w.yaml", workflow)];
    let fixture = Fixture::with_servers(&files, |prompt| prompt.obey(), |_| Some(Response::ok("")));
    let project = &fixture.settings("[grants.t]\nhttp = ['$SHOP']").project;
    let run = project.json(0, &["run", "w"]);
    let shown = project.tenon(&["runs", "show", run["run_id"].as_str().unwrap()]).expect(0).stdout;
    assert!(shown.contains("wait 10000 ms cancelled after") && !shown.contains("unfinished"), "{shown}");
}

#[test]
fn every_attachment_is_sent_in_each_attempt() {
    let code = "$stream = new Tenon\\File('second')->open();
        return Http::attach('files[]', 'first', 'a.txt')->attach('files[]', $stream, 'b.txt')
            ->when(false, fn () => null, fn ($http) => $http->retry(2))->post('$SHOP/up', ['note' => 'third'])->status();";
    let is_first = first_time();
    let fixture = Fixture::with_servers(
        &[TOOL, ("tools/t.php", code)],
        |prompt| prompt.obey(),
        move |_| Some(Response { status: if is_first() { 500 } else { 200 }, ..Response::ok("") }),
    );
    fixture.settings("[grants.t]\nhttp = ['$SHOP']");
    assert_eq!(call(&fixture.project, 0, "t", json!({}))["result"], 200);
    let [first, second] = &fixture.shop.requests()[..] else { panic!("not two requests") };
    assert_eq!(first.body, second.body);
    assert_has(&*first.body, &[r#"name="files[]"; filename="a.txt""#, "first", "second", "third"]);
}

#[test]
fn what_is_missing_is_named_by_check_and_by_the_call() {
    let cases = [
        (
            r"\App\Models\Order::find(1)",
            r"Tenon has no Eloquent, and so no `App\Models\Order`; fetch the data",
        ),
        (r"DB::table('a')", "Tenon has no `DB`; fetch the data"),
        (r"\Cache::get('a')", r"Tenon has no `Cache`; use `Tenon\Kv`"),
        (r"\Storage::get('a')", "Tenon has no `Storage`; use PHP's own file functions"),
        (r"\Mail::raw('a')", "Tenon has no `Mail`; let your application do it"),
        ("config('a.b')", "Tenon has no `config()`; put a key in the `headers`"),
        ("app('a')", "Tenon has no `app()`; take the class in the constructor"),
        ("Kv::get('a')", r"there is no class `App\Kv`; if you mean Tenon's, add `use Tenon\Kv;`"),
        (r"\Str::plural('a')", "Tenon's stand-in for `Str` has no `plural()`; use plain PHP"),
        (r"\Http::withoutVerifying()", "Tenon's stand-in for `Http` has no `withoutVerifying()`"),
    ];
    let arms: String =
        cases.iter().enumerate().map(|(index, (code, _))| format!("{index} => {code},\n")).collect();
    let code = format!(
        "<?php namespace App; use Illuminate\\Support\\Facades\\DB;\nreturn match ($input['case']) {{\n{arms}99 => now()->isoFormat('L') }};"
    );
    let project = Project::new(&[TOOL, ("tools/t.php", &code)]);
    let warnings = problems(&project, 0);
    let message = |case| call(&project, 1, "t", json!({"case": case}))["error"]["message"].clone();
    for (index, (_, expected)) in cases.iter().enumerate() {
        let expected = format!("tools/t.php:{}: {expected}", index + 3);
        assert_has(&*warnings, &[&expected]);
        assert_has(message(index), &[&expected]);
    }
    assert_eq!(warnings.lines().count(), cases.len());
    assert_has(message(99), &["tools/t.php:13: Tenon's stand-in for `Carbon` has no `isoFormat()`"]);
}

#[test]
fn the_authors_own_names_win_and_cause_no_warning() {
    let code = r#"function now() { return 'ours'; }
        class Str { static function plural() { return 'theirs'; } function config() {} }
        $debug = function_exists('env') ? env('A') : "{$input['a']} config(1)";
        return [now(), Str::plural(), (new Str)->config(), $debug, today() instanceof \Carbon\Carbon]; // DB::table()"#;
    let project = Project::new(&[TOOL, ("tools/t.php", code)]);
    assert_eq!(problems(&project, 0), "");
    assert_eq!(
        call(&project, 0, "t", json!({"a": 1}))["result"],
        json!(["ours", "theirs", null, "1 config(1)", true])
    );

    project.write(
        "tools/own.php",
        "<?php function &report() { static $a = 1; return $a; } class Log { const A = 2; }",
    );
    project.write("tools/t.php", "require_once __DIR__ . '/own.php'; return [report(), Log::A, blank('')];");
    assert_eq!(call(&project, 0, "t", json!({}))["result"], json!([1, 2, true]));
}

#[test]
fn a_package_replaces_the_stand_in_behind_a_helper() {
    let package = json!({"name": "nesbot/carbon", "autoload": {"psr-4": {"Carbon\\": "src"}}, "install-path": "../nesbot/carbon"});
    let carbon = "<?php namespace Carbon; class Carbon extends \\DateTime {
        static function now() { return new static(); } function diffForHumans() { return 'just now'; } }";
    let project = Project::new(&[
        TOOL,
        ("tools/t.php", "return now()->diffForHumans();"),
        ("composer.json", r#"{"require": {"nesbot/carbon": "*"}}"#),
        ("vendor/composer/installed.json", &json!({"packages": [package]}).to_string()),
        ("vendor/nesbot/carbon/src/Carbon.php", carbon),
    ]);
    assert_eq!(call(&project, 0, "t", json!({}))["result"], "just now");
}

/// The reader of outlines decides what a file is, and which stand-ins make way. PHP's own compiler is its oracle.
#[test]
fn the_outline_of_random_source_has_what_php_declares() {
    let project = Project::new(&[TOOL, ("tools/t.php", include_str!("random_outlines.php"))]);
    assert_eq!(call(&project, 0, "t", json!({}))["result"], 300);
}
