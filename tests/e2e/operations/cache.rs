//! Damage to the cache of compiled code.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{CommandOutput, Project, target_dir};

const ANSWER: &str = r#"(module
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (memory (export "memory") 1)
    (data (i32.const 0) "\10\00\00\00\09\00\00\00")
    (data (i32.const 16) "forty-two")
    (func (export "_start") (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))"#;

/// Calls a tool with the project's own cache, and returns what it printed.
fn call(project: &Project, tool: &str) -> String {
    let mut command = project.command(&["tool", "call", tool]);
    CommandOutput::from(command.env("TENON_CACHE_DIR", project.path().join("cache")).output().unwrap())
        .expect(0)
        .stdout
}

fn entries(cache: &Path) -> Vec<PathBuf> {
    fs::read_dir(cache.join("code")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_damaged_component_is_compiled_again_and_never_run() {
    let project = Project::new(&[("tenon.toml", "[plugins.answer]\npath = 'answer.wasm'")]);
    project.write("answer.wasm", wat::parse_str(ANSWER).unwrap());
    let call = || call(&project, "answer/run");
    let expected = call();
    assert!(expected.contains("forty-two"), "{expected}");
    let (files, mut random) = (entries(&project.path().join("cache")), fastrand::Rng::with_seed(15));
    let code = files.iter().max_by_key(|file| file.metadata().unwrap().len()).unwrap();
    let sound = fs::read(code).unwrap();
    let flipped = |place: usize| [&sound[..place], &[sound[place] ^ 1], &sound[place + 1..]].concat();
    let text = sound.windows(9).position(|bytes| bytes == b"forty-two").unwrap();
    let places = [text, sound.len() - 1, random.usize(..sound.len()), random.usize(..sound.len())];
    let others = [Vec::new(), vec![0; sound.len()], sound[..sound.len() - 1].to_vec()];
    for damaged in places.map(flipped).into_iter().chain(others) {
        fs::write(code, damaged).unwrap();
        assert_eq!(call(), expected);
        assert!(fs::read(code).unwrap() == sound, "the entry is written anew");
    }
}

#[test]
fn a_damaged_or_misplaced_image_is_built_again() {
    let project =
        Project::new(&[("tools/a.yaml", "body: return 'pay 100'"), ("tools/b.yaml", "body: return 'pay 7'")]);
    let cache = project.path().join("cache");
    // Compiling the engine again would take long.
    let shared = entries(&target_dir().join("test-cache"));
    let is_engine = |file: &&PathBuf| file.metadata().is_ok_and(|file| file.len() > 2 << 20);
    std::os::unix::fs::DirBuilderExt::mode(&mut fs::DirBuilder::new(), 0o700)
        .recursive(true)
        .create(cache.join("code"))
        .unwrap();
    for file in shared.iter().filter(is_engine) {
        _ = std::os::unix::fs::symlink(file, cache.join("code").join(file.file_name().unwrap()));
    }
    let image_of = |tool, text: &str| {
        assert_eq!(call(&project, tool).trim().trim_matches('"'), text);
        let holds =
            |file: &PathBuf| fs::read(file).unwrap().windows(text.len()).any(|it| it == text.as_bytes());
        entries(&cache).into_iter().filter(|file| !file.is_symlink()).find(holds).unwrap()
    };
    let (a, b) = (image_of("a", "pay 100"), image_of("b", "pay 7"));
    let mut damaged = fs::read(&a).unwrap();
    while let Some(place) = damaged.windows(7).position(|bytes| bytes == b"pay 100") {
        damaged[place + 4] = b'9';
    }
    for content in [damaged, fs::read(b).unwrap()] {
        fs::write(&a, content).unwrap();
        assert_eq!(image_of("a", "pay 100"), a);
    }
}
