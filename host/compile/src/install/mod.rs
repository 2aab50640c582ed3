//! Fetches a project's packages with each ecosystem's own tool, and runs none of their scripts.

pub(crate) mod composer;
pub(crate) mod npm;
pub(crate) mod pip;

use std::path::Path;

use tenon_base::Fault;

/// The packages to add to a project's lists. Only the lists that gain one are then fetched, or all if none does.
#[derive(Clone, Debug, Default)]
pub struct NewPackages {
    /// npm packages, each as `NAME` or `NAME@VERSION`.
    pub npm: Vec<String>,
    /// Python packages, each as a line of `requirements.txt`.
    pub python: Vec<String>,
    /// Composer packages, each as `VENDOR/NAME` or `VENDOR/NAME:VERSION`.
    pub php: Vec<String>,
}

/// Installs the packages of the project in `root`, and returns the names of the lock files that pin them.
pub async fn install(root: &Path, new: &NewPackages) -> Result<Vec<&'static str>, Fault> {
    let mut locks = Vec::new();
    let wants_all = new.npm.is_empty() && new.python.is_empty() && new.php.is_empty();
    if !new.npm.is_empty() || (wants_all && root.join("package.json").exists()) {
        npm::install(root, &new.npm).await?;
        locks.push("package-lock.json");
    }
    if !new.python.is_empty() || (wants_all && root.join(pip::REQUIREMENTS).exists()) {
        pip::install(root, &new.python).await?;
        locks.push(pip::LOCK);
    }
    if !new.php.is_empty() || (wants_all && composer::has_packages(root)) {
        composer::install(root, &new.php).await?;
        locks.push(composer::LOCK);
    }
    Ok(locks)
}
