//! Links everything in a project, to check it or to list it.

use std::sync::Arc;

use tenon_access::SecretText;
use tenon_base::{Owner, Problem, ProblemKind};
use tenon_graph::{Document, Report, Schema, suggest};

use super::linker::unresolved;
use super::{Catalog, Kind, LinkedTool, Linker, NodeType};
use crate::Workspace;
use crate::config::{ApiTable, Config, FILE};

impl Linker<'_> {
    /// The tools of the project, its plugins and its APIs, without those that fail to load.
    pub async fn all_tools(&mut self) -> Vec<Arc<LinkedTool>> {
        let mut tools = Vec::new();
        for file in self.catalog.files(Kind::Tool).iter() {
            tools.extend(self.project_tool(file).await.map(Arc::new));
        }
        for plugin in self.plugin_names() {
            tools.extend(self.toolkit(&plugin).await.ok().flatten().unwrap_or_default());
        }
        tools.extend(self.all_api_tools());
        tools
    }

    /// The node types of the project and of its plugins, without those that fail to load.
    pub async fn all_node_types(&mut self) -> Vec<NodeType> {
        let mut components = Vec::new();
        for file in self.catalog.files(Kind::Node).iter() {
            components.extend(self.builder(Kind::Node, file).await);
        }
        for plugin in self.plugin_names() {
            components.extend(self.plugin(&plugin).await);
        }
        let node_types = components.iter().flat_map(|component| {
            let prefix =
                if component.is_plugin() { format!("{}/", component.name.plain()) } else { String::new() };
            let specs = component.manifest.nodes.iter();
            specs.map(move |spec| NodeType {
                name: format!("{prefix}{}", spec.name),
                spec: spec.clone(),
                component: component.clone(),
            })
        });
        node_types.collect()
    }

    /// Makes a linker for while `tenon.toml` is broken, or returns `None` if it has never been valid.
    pub fn with_last_valid_settings(project: &Workspace) -> Option<Linker<'_>> {
        let mut linker = Linker::without_settings(project);
        linker.config = project.config.last_valid()?;
        Some(linker)
    }

    /// The problems that these settings would have in the project, as far as they show without loading code.
    /// The folders of knowledge bases need not exist yet.
    pub fn check_settings(project: &Workspace, config: Config) -> Vec<Problem> {
        let mut linker = Linker::without_settings(project);
        linker.config = config.into();
        linker.check_services();
        linker.check_triggers();
        linker.check_connections();
        let model =
            linker.config.names_a_model().then(|| linker.config.choose_model(&project.egress, None, None));
        let unusable = model.and_then(Result::err).map(unresolved);
        linker.problems.extend(unusable.map(|(message, help)| Problem::in_file(FILE, message, help)));
        linker.problems
    }

    pub fn into_problems(mut self) -> Vec<Problem> {
        let _ = self.check();
        self.problems
    }

    /// The problems of one definition, and of all that it uses.
    pub async fn check_one(mut self, kind: Kind, file: &str) -> Vec<Problem> {
        self.link_one(kind, file).await;
        self.link_pending().await;
        self.into_problems()
    }

    pub(super) async fn link_one(&mut self, kind: Kind, file: &str) {
        self.problems.extend(self.catalog.check_former_names(kind, file));
        match kind {
            Kind::Workflow => self.queue_workflow(file),
            Kind::Tool => drop(self.project_tool(file).await),
            Kind::Node => drop(self.builder(kind, file).await),
            Kind::Agent => self.check_agent(file).await,
            Kind::Schema => drop(self.schema_in(file).await),
        }
    }

    pub async fn check_everything(mut self) -> Vec<Problem> {
        let mut grantees: Vec<_> =
            self.plugin_names().iter().filter_map(|name| self.plugin_key(name)).collect();
        for kind in Kind::ALL {
            for file in self.catalog.files(kind).iter() {
                let name = Catalog::name_of(file);
                if let Err((message, help)) = self.catalog.find(kind, name, &[]) {
                    self.problems.push(Problem::in_file(file, message, help));
                }
                match kind {
                    Kind::Workflow | Kind::Agent => self.link_one(kind, file).await,
                    Kind::Tool | Kind::Node => grantees.push(Catalog::grantee_of(file)),
                    Kind::Schema => drop(self.schema(name).await),
                }
            }
        }
        grantees.extend(self.config.apis.keys().map(|api| ApiTable::grantee(api.get_ref())));
        let is_operator = !self.project.caller().is_restricted();
        if is_operator
            && grantees.is_empty()
            && self.config.bundles.is_empty()
            && [Kind::Workflow, Kind::Agent].into_iter().all(|kind| self.catalog.files(kind).is_empty())
        {
            let help = "put them directly in workflows/, agents/, tools/ or nodes/, or choose another folder with -C";
            let root = self.project.root.to_string_lossy();
            self.problems
                .push(Problem::in_file(&root, "this folder has no definitions", help).into_warning());
        }
        let (tools, node_types) = (self.all_tools().await, self.all_node_types().await);
        let inputs = tools.iter().map(|tool| (&tool.name, &tool.spec.input_schema));
        let schemas = inputs.chain(node_types.iter().map(|node| (&node.name, &node.spec.config_schema)));
        for (name, schema) in schemas.filter(|(name, _)| name.contains('/') && !name.starts_with("api:")) {
            self.check_plugin_schema(name, schema);
        }
        if is_operator {
            self.check_grants(&grantees).await;
            self.problems.extend(super::misplaced::find(&self.project.root));
            self.check_services();
            self.check_knowledge_folders();
            self.check_malformed_references();
            self.check_sharing();
            self.check_triggers();
            self.check_connections();
            self.check_exposure().await;
        }
        self.check_operator_approvals().await;
        self.link_pending().await;
        self.check_models();
        self.into_problems()
    }

    /// A plugin's schema is in no file, and only its author can correct it.
    fn check_plugin_schema(&mut self, member: &str, schema: &Schema) {
        let document = Document::from_value(member, schema.source().clone());
        let report = Report::new(&document);
        Schema::read_file(&report);
        let found =
            report.finish().into_iter().filter(|problem| problem.kind == ProblemKind::FormerlyAccepted);
        let help = "give that field in each call, and tell the plugin's author";
        self.problems
            .extend(found.map(|problem| Problem::in_file(member, problem.message, help).into_warning()));
    }

    /// Warns of entries of `shared` that name nothing. Servers and providers are not asked for their tools.
    fn check_sharing(&mut self) {
        let config = self.config.clone();
        let servers = config.mcp.keys().map(|server| format!("mcp:{}", server.get_ref()));
        let bases = self.project.all_knowledge_bases().into_iter().map(|base| format!("knowledge:{base}"));
        let plugins = self.plugin_names().into_iter().map(|plugin| format!("plugin:{plugin}"));
        let apis = config.apis.keys().map(|api| format!("api:{}", api.get_ref()));
        let mut known: Vec<_> = servers.chain(apis).chain(bases).chain(plugins).collect();
        for kind in Kind::ALL {
            let files = self.catalog.files_of(kind, Owner::Project);
            known
                .extend(files.iter().map(|file| format!("{}:{}", kind.ref_prefix(), Catalog::name_of(file))));
        }
        for entry in config.tenants.values().chain([&config.author_policy]).flat_map(|policy| &policy.shared)
        {
            let written = entry.get_ref();
            let wanted = match written.split(':').collect::<Vec<_>>()[..] {
                ["provider", _] | ["*"] => continue,
                [kind @ ("mcp" | "api"), name, ..] => format!("{kind}:{name}"),
                [tool] => format!("tool:{tool}"),
                _ => written.clone(),
            };
            if !known.contains(&wanted) {
                let message = format!("the project has no `{wanted}` to share");
                self.problems.push(config.problem(entry, message, suggest(&wanted, &known)).into_warning());
            }
        }
    }

    fn check_services(&mut self) {
        let (config, mut found) = (&self.config, Vec::new());
        for (key, server) in &config.mcp {
            let fault = server.check(key.get_ref()).err().filter(|_| server.enabled);
            found.extend(fault.map(|fault| (key, unresolved(fault))));
        }
        for key in config.providers.keys() {
            let checked = config.models(&self.project.egress).check_settings(key.get_ref());
            found.extend(checked.err().map(|fault| (key, unresolved(fault))));
        }
        for (key, settings) in &config.knowledge {
            let opened =
                settings.validate().and_then(|()| self.project.open_knowledge_base(config, key.get_ref()));
            found.extend(opened.err().map(|fault| (key, unresolved(fault))));
        }
        self.problems
            .extend(found.into_iter().map(|(key, (message, help))| config.problem(key, message, help)));
    }

    fn check_knowledge_folders(&mut self) {
        let bases = self.project.all_knowledge_bases();
        for key in self.config.knowledge.keys().filter(|key| !bases.contains(key.get_ref())) {
            let message = format!("there is no folder knowledge/{}", key.get_ref());
            self.problems.push(self.config.problem(key, message, suggest(key.get_ref(), &bases)));
        }
    }

    /// Warns of values that look like a misspelt reference to a secret, since a server that refuses them will
    /// not say why.
    fn check_malformed_references(&mut self) {
        let config = &self.config;
        let is_one =
            |text: &String| text.parse::<SecretText>().is_ok_and(|text| text.has_malformed_reference());
        let grants = config.grants.iter().filter(|(_, grant)| grant.has_malformed_reference());
        let providers = config.providers.iter().filter(|(_, provider)| {
            provider.api_key.iter().chain(provider.headers.values()).any(SecretText::has_malformed_reference)
        });
        let servers = config
            .mcp
            .iter()
            .filter(|(_, server)| server.env.values().chain(server.headers.values()).any(is_one));
        let keys = grants.map(|(key, _)| key.span());
        let keys = keys.chain(providers.map(|(key, _)| key.span())).chain(servers.map(|(key, _)| key.span()));
        self.problems.extend(keys.map(|key| {
            let message = "a value here looks like the name of a variable, but is sent as it stands";
            let help = "write {{env.NAME}} for an environment variable, or {{var.NAME}} for a stored one";
            config.problem(&toml::Spanned::new(key, ()), message.to_owned(), help.to_owned()).into_warning()
        }));
    }
}
