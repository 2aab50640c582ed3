//! Every template and example has tests, and they pass.

use std::fs;
use std::process::Command;

use tenon::scaffold::TEMPLATES;

use crate::support::{Project, repository, target_dir};

#[test]
fn every_template_passes_its_tests_and_those_that_play_the_model_need_no_script() {
    for template in TEMPLATES {
        let project = Project::new(&[]);
        project.tenon(&["init", "--template", template.id]).expect(0);
        project.tenon(&["test"]).expect(0);
        if !template.files.iter().any(|(file, text)| file.starts_with("tests/") && text.contains(" model:")) {
            continue;
        }
        let settings = fs::read_to_string(project.path().join("tenon.toml")).unwrap();
        project.write("tenon.toml", settings.replace("provider = \"scripted\"", "provider = \"openai\""));
        project.tenon(&["test"]).expect(0);
    }
}

#[test]
fn every_example_passes_its_tests() {
    for example in fs::read_dir(repository().join("examples")).unwrap().flatten() {
        let project = Project::new(&[]);
        assert!(
            Command::new("cp")
                .arg("-R")
                .arg(example.path().join("."))
                .arg(project.path())
                .status()
                .unwrap()
                .success()
        );
        if let Some(language) = example.file_name().to_str().unwrap().strip_suffix("-plugin") {
            let wasm = fs::read(target_dir().join(format!("guests/links-{language}.wasm")));
            project.write("links.wasm", wasm.expect("scripts/build-foreign-guests has been run"));
        }
        project.tenon(&["test"]).expect(0);
    }
}
