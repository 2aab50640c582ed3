//! What a component offers and needs, set against what it really imports.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tenon_access::{Grant, NeedItem, Needs};
use tenon_base::{Owner, Result, refused};
use tenon_graph::{Manifest, NodeSpec, ToolSpec};
use tenon_link::component::{Components, Identity};
use tenon_package::{
    Digest, FetchedPlugin, LockedPlugin, PackageSource, SignaturePolicy, Signed, SignedPayload,
};
use tenon_sandbox::SkippedExport;

const MAX_VERSION_CHARS: usize = 64;

/// The description of a plugin. Its texts come from an untrusted author.
#[derive(Clone, Debug, Serialize)]
pub struct PluginReport {
    /// The plugin's name in the project, or else the name that it declares.
    pub name: String,
    /// The plugin's version.
    pub version: String,
    /// What the plugin is for.
    pub description: String,
    /// The plugin's file, URL or OCI reference.
    pub source: String,
    /// The digest of the component.
    pub digest: Digest,
    /// The component's size.
    pub bytes: usize,
    /// Who signed the plugin.
    pub signature: Signed,
    /// The plugin's tools.
    pub tools: Vec<ToolSpec>,
    /// The plugin's node types.
    pub nodes: Vec<NodeSpec>,
    /// The capabilities that the component imports, whatever its manifest says.
    pub imports: BTreeSet<String>,
    /// The needs that the plugin declares and has the imports to use.
    pub needs: Vec<Need>,
    /// Remarks, such as where the needs and the imports disagree.
    pub notes: Vec<String>,
}

/// One thing that a plugin asks for.
#[derive(Clone, Debug, Serialize)]
pub struct Need {
    /// The need's name in a [`Consent`](crate::Consent).
    pub id: String,
    /// What the need allows, in words that follow "may it".
    pub description: String,
    /// The credential's name, if the need is a credential.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credential: Option<String>,
    /// Where to get that credential.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub help: String,
    /// Whether the plugin's grant meets the need, or `None` if the plugin is not installed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub granted: Option<bool>,
}

impl Need {
    /// Describes a need, and says whether `grant` meets it.
    #[doc(hidden)]
    pub fn of(ask: &NeedItem, grant: Option<&Grant>) -> Self {
        let (credential, help) = ask.credential().unzip();
        Self {
            id: ask.id(),
            description: ask.describe(),
            credential: credential.map(str::to_owned),
            help: help.unwrap_or_default().to_owned(),
            granted: grant.map(|grant| ask.is_met(grant)),
        }
    }
}

/// A component that loads, and whose needs are well formed.
pub(super) struct Examined {
    pub fetched: FetchedPlugin,
    pub manifest: Manifest,
    needs: Needs,
    imports: BTreeSet<String>,
    left_out: Vec<String>,
}

impl Examined {
    pub async fn new(fetched: FetchedPlugin, source: &PackageSource, docs: Option<&str>) -> Result<Self> {
        let refusal = |cause: &str| refused!(Invalid, "{source} is refused: {cause}");
        let (components, wasm) = (Components::default(), async { Ok(fetched.wasm.as_slice().into()) });
        let loading = components.plugin(
            Identity::own(Owner::Project.qualify(&source.stem())),
            fetched.digest.hex(),
            docs,
            wasm,
        );
        let component = loading.await.map_err(|fault| refusal(&fault.message))?;
        let needs = Needs::deserialize(&component.manifest.needs).map_err(|cause| cause.to_string());
        let needs = needs.and_then(|needs| needs.items().map(|_| needs));
        let needs =
            needs.map_err(|cause| refusal(&format!("its `needs` are wrong: {cause}; tell its author")))?;
        let imports = component.guest.capabilities().into_iter().map(str::to_owned).collect();
        let note = |export: &SkippedExport| {
            format!("Its export `{}` is no tool, since {}.", export.name, export.reason)
        };
        let left_out = component.guest.skipped_exports().iter().map(note).collect();
        Ok(Self { manifest: component.manifest.clone(), fetched, needs, imports, left_out })
    }

    pub fn claim(&self) -> SignedPayload<'_> {
        SignedPayload { digest: &self.fetched.digest, needs: &self.needs }
    }

    pub fn signed(&self, source: &PackageSource, trust: SignaturePolicy) -> Result<Signed> {
        let signed = trust.enforce(self.claim(), self.fetched.signature.as_deref());
        signed.map_err(|error| refused!(Invalid, "{source} is refused: {error}"))
    }

    pub fn asks(&self) -> Vec<NeedItem> {
        usable(&self.needs, &self.imports)
    }

    pub fn report(
        &self,
        name: Option<&str>,
        source: &PackageSource,
        trust: SignaturePolicy,
        grant: Option<&Grant>,
    ) -> Result<PluginReport> {
        let (all, asks) = (self.needs.items().unwrap_or_default(), self.asks());
        let idle = all.iter().filter(|ask| !asks.contains(ask)).map(|ask| {
            format!("It asks to {}, and has no import for that; this is not granted.", ask.describe())
        });
        let undeclared =
            [("http", "make HTTP requests"), ("model", "call models"), ("tool", "call other tools")]
                .into_iter()
                .filter(|(import, _)| {
                    self.imports.contains(*import) && !asks.iter().any(|ask| ask.import() == *import)
                })
                .map(|(_, ability)| ability)
                .collect::<Vec<_>>()
                .join(", ");
        let undeclared = (!undeclared.is_empty()).then(|| {
            format!("It has the imports to {undeclared}, and does not ask to; without a grant it cannot.")
        });
        Ok(PluginReport {
            name: name.unwrap_or(&self.manifest.name).to_owned(),
            version: self.version(),
            description: self.manifest.description.clone(),
            source: source.to_string(),
            digest: self.fetched.digest.clone(),
            bytes: self.fetched.wasm.len(),
            signature: self.signed(source, trust)?,
            tools: self.manifest.tools.clone(),
            nodes: self.manifest.nodes.clone(),
            imports: self.imports.clone(),
            needs: asks.iter().map(|ask| Need::of(ask, grant)).collect(),
            notes: idle.chain(undeclared).chain(self.left_out.iter().cloned()).collect(),
        })
    }

    pub fn locked(&self, source: &PackageSource) -> LockedPlugin {
        let print = |spec: serde_json::Value| format!("{:.8}", Digest::of(spec.to_string()).hex());
        let tools =
            self.manifest.tools.iter().map(|tool| (format!("tool {}", tool.name), print(json!(tool))));
        let nodes =
            self.manifest.nodes.iter().map(|node| (format!("node {}", node.name), print(json!(node))));
        LockedPlugin {
            source: source.to_string(),
            version: self.version(),
            digest: self.fetched.digest.clone(),
            signature: self.fetched.signature.clone(),
            imports: self.imports.clone(),
            needs: self.needs.clone(),
            offers: tools.chain(nodes).collect::<BTreeMap<_, _>>(),
        }
    }

    fn version(&self) -> String {
        self.manifest.version.chars().filter(|c| c.is_ascii_graphic()).take(MAX_VERSION_CHARS).collect()
    }
}

/// The operator is not asked about a need that lacks its import, so the need counts as new once a version
/// has the import.
pub(super) fn usable(needs: &Needs, imports: &BTreeSet<String>) -> Vec<NeedItem> {
    needs.items().unwrap_or_default().into_iter().filter(|ask| imports.contains(ask.import())).collect()
}

/// The differences between two versions, one on each line, except for their needs.
pub(super) fn changes(old: &LockedPlugin, new: &LockedPlugin) -> Vec<String> {
    let fields = [
        ("version", old.version.clone(), new.version.clone()),
        ("source", old.source.clone(), new.source.clone()),
        ("digest", old.digest.to_string(), new.digest.to_string()),
    ];
    let fields = fields
        .into_iter()
        .filter(|(_, old, new)| old != new)
        .map(|(what, old, new)| format!("{what}: {old} -> {new}"));
    let signature =
        (old.signature != new.signature && old.digest == new.digest).then(|| "changed: signature".to_owned());
    let offers = new.offers.iter().filter_map(|(name, print)| match old.offers.get(name) {
        None => Some(format!("added: {name}")),
        Some(earlier) => (earlier != print).then(|| format!("changed: {name}")),
    });
    let gone = old
        .offers
        .keys()
        .filter(|name| !new.offers.contains_key(*name))
        .map(|name| format!("removed: {name}"));
    let imports = (new.imports.difference(&old.imports).map(|name| format!("added: import {name}")))
        .chain(old.imports.difference(&new.imports).map(|name| format!("removed: import {name}")));
    fields.chain(signature).chain(offers).chain(gone).chain(imports).collect()
}
