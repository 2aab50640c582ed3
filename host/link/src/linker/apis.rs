//! Resolves the refs `api:NAME` and `api:NAME:OPERATION_ID`.

use std::sync::{Arc, OnceLock};

use tenon_base::Problem;
use tenon_graph::{Binding, Schema, ToolSpec, suggest};
use tenon_openapi::{Description, Operation};

use super::{Linker, Unresolved, unresolved};
use crate::config::{ApiTable, Config, ConfigView, IdPattern};
use crate::{ApiOperation, HttpTool, LinkedTool, ToolBody};

/// An API as the settings and its file have it now.
struct ConfiguredApi<'a> {
    name: &'a str,
    table: &'a ApiTable,
    description: Arc<Description>,
}

impl Linker<'_> {
    /// The one tool of `NAME:OPERATION_ID`.
    pub(super) fn api_tool(&mut self, reference: &str) -> Result<LinkedTool, Unresolved> {
        let (api, Some(id)) = split(reference) else {
            let help = format!("write `api:{reference}:OPERATION_ID`; `tenon tool list` shows them");
            return Err((format!("this names the API `{reference}`, and none of its operations"), help));
        };
        self.linked_operation(api, id)?.into_checked_tool()
    }

    /// The tools that `NAME` or `NAME:OPERATION_ID` gives an agent.
    pub(super) fn bound_api_tools(
        &mut self,
        reference: &str,
        binding: &Binding,
    ) -> Result<Vec<Arc<LinkedTool>>, Unresolved> {
        let (api, id) = split(reference);
        let mut ids = match id {
            None if !binding.only.is_empty() => binding.only.clone(),
            _ => self.operation_ids(reference)?,
        };
        if id.is_none() && binding.only.is_empty() && self.pinned.is_none() {
            let config = self.config.clone();
            let described = self.api(&config, api)?;
            binding.exclude.iter().try_for_each(|id| described.check_has(id))?;
        }
        ids.retain(|id| binding.includes(id));
        ids.iter().map(|id| Ok(self.linked_operation(api, id)?.into_tool().into())).collect()
    }

    /// The tools that `NAME` or `NAME:OPERATION_ID` gives a guest.
    pub(super) fn granted_api_tools(&mut self, reference: &str) -> Result<Vec<LinkedTool>, Unresolved> {
        let (api, _) = split(reference);
        // A grant of a broken file links without its tools, and must gain them once the file is mended.
        self.watch_description(api);
        let ids = self.operation_ids(reference)?;
        ids.iter().map(|id| Ok(self.linked_operation(api, id)?.into_tool())).collect()
    }

    /// The ids that a ref stands for. A whole API stands for those that are offered and can be used.
    pub(crate) fn operation_ids(&self, reference: &str) -> Result<Vec<String>, Unresolved> {
        let (api, id) = split(reference);
        if let Some(id) = id {
            return Ok(vec![id.to_owned()]);
        }
        self.check_shared("api", api)?;
        Ok(match &self.pinned {
            Some(pin) => pin.apis.get(api).into_iter().flat_map(|it| it.keys()).cloned().collect(),
            None => self.api(&self.config, api)?.usable_ids().map(str::to_owned).collect(),
        })
    }

    /// Checks a ref in a list of tools that need approval.
    pub(super) fn find_approvable_api(&self, reference: &str) -> Result<(), Unresolved> {
        let (api, id) = split(reference);
        self.check_shared_members("api", api, id.as_slice())?;
        match (self.api(&self.config, api), id) {
            _ if self.pinned.is_some() => Ok(()),
            (Ok(api), Some(id)) => api.check_has(id),
            (Err(unknown), _) if !self.config.apis.contains_key(api) => Err(unknown),
            // A broken file gives no tools, and must not block the runs that use none of them.
            _ => Ok(()),
        }
    }

    /// The operations that the referrer may use. What is wrong with the others is reported.
    pub(crate) fn all_api_tools(&mut self) -> Vec<Arc<LinkedTool>> {
        let (config, mut tools) = (self.config.clone(), Vec::new());
        let is_operator = !self.project.caller().is_restricted();
        for key in config.apis.keys() {
            let name = key.get_ref();
            match self.api(&config, name) {
                Ok(api) => {
                    self.problems.extend(is_operator.then(|| api.warnings(&config)).into_iter().flatten());
                    let ids =
                        api.usable_ids().filter(|id| self.check_shared_members("api", name, &[id]).is_ok());
                    let operations = ids.filter_map(|id| Some((id, api.operation(id).ok()?)));
                    tools.extend(
                        operations.map(|(id, it)| ApiOperation::new(name, id, it.into()).into_tool().into()),
                    );
                }
                Err((message, help)) => {
                    self.problems.extend(is_operator.then(|| config.problem(key, message, help)))
                }
            }
        }
        tools
    }

    /// Finds an operation, and adds it to the pin.
    fn linked_operation(&mut self, api: &str, id: &str) -> Result<ApiOperation, Unresolved> {
        self.check_shared_members("api", api, &[id])?;
        let config = self.config.clone();
        let known = self.pinned.as_ref().unwrap_or(&self.pin).apis.get(api).and_then(|it| it.get(id));
        let operation = match (known, &self.pinned) {
            (Some(known), _) => known.clone(),
            (None, Some(_)) => {
                return Err((
                    format!("the run began without `api:{api}:{id}`"),
                    "resume with --latest".to_owned(),
                ));
            }
            (None, None) => {
                self.watch_description(api);
                self.api(&config, api)?.operation(id)?.into()
            }
        };
        self.pin.apis.entry(api.to_owned()).or_default().insert(id.to_owned(), operation.clone());
        // The settings go by id, so a bundle must not give an allowed id to another request.
        let own = self.bundle().and_then(|_| {
            let described = self.api(&config, api).ok()?;
            let mut own =
                described.description.get(id)?.operation().ok().filter(|own| operation.is_within(own))?;
            own.remove_parameters(|place, name| described.table.supplies(place, name));
            Some(ApiOperation::new(api, id, own.into()).into())
        });
        Ok(ApiOperation { own, ..ApiOperation::new(api, id, operation) })
    }

    fn watch_description(&mut self, api: &str) {
        let path = self.config.apis.get(api).map(|table| self.project.root.join(&table.spec));
        let new = path.filter(|path| !self.pin.watched.contains(path));
        self.pin.watched.extend(new);
    }

    fn api<'c>(&self, config: &'c Config, name: &'c str) -> Result<ConfiguredApi<'c>, Unresolved> {
        let is_tenant = self.project.caller().is_restricted();
        let Some(table) = config.apis.get(name) else {
            let known = config.apis.keys().map(|key| key.get_ref()).filter(|_| !is_tenant);
            let help = format!("{}; [apis.NAME] in tenon.toml adds one", suggest(name, known));
            return Err((format!("there is no API `{name}`"), help));
        };
        let described = self.project.description(&table.spec).map_err(|fault| {
            let (cause, help) = unresolved(fault);
            (format!("cannot read {}: {cause}", table.spec.display()), help)
        });
        let api = described.and_then(|description| {
            let api = ConfiguredApi { name, table, description };
            api.check_exclusions().map(|()| api)
        });
        let hidden =
            || (ConfigView::hidden_problem().message, "ask the operator to run `tenon check`".to_owned());
        api.map_err(|cause| if is_tenant { hidden() } else { cause })
    }
}

impl ConfiguredApi<'_> {
    fn usable_ids(&self) -> impl Iterator<Item = &str> {
        let usable = self.description.iter().filter(|(_, listed)| listed.obstacle().is_none());
        usable.map(|(id, _)| id).filter(|id| self.table.offers(id))
    }

    fn check_has(&self, id: &str) -> Result<(), Unresolved> {
        let unknown =
            || (format!("`api:{}` has no operation `{id}`", self.name), suggest(id, self.usable_ids()));
        self.description.get(id).map(drop).ok_or_else(unknown)
    }

    fn operation(&self, id: &str) -> Result<Operation, Unresolved> {
        let name = self.name;
        self.check_has(id)?;
        let Some(listed) = self.description.get(id).filter(|_| self.table.offers(id)) else {
            return Err((
                format!("[apis.{name}] leaves out `{id}`"),
                "change its `only` or `exclude`".to_owned(),
            ));
        };
        let mut operation = listed.operation().map_err(|cause| {
            (
                format!("`api:{name}:{id}` cannot be used: {cause}"),
                "correct the file, or list it in `exclude`".to_owned(),
            )
        })?;
        operation.remove_parameters(|place, name| self.table.supplies(place, name));
        if self.table.is_paged(id) {
            operation.enable_paging();
        }
        Ok(operation)
    }

    /// A misspelt exclusion would leave its operation open, so it closes the whole API.
    fn check_exclusions(&self) -> Result<(), Unresolved> {
        self.table.exclude.iter().try_for_each(|pattern| self.check_matches(pattern.get_ref()))
    }

    fn check_matches(&self, pattern: &IdPattern) -> Result<(), Unresolved> {
        let ids = || self.description.iter().map(|(id, _)| id);
        if self.description.get(&pattern.0).is_some() || ids().any(|id| pattern.matches(id)) {
            return Ok(());
        }
        Err((
            format!("[apis.{}] lists `{}`, which is no operation", self.name, pattern.0),
            suggest(&pattern.0, ids()),
        ))
    }

    fn warnings(&self, config: &Config) -> Vec<Problem> {
        let patterns =
            self.table.only.iter().flatten().chain(&self.table.skip_approval).chain(&self.table.paged);
        let strays = patterns.filter_map(|pattern| {
            let (message, help) = self.check_matches(pattern.get_ref()).err()?;
            Some(config.problem(pattern, message, help))
        });
        let unusable =
            self.description.iter().filter(|(id, it)| it.obstacle().is_some() && self.table.offers(id));
        let unusable = unusable.filter_map(|(id, _)| self.operation(id).err());
        let file = self.table.spec.to_string_lossy();
        let problems = strays.chain(unusable.map(|(message, help)| Problem::in_file(&file, message, help)));
        problems.map(Problem::into_warning).collect()
    }
}

impl ApiOperation {
    fn new(api: &str, id: &str, operation: Arc<Operation>) -> Self {
        Self { api: api.to_owned(), id: id.to_owned(), operation, own: None, schema: OnceLock::new() }
    }

    /// A tool whose schema is compiled now, so that definitions can be checked against it.
    fn into_checked_tool(self) -> Result<LinkedTool, Unresolved> {
        let schema = self.schema().map_err(unresolved)?.clone();
        Ok(self.with_schema(schema))
    }

    fn into_tool(self) -> LinkedTool {
        let schema = Schema::unchecked(self.operation.input_schema.clone());
        self.with_schema(schema)
    }

    fn with_schema(self, schema: Schema) -> LinkedTool {
        let (spec, grantee) =
            (ToolSpec::new(&self.id, &self.operation.description, schema), ApiTable::grantee(&self.api));
        LinkedTool::new(
            format!("{grantee}:{}", self.id),
            spec,
            ToolBody::Webhook(HttpTool::Operation(self), grantee),
        )
    }
}

fn split(reference: &str) -> (&str, Option<&str>) {
    reference.split_once(':').map_or((reference, None), |(api, id)| (api, Some(id)))
}
