//! Exporting a workflow or an agent as one file, and running such a file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tenon_base::{Error, Owner, Problem, QualifiedName, Remedy, Result, refused};
use tenon_graph::Document;
use tenon_link::{Bundled, BundledBase, Contents, Linker, Pin, Program, Provenance, Wasm, without_secrets};
use tenon_package::{Bundle, Digest, PackageSource, check_path};

use crate::Workflow;
use crate::project::Bundles;

/// An exported bundle.
#[derive(Clone, Debug)]
pub struct Exported {
    /// The file's content.
    pub bytes: Vec<u8>,
    /// The digest of the bundle's whole content.
    pub digest: Digest,
    /// The keys and references to secrets that were left out.
    pub warnings: Vec<String>,
}

/// The content of `bundle.json`, which is a stored format.
#[derive(Serialize, Deserialize)]
struct BundleIndex {
    main: String,
    files: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    classes: BTreeMap<String, tenon_compile::PhpClass>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    apis: tenon_link::PinnedApis,
    plugins: BTreeMap<String, BundledPlugin>,
    /// The knowledge base that each reference means.
    knowledge: BTreeMap<QualifiedName, String>,
    contents: Contents,
}

#[derive(Serialize, Deserialize)]
struct BundledPlugin {
    digest: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    docs: Option<String>,
}

impl Bundles<'_> {
    pub(crate) async fn open(self, path: &Path) -> Result<Workflow> {
        Ok(self.project.internals().workflow(self.link(path).await?.into()))
    }

    pub(crate) async fn link(self, path: &Path) -> Result<Program> {
        self.project.check_operator("run a bundle")?;
        let (config, bundle) = (self.workspace.config.current()?, Bundle::read(path)?);
        let refusal = |cause: String| refused!(Invalid, "the bundle {} is refused: {cause}", path.display(); "export it again");
        let index: BundleIndex = serde_json::from_slice(&bundle.index)
            .map_err(|cause| refusal(format!("its index is wrong ({cause})")))?;
        index.check(&bundle).map_err(refusal)?;

        let (digest, place) = (bundle.digest(), path.canonicalize().ok());
        let is_here = |file: &PathBuf| self.project.root().join(file).canonicalize().ok() == place;
        let named = config.bundles.iter().find(|(_, terms)| terms.path.as_ref().is_some_and(is_here));
        let key =
            named.map_or_else(|| digest.hex()[..Bundled::KEY_DIGITS].to_owned(), |(name, _)| name.clone());
        let signature = PackageSource::File(path.to_owned()).signature_beside(Path::new(""))?;
        let BundleIndex { main, files, classes, apis, plugins, knowledge, contents } = index;
        let provenance =
            |plugin: &BundledPlugin| Provenance { docs: plugin.docs.clone(), ..Provenance::default() };
        let pin = Pin {
            main,
            files,
            classes,
            apis,
            knowledge,
            imports: contents.imports.iter().map(|(key, it)| (key.clone(), it.hex().to_owned())).collect(),
            provenance: plugins.iter().map(|(name, plugin)| (name.clone(), provenance(plugin))).collect(),
            plugins: plugins
                .into_iter()
                .map(|(name, plugin)| (name, plugin.digest.hex().to_owned()))
                .collect(),
            components: bundle
                .blobs
                .into_iter()
                .map(|(digest, blob)| (digest.hex().to_owned(), Wasm::Bytes(blob)))
                .collect(),
            bundle: Some(Bundled { key, digest, signature, contents, called: None }),
            ..Pin::default()
        };
        Linker::relink(self.workspace, pin).await
    }

    /// Opens the file that is now at the path of a run's bundle.
    pub(crate) async fn latest(self, Bundled { key, .. }: &Bundled) -> Result<Workflow> {
        let path = self.workspace.config.current()?.bundles.get(key).and_then(|terms| terms.path.clone());
        let unnamed = "the run began with a bundle that no `path` under [bundles] in tenon.toml named, so it has no later version";
        self.open(
            &self
                .project
                .root()
                .join(path.ok_or_else(|| refused!(Invalid, "{unnamed}"; Remedy::OmitLatest))?),
        )
        .await
    }

    /// The problems of the bundles that `tenon.toml` names, and what they need and are not granted.
    pub(crate) async fn check(self) -> Vec<Problem> {
        let mut problems = Vec::new();
        let config = self.workspace.config.recent();
        for (name, terms) in config.bundles.clone() {
            let Some(path) = terms.path.filter(|_| self.project.tenant_name().is_none()) else { continue };
            let (shown, found) =
                (path.display().to_string(), self.open(&self.project.root().join(path)).await);
            let program = found.as_ref().ok().map(|workflow| &*workflow.program);
            problems.extend(program.and_then(|program| self.name_warning(&name, &shown, program)));
            let inside = match &found {
                Ok(workflow) => workflow.warnings(),
                Err(error) => error.problems(),
            };
            problems.extend(inside.iter().map(|problem| match &*problem.file {
                file if tenon_link::config::is_settings_file(file) => problem.clone(),
                file => Problem { file: format!("{shown}:{file}"), ..problem.clone() },
            }));
            if let Some(message) = found.as_ref().err().filter(|_| inside.is_empty()).map(Error::message) {
                problems.push(Problem::in_file(
                    &shown,
                    message.cause(),
                    message.remedy_or("export it again"),
                ));
            }
        }
        problems
    }

    pub(crate) async fn export(self, workflow: Workflow) -> Result<Exported> {
        self.project.check_operator("export a bundle")?;
        let (config, (linker, main)) = (
            self.workspace.config.current()?,
            self.project.resumer().latest_linker(&workflow.program.pin).await?,
        );
        let (pin, bodies) = linker.collect_for_bundle(&main).await?;
        let (mut bundle, mut warnings) = (Bundle::default(), Vec::new());
        let require_approval =
            config.require_approval.iter().map(|name| name.get_ref().to_string()).collect();
        let mut contents = Contents { require_approval, ..Contents::default() };
        for (file, body) in bodies {
            contents.bodies.insert(file, bundle.add(self.project.guests().export(&body).await?.into()));
        }
        // A body's imports are within its component. Those of a model's programs are needed as files.
        for (key, hex) in pin.imports.iter().filter(|(key, _)| !pin.files.contains_key(*key)) {
            let archive = pin.components[hex].read(hex, &*self.workspace.store).await?;
            contents.imports.insert(key.clone(), bundle.add(archive));
        }
        for name in pin.knowledge.values().collect::<std::collections::BTreeSet<_>>() {
            let documents =
                bundle.add(tenon_package::pack_documents(&self.workspace.documents_of(name))?.into());
            let settings = config.knowledge.get(name.as_str()).cloned().unwrap_or_default();
            contents.bases.insert(name.clone(), BundledBase { documents, settings });
        }
        let mut plugins = BTreeMap::new();
        for (name, hex) in &pin.plugins {
            let digest = bundle.add(pin.components[hex].read(hex, &*self.workspace.store).await?);
            let docs = pin.provenance.get(name).and_then(|provenance| provenance.docs.clone());
            plugins.insert(name.clone(), BundledPlugin { digest, docs });
        }
        let mut files = pin.files;
        for (file, text) in &mut files {
            if tenon_link::has_definition_extension(file)
                && let Ok(document) = Document::parse(file, text)
                && let Some((stripped, names)) = without_secrets(&document)
            {
                let remedy = "where it runs, a provider's key or the headers of a grant supply that";
                warnings.push(format!("{file}: left out `{}`; {remedy}", names.join("`, `")));
                *text = stripped;
            }
        }
        let index = BundleIndex {
            main: pin.main,
            files,
            classes: pin.classes,
            apis: pin.apis,
            plugins,
            knowledge: pin.knowledge,
            contents,
        };
        index.check(&bundle).map_err(|cause| {
            refused!(
                Invalid, "this cannot be bundled: {cause}"; "move it into the project under a plain name"
            )
        })?;
        bundle.index = serde_json::to_vec_pretty(&index).expect("an index has only text keys");
        Ok(Exported { bytes: bundle.pack()?, digest: bundle.digest(), warnings })
    }
}

impl BundleIndex {
    fn check(&self, bundle: &Bundle) -> Result<(), String> {
        for path in self.files.keys().chain(self.plugins.keys()) {
            check_path(path)?;
            if Owner::of_file(path).is_restricted() {
                return Err(format!("{path:?} is marked as a submission"));
            }
        }
        let named: std::collections::BTreeSet<_> =
            self.plugins.values().map(|plugin| &plugin.digest).chain(self.contents.blobs()).collect();
        if !named.into_iter().eq(bundle.blobs.keys()) {
            return Err("its blobs are not those that its index names".to_owned());
        }
        match self.knowledge.values().find(|base| !self.contents.bases.contains_key(*base)) {
            Some(base) => Err(format!("it lacks the knowledge base {base:?}")),
            None if !self.files.contains_key(&self.main) => Err("it lacks its main workflow".to_owned()),
            None => Ok(()),
        }
    }
}

/// Whether a file is meant as a bundle: its name ends in `.tenon`, or its content begins like a bundle's.
pub fn is_bundle(path: &Path) -> bool {
    Bundle::is_at(path)
}
