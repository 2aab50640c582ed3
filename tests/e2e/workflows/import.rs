//! `tenon import studio`, on the model-written application in `studio_app`.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Project, assert_has, repository, studio_templates};

fn files_in(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if !entry.file_type().unwrap().is_dir() {
            files.insert(name, fs::read(entry.path()).unwrap());
        } else if name != ".tenon" {
            files.extend(
                files_in(&entry.path()).into_iter().map(|(path, bytes)| (format!("{name}/{path}"), bytes)),
            );
        }
    }
    files
}

/// Imports the folder `shop` into the project `new`.
fn import(folder: &Project) -> Value {
    folder.json(0, &["-C", "new", "import", "studio", "shop"])
}

/// Each task for a file, as one text.
fn tasks_for(report: &Value, file: &str) -> String {
    let tasks = report["tasks"].as_array().unwrap().iter().filter(|task| task["file"] == file);
    let fields =
        tasks.flat_map(|task| ["message", "help", "settings"].map(|key| task[key].as_str().unwrap_or("")));
    fields.collect::<Vec<_>>().join("\n")
}

fn tool_class(name: &str, body: &str) -> String {
    format!(
        "<?php\nnamespace App\\Tools;\nclass {name} extends \\NeuronAI\\Tools\\Tool {{
            public function __construct() {{ parent::__construct('{}', 'A tool'); }}
            public function __invoke(): string {{ {body} }}\n}}\n",
        name.to_lowercase()
    )
}

#[test]
fn an_application_becomes_a_project_that_runs_and_a_list_for_a_person() {
    let (folder, original) =
        (Project::new(&[]), files_in(&repository().join("tests/e2e/workflows/studio_app")));
    original.iter().for_each(|(path, bytes)| _ = folder.write(&format!("shop/{path}"), bytes));
    let report = import(&folder);
    let files = files_in(&folder.path().join("new"));

    let run = |arguments: &[&str]| folder.json(0, &[&["-C", "new", "run"], arguments].concat());
    let light = run(&["shipping", "--state", r#"{"kilos": 3, "name": "Ana"}"#]);
    assert_eq!(light["reply"], "10.00 EUR anA9 Dear customer, FRAGILE");
    assert_eq!(run(&["shipping", "--state", r#"{"kilos": 30}"#])["reply"], "Too heavy");
    folder.piped(&["-C", "new", "var", "set", "SHOP_NAME", "--generic"], "Acme").expect(0);
    assert!(run(&["complaints", "It broke"])["state"]["complaint"]["urgent"].is_boolean());

    for path in ["workflows/shipping.json", "app/Neuron/Tools/PostageTool.php", "app/Shipping/Zone.php"] {
        assert_eq!(files[path], original[path], "{path}");
    }
    for path in
        ["app/Models/Customer.php", "app/Providers/AppServiceProvider.php", "config/neuronai-studio.php"]
    {
        assert!(!files.contains_key(path), "{path}");
    }
    let definition = |path: &str| serde_json::from_slice::<Value>(&files[path]).unwrap();
    assert_eq!(
        definition("agents/quotes.json"),
        json!({
            "aliases": ["class:App\\Neuron\\QuotesAgent"], "provider": "anthropic", "model": "claude-sonnet-4-20250514",
            "api_key": "var:QUOTES_KEY", "instructions": "Quote the customer's postage.",
            "tools": ["toolkit:calculator", "class:App\\Neuron\\Tools\\PostageTool"],
        })
    );
    assert_eq!(definition("agents/help-desk.json")["require_tool_approval"], true);
    assert_eq!(definition("nodes/by_weight.json")["label"], "By weight");

    for text in
        files.values().map(|bytes| String::from_utf8_lossy(bytes).into_owned()).chain([report.to_string()])
    {
        assert!(!text.contains("made-up-key"), "{text}");
    }
    let settings = String::from_utf8_lossy(&files["tenon.toml"]);
    assert_eq!(
        Vec::from_iter(settings.lines().filter(|line| line.starts_with('['))),
        ["[knowledge.policies]"]
    );
    for (file, parts) in [
        ("agents/help-desk.json", &["tenon var set HELP_DESK_API_KEY"][..]),
        ("agents/intake.json", &["tenon var set SHOP_NAME --generic"]),
        ("agents/quotes.json", &["left out of its export", "tenon var set QUOTES_KEY`"]),
        ("app/Neuron/Tools/FindOrderTool.php", &["App\\Models\\Order", "Eloquent", "shop.name"]),
        ("app/Neuron/Tools/TrackParcelTool.php", &["line 24 held a key"]),
        ("app/Neuron/Workflows/NightlyWorkflow.php", &["does not spell out a graph"]),
        ("config/neuronai-studio.php", &["[mcp.tracker]\nurl = \"{{env.TRACKER_URL}}\""]),
        ("studio-export/knowledge_bases.json", &["knowledge/policies/", "aliases = [\"9\"]"]),
        (
            "studio-export/mcp_servers.json",
            &["outside the sandbox", "{{var.GIT_API_KEY}}", "LEVEL = \"info\""],
        ),
        ("tools/open-ticket.json", &["OPEN_TICKET_AUTHORIZATION", "http = [\"https://desk.example.com\"]"]),
        ("tools/track_parcel.json", &["[grants.track_parcel]\nhttp = [\"https://parcels.example.com\"]"]),
    ] {
        assert_has(tasks_for(&report, file), parts);
    }
    assert_eq!(tasks_for(&report, "app/Neuron/Tools/PostageTool.php"), "");
    assert_eq!(report["check"]["ok"], false);
    assert_has(
        report["check"]["problems"].to_string(),
        &["there is no MCP server `tracker`", "Tenon has no Eloquent"],
    );

    // A person follows the list, and imports again.
    let settings = settings.replace("\n# ", "\n");
    folder.write("new/tenon.toml", &settings).write("new/knowledge/policies/returns.md", "Thirty days.");
    folder.write(
        "new/app/Shipping/Zone.php",
        "<?php namespace App\\Shipping; enum Zone: int { case Home = 1; }",
    );
    let edited = files_in(&folder.path().join("new"));
    let again = import(&folder);
    assert_eq!((&again["written"], &again["kept"]), (&json!([]), &json!(["app/Shipping/Zone.php"])));
    assert_eq!(files_in(&folder.path().join("new")), edited);
    assert_eq!(tasks_for(&again, "tools/track_parcel.json"), "");
    assert_eq!(again["check"]["ok"], true, "{}", again["check"]);
}

#[test]
fn packages_hidden_files_and_links_are_not_read_and_a_broken_file_stops_nothing_else() {
    let kept = format!("\u{feff}{}?>\n", tool_class("Kept", "return 'kept';")).replace('\n', "\r\n");
    let folder = Project::new(&[
        ("shop/app/Tools/Kept.php", &kept),
        ("shop/app/Tools/Broken.php", &tool_class("Broken", "return (;")),
        ("shop/vendor/acme/Packaged.php", &tool_class("Packaged", "return '';")),
        ("shop/.backup/Hidden.php", &tool_class("Hidden", "return '';")),
        ("elsewhere/Linked.php", &tool_class("Linked", "return '';")),
        ("shop/workflows/cut.json", r#"{"nodes": ["#),
        (
            "shop/studio-export/agent_definitions.json",
            r#"[{"id": 1, "slug": "../../out"}, {"id": 2, "tools": "["}]"#,
        ),
        ("shop/studio-export/tool_definitions.json", "{}"),
    ]);
    symlink(folder.path().join("elsewhere"), folder.path().join("shop/app/Shared")).unwrap();
    let report = import(&folder);
    assert_eq!(
        report["written"],
        json!(["agents/out.json", "tools/kept.json", "app/Tools/Kept.php", "composer.json", "tenon.toml"])
    );
    assert_eq!(folder.json(0, &["-C", "new", "tool", "call", "kept"])["result"], "kept");
    assert_has(tasks_for(&report, "app/Tools/Broken.php"), &["not valid PHP at line 5"]);
    assert_has(tasks_for(&report, "app/Shared"), &["link"]);
    assert_has(tasks_for(&report, "workflows/cut.json"), &["not valid JSON"]);
    assert_has(tasks_for(&report, "studio-export/agent_definitions.json"), &["row 2", "`tools`"]);
    assert_has(tasks_for(&report, "studio-export/tool_definitions.json"), &["not a list of rows"]);

    let shown = folder.tenon(&["-C", "new", "import", "studio", "shop"]).expect(0);
    assert_has(shown.stdout, &["1. app/Tools/Broken.php: ", "To do: correct it"]);
    assert_has(shown.stderr, &["Wrote 0 files.", "Checking the project."]);
}

#[test]
fn what_code_reaches_becomes_its_needs_and_an_address_is_no_key() {
    let builder = json!({"name": "Built", "type": "builder", "config": {
        "invoke_body": "return Http::get('https://built.example.com/a')->body() . 'https://api.' . 'x';"}});
    let settings = "<?php return ['shop' => ['token' => 'made-up-key',
        'url' => env('SHOP_URL', 'https://me:made-up-key@shop.example.com:8443/made-up-key')]];";
    let shop =
        r"return \Http::withToken(config('services.shop.token'))->get(config('services.shop.url'))->body();";
    let folder = Project::new(&[
        (
            "shop/app/Tools/Refund.php",
            &tool_class("Refund", r"return \Http::post('https://pay.example.com/r');"),
        ),
        ("shop/app/Tools/Shop.php", &tool_class("Shop", shop)),
        ("shop/app/Tools/Vague.php", &tool_class("Vague", r"return \Http::get(env('CRM_URL'));")),
        ("shop/tools/built.json", &builder.to_string()),
        ("shop/config/services.php", settings),
    ]);
    let report = import(&folder);
    let unmet = [
        "`refund` needs to reach https://pay.example.com",
        "`shop` needs to reach https://shop.example.com:8443",
        "`built` needs to reach https://built.example.com",
    ];
    assert_eq!(report["check"]["ok"], true, "{report}");
    assert_has(report["check"]["problems"].to_string(), &unmet);
    let advice = tasks_for(&report, "app/Tools/Shop.php");
    assert_has(
        &*advice,
        &["by default it is at https://shop.example.com:8443,", "var set SERVICES_SHOP_TOKEN"],
    );
    assert_has(tasks_for(&report, "tools/vague.json"), &["does not spell out", "https://HOST"]);
    let files = files_in(&folder.path().join("new"));
    let everything = format!(
        "{report}{}",
        String::from_utf8_lossy(&files.values().flatten().copied().collect::<Vec<_>>())
    );
    for absent in ["made-up-key", "SERVICES_SHOP_URL", "var set CRM_URL"] {
        assert!(!everything.contains(absent), "{absent}: {everything}");
    }

    let suggested = String::from_utf8_lossy(&files["tenon.toml"]).replace("\n# ", "\n");
    let granted = folder.write("new/tenon.toml", suggested).json(0, &["-C", "new", "check"]);
    assert!(!granted.to_string().contains("needs to reach"), "{granted}");
}

#[test]
fn an_output_class_has_one_copy_whatever_uses_it() {
    let class = |code: &str| format!("<?php namespace App\\Neuron\\Output; class {code}");
    let tool = tool_class("Locate", r"return (new \App\Neuron\Output\Address)->city;");
    let folder = Project::new(&[
        ("shop/app/Neuron/Output/Account.php", &class("Account { public Address $home; }")),
        ("shop/app/Neuron/Output/Address.php", &class("Address { public string $city = 'Faro'; }")),
        ("shop/app/Tools/Locate.php", &tool),
    ]);
    let report = import(&folder);
    assert!(!folder.path().join("new/app/Neuron").exists(), "{report}");
    assert_eq!(report["check"], json!({"ok": true, "problems": []}));
    folder.write("new/schemas/Address.php", class("Address { public string $city = 'Porto'; }"));
    assert_eq!(folder.json(0, &["-C", "new", "tool", "call", "locate"])["result"], "Porto");
}

#[test]
fn keys_in_code_are_withheld_and_every_other_byte_is_kept() {
    let class = |key: &str| {
        let code = format!(
            "$password = '{key}'; $key = '{key}';
            $headers = ['X-Api-Key' => '{key}', 'Authorization' => 'Token {key}'];
            $urls = ['https://me:{key}@example.com', 'https://example.com/?page=1&api_key={key}'];
            $client = new \\ArrayObject(['{key}']);
            $plain = ['password' => 'required|min:8', 'key' => 'lead_2024', 'model' => 'claude-sonnet-4-20250514'];
            return '';"
        );
        [tool_class("Keyed", &code).as_bytes(), b"// Latin-1: caf\xE9\n"].concat()
    };
    let folder = Project::new(&[("shop/studio-export/variables.json", "")]);
    folder.write("shop/app/Tools/Keyed.php", class(&"madeup42".repeat(4)));
    let report = import(&folder);
    assert_eq!(fs::read(folder.path().join("new/app/Tools/Keyed.php")).unwrap(), class("WITHHELD"));
    let messages =
        Vec::from_iter(report["tasks"].as_array().unwrap().iter().map(|task| task["message"].clone()));
    assert_eq!(
        messages,
        [5, 6, 7, 8].map(|line| json!(format!("line {line} held a key, which is now WITHHELD")))
    );
}

#[test]
fn the_applications_settings_and_workflow_classes_are_read_and_never_run() {
    let workflow = "<?php exit; class Flow implements \\DigitalElvis\\NeuronAIStudio\\Contracts\\StudioWorkflow {
        public static function studioGraph(): array { return ['nodes' => [], 'edges' => \"{${exit()}}\"]; } }";
    let folder = Project::new(&[
        (
            "shop/config/neuronai-studio.php",
            "<?php exit; return ['a' => exit(), 'invoke_hooks' => [Hook::class]];",
        ),
        ("shop/app/Hook.php", "<?php class Hook { public function __invoke($state) { return 1; } }"),
        ("shop/app/Flow.php", workflow),
    ]);
    let report = import(&folder);
    assert_eq!(
        report["written"],
        json!(["nodes/hook_hook.json", "app/Hook.php", "composer.json", "tenon.toml"])
    );
    assert_has(tasks_for(&report, "app/Flow.php"), &["does not spell out a graph"]);
}

#[test]
fn a_folder_that_is_no_application_is_refused() {
    let folder = Project::new(&[("empty/notes.json", "{}")]);
    for (project, source, cause) in [
        ("new", "absent", "there is no folder absent"),
        ("new", "empty", "holds no workflow"),
        ("empty", "empty", "the application's own folder"),
    ] {
        assert_has(folder.tenon(&["-C", project, "import", "studio", source]).expect(2).stderr, &[cause]);
    }
    assert!(!folder.path().join("new").exists());
}

#[test]
#[ignore = "needs Studio's templates in ../shared"]
fn studio_templates_are_imported_unchanged() {
    let folder = Project::new(&[]);
    let report = folder.json(0, &["import", "studio", studio_templates().to_str().unwrap()]);
    assert_eq!(report["tasks"], json!([]));
    let files = files_in(folder.path());
    for (path, bytes) in files_in(&studio_templates()).iter().filter(|(path, _)| *path != "LICENSE") {
        assert_eq!(&files[path], bytes, "{path}");
    }
    assert_eq!(folder.json(0, &["run", "run-workflow-parent", "hello"])["status"], "completed");
}
