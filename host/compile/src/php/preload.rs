//! The engine's memory after a body's imports have been loaded.
//!
//! The packages are one layer and the project's own files another, so an edit to those loads no package again.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tenon_base::{Fault, digest, fault};
use tenon_sandbox::{BuildStep, Image, snapshot_key};

use super::autoload::is_within;
use super::plan::{LoadPlan, PACKAGES_PLAN, PROJECT_PLAN};
use super::{cached_image, key_of, step, try_step, with_prelude};
use crate::Imports;
use crate::imports::COMPOSER_PACKAGES;

const STEP: &str = "load_imports";
/// After this many files that cannot be in a snapshot, the search ends and calls load the rest.
const MAX_SEARCHES: usize = 4;

type PreloadedFiles<'a> = Vec<(&'a str, &'a [u8])>;

pub(super) async fn with_imports(imports: &Imports) -> Result<Image, Fault> {
    if imports.is_empty() {
        return with_prelude().await;
    }
    let archive = imports.files()?;
    let files = archive.iter().map(|(path, content)| (path.as_str(), *content));
    let (packages, own): (PreloadedFiles, PreloadedFiles) = files
        .partition(|(path, _)| archive.contains_key(PACKAGES_PLAN) && is_within(path, COMPOSER_PACKAGES));
    let with_packages = async {
        if packages.is_empty() {
            return with_prelude().await;
        }
        let digests = Vec::from_iter(packages.iter().map(|(path, content)| (path, digest(content))));
        let key = snapshot_key(&key_of(json!([STEP, digests]))?);
        cached_image(key, async { load(&with_prelude().await?, PACKAGES_PLAN, &packages).await }).await
    };
    let key = snapshot_key(&key_of(json!([STEP, imports.digest()]))?);
    cached_image(key, async { load(&with_packages.await?, PROJECT_PLAN, &own).await }).await
}

/// Runs as much of a plan as can be in a snapshot. A file cannot if it uses the clock, randomness or an effect, or
/// ends in a fatal error. The engine cannot say which file that was, so this bisects the plan.
async fn load(below: &Image, plan_path: &str, files: &PreloadedFiles<'_>) -> Result<Vec<u8>, Fault> {
    let plan = files.iter().find(|(path, _)| *path == plan_path);
    let plan: LoadPlan = plan
        .and_then(|(_, text)| serde_json::from_slice(text).ok())
        .ok_or_else(|| fault!(Config, "the imported files are damaged"; "restore a backup"))?;
    let (mut early, mut classes, mut refused) =
        (plan.files.len(), Vec::from_iter(plan.preload.keys()), Vec::new());
    // The plan's early files and then its classes are counted as one list, of which this many are known to be fine.
    let mut good = 0;
    let mut searches = 0;
    let mut fatal_errors = BTreeMap::new();
    loop {
        let first = |count: usize| {
            let preload = &classes[..count.saturating_sub(early)];
            json!({
                "plan": plan, "early": count.min(early), "preload": preload, "refused": refused,
                "fatal_errors": fatal_errors,
            })
        };
        let mut bad = early + classes.len();
        let mut error = match attempt(below, first(bad), files).await? {
            Ok(memory) => return Ok(memory),
            Err(error) => error,
        };
        if searches == MAX_SEARCHES || good == bad {
            return step(below, STEP, first(good), files).await;
        }
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            match attempt(below, first(middle), files).await? {
                Ok(_) => good = middle,
                Err(earlier) => (bad, error) = (middle, earlier),
            }
        }
        match good.checked_sub(early) {
            Some(index) => {
                let class = classes.remove(index);
                refused.push(&plan.preload[class]);
                fatal_errors.extend(error.map(|error| (class, error)));
            }
            None => early = good,
        }
        searches += 1;
    }
}

/// The engine's memory, or else the fatal error that no use of the host can have caused.
type PreloadResult = Result<Vec<u8>, Option<String>>;

async fn attempt(below: &Image, about: Value, files: &PreloadedFiles<'_>) -> Result<PreloadResult, Fault> {
    let BuildStep { output, has_used_host } = try_step(below, STEP, about, files).await?;
    if has_used_host {
        return Ok(Err(None));
    }
    Ok(output
        .map_err(|error| Some(error.split_once("Fatal error: ")?.1.split(['\n', '\0']).next()?.to_owned())))
}
