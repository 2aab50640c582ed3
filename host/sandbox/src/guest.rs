//! A loaded component, and the life of one call into it.

use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tenon_access::{Halt, Host};
use tenon_base::{Fault, fault, message};
use tenon_graph::Manifest;
use wasmtime::component::{
    Component, ComponentExportIndex, ComponentNamedList, Instance, InstancePre, Lift, Linker, Lower,
};
use wasmtime::{Store, UpdateDeadline};

use crate::bindings::{PluginPre, types};
use crate::deny_all::DenyAllHost;
use crate::engine::unloadable;
use crate::foreign::{CallFunction, ForeignTools, RunCommand, ToolExports, WitDocs};
use crate::instance_state::InstanceState;
use crate::load::unknown_import;
use crate::{GuestKind, GuestLimits, Image, MAX_CALL_DEPTH, Sandbox, SkippedExport, capability, manifest};

const GUEST_INTERFACE: &str = "tenon:plugin/guest@0.1.0";

/// A component, ready to be instantiated. Cloning is cheap.
#[derive(Clone)]
pub struct Guest {
    images: Arc<[Image]>,
    sandbox: &'static Sandbox,
    instance: InstancePre<InstanceState>,
    exports: GuestApi,
}

#[derive(Clone)]
enum GuestApi {
    Plugin { describe: ComponentExportIndex, call_tool: ComponentExportIndex, run_node: ComponentExportIndex },
    Foreign(Arc<ForeignTools>),
}

/// How a compiler's step within a guest ended.
pub struct BuildStep {
    /// What the step returned, or why it failed.
    pub output: Result<Vec<u8>, String>,
    /// Whether the guest asked for the time, randomness or an effect. Its memory is then no good as a snapshot.
    pub has_used_host: bool,
}

/// One way of calling a fresh instance.
pub(crate) trait Invocation {
    type Output;

    fn invoke(
        self,
        store: &mut Store<InstanceState>,
        instance: Instance,
    ) -> impl Future<Output = wasmtime::Result<Self::Output>> + Send;
}

/// A call of an export whose types the host knows.
struct TypedCall<'a, P, R>(&'a ComponentExportIndex, P, PhantomData<R>);

impl<P, R> Invocation for TypedCall<'_, P, R>
where
    P: ComponentNamedList + Lower + Send + Sync,
    R: Lift + Send + Sync + 'static,
{
    type Output = R;

    async fn invoke(self, store: &mut Store<InstanceState>, instance: Instance) -> wasmtime::Result<R> {
        let function = instance.get_typed_func::<P, (R,)>(&mut *store, self.0)?;
        Ok(function.call_async(store, self.1).await?.0)
    }
}

/// The tool or node type that a call runs.
#[derive(Clone, Copy, Debug)]
pub enum EntryPoint<'a> {
    /// The tool with this name, which returns JSON text.
    Tool(&'a str),
    /// The node type with this name, which returns a handle.
    Node(&'a str),
}

impl Guest {
    pub(crate) fn link(
        sandbox: &'static Sandbox,
        linker: &Linker<InstanceState>,
        component: &Component,
        docs: &WitDocs,
    ) -> Result<Self, Fault> {
        let instance = linker.instantiate_pre(component).map_err(unknown_import)?;
        let exports = if component.get_export_index(None, GUEST_INTERFACE).is_some() {
            PluginPre::new(instance.clone()).map_err(unloadable)?;
            let export = |name| find_export(component, GUEST_INTERFACE, name);
            GuestApi::Plugin {
                describe: export("describe")?,
                call_tool: export("call-tool")?,
                run_node: export("run-node")?,
            }
        } else {
            GuestApi::Foreign(ForeignTools::of(component, docs)?.into())
        };
        Ok(Self { images: Arc::default(), sandbox, instance, exports })
    }

    pub(crate) fn with_images(self, images: Arc<[Image]>) -> Self {
        Self { images, ..self }
    }

    /// How the guest offers its tools.
    pub fn kind(&self) -> GuestKind {
        match &self.exports {
            GuestApi::Plugin { .. } => GuestKind::Plugin,
            GuestApi::Foreign(foreign) if matches!(foreign.tools, ToolExports::Command(_)) => {
                GuestKind::Command
            }
            GuestApi::Foreign(_) => GuestKind::Component,
        }
    }

    /// The names of the capabilities that the guest's imports let it ask for.
    pub fn capabilities(&self) -> BTreeSet<&'static str> {
        capability::capabilities(self.instance.component())
    }

    /// Whether the guest imports `host.branch`.
    pub fn imports_branch(&self) -> bool {
        capability::imported_functions(self.instance.component()).contains("tenon:plugin/host#branch")
    }

    /// The exported functions that cannot be tools.
    pub fn skipped_exports(&self) -> &[SkippedExport] {
        if let GuestApi::Foreign(foreign) = &self.exports { &foreign.skipped_exports } else { &[] }
    }

    /// Runs a tool or a node in a fresh instance. `depth` counts the guests that wait for this one.
    pub async fn call(
        &self,
        entry: EntryPoint<'_>,
        input: &str,
        host: Arc<dyn Host>,
        limits: GuestLimits,
        depth: usize,
    ) -> Result<String, Halt> {
        let call = InstanceState::new(host, limits);
        let (export, name) = match (&self.exports, entry) {
            (GuestApi::Plugin { call_tool, .. }, EntryPoint::Tool(name)) => (call_tool, name),
            (GuestApi::Plugin { run_node, .. }, EntryPoint::Node(name)) => (run_node, name),
            // This future is boxed, so that it does not enlarge the future of every plugin call.
            (GuestApi::Foreign(foreign), EntryPoint::Tool(name)) => {
                return Box::pin(self.call_foreign(foreign, name, input, call, depth)).await;
            }
            (GuestApi::Foreign(_), EntryPoint::Node(name)) => {
                return Err(ForeignTools::no_such_tool(name).into());
            }
        };
        let finish = |call: &mut InstanceState, result: Result<String, types::Error>| {
            call.usage.output.add(result.as_ref().map_or_else(|error| error.message.len(), String::len))?;
            result.map_err(|error| call.fault_from_guest(error))
        };
        self.run(TypedCall(export, (name, input), PhantomData), call, depth, finish).await
    }

    async fn call_foreign(
        &self,
        foreign: &ForeignTools,
        name: &str,
        input: &str,
        mut call: InstanceState,
        depth: usize,
    ) -> Result<String, Halt> {
        call.quotes_stderr = true;
        match &foreign.tools {
            ToolExports::Functions(functions) => {
                let function = functions.get(name).ok_or_else(|| ForeignTools::no_such_tool(name))?;
                self.run(CallFunction { function, input }, call, depth, |_, result| result).await
            }
            ToolExports::Command(export) => {
                call.command_input = Some(format!("{input}\n").into());
                self.run(RunCommand(export), call, depth, |_, result| result).await
            }
        }
    }

    /// Returns the guest's manifest. A plugin runs to produce it, with nothing granted.
    pub async fn describe(&self) -> Result<Manifest, Fault> {
        match &self.exports {
            GuestApi::Plugin { describe, .. } => {
                let mut call = InstanceState::new(Arc::<DenyAllHost>::default(), GuestLimits::default());
                // Loading keeps no log.
                call.quotes_stderr = true;
                manifest::read(self.run_denied(describe, (), call).await?)
            }
            GuestApi::Foreign(foreign) => Ok(foreign.manifest.clone()),
        }
    }

    /// Calls a function that a compiler has added to the guest, and that gives a
    /// `result<list<u8>, string>`, with nothing granted.
    pub async fn build_step<P>(&self, interface: &str, name: &str, arguments: P) -> BuildStep
    where
        P: ComponentNamedList + Lower + Send + Sync,
    {
        let (host, default) = (Arc::<DenyAllHost>::default(), GuestLimits::default());
        // The result may be the guest's whole memory.
        let limits = GuestLimits { output_bytes: default.memory_bytes, ..default };
        let output = match find_export(self.instance.component(), interface, name) {
            Ok(export) => self.run_denied(&export, arguments, InstanceState::new(host.clone(), limits)).await,
            Err(fault) => Err(fault),
        };
        let output = output.unwrap_or_else(|fault| Err(fault.to_string()));
        BuildStep { output, has_used_host: host.is_used.load(Ordering::Relaxed) }
    }

    async fn run_denied<P, R>(
        &self,
        export: &ComponentExportIndex,
        parameters: P,
        call: InstanceState,
    ) -> Result<R, Fault>
    where
        P: ComponentNamedList + Lower + Send + Sync,
        R: Lift + Send + Sync + 'static,
    {
        let limits = call.usage.limits;
        // This call has no nested calls, so it can use the deepest slots, which are least in demand.
        self.run(TypedCall(export, parameters, PhantomData), call, MAX_CALL_DEPTH, |_, result| Ok(result))
            .await
            .map_err(|halt| match halt {
                Halt::Failed(fault) => limits.explain_at_load(fault),
                Halt::Suspended => unreachable!("only a host suspends, and this one never does"),
            })
    }

    async fn run<I: Invocation, T>(
        &self,
        invocation: I,
        call: InstanceState,
        depth: usize,
        finish: impl FnOnce(&mut InstanceState, I::Output) -> Result<T, Fault>,
    ) -> Result<T, Halt> {
        if depth > MAX_CALL_DEPTH {
            let message = message!(
                "calls of tools and of `host.branch` nest more than {MAX_CALL_DEPTH} deep"; "look for a cycle"
            );
            return Err(fault!(DepthLimit, message).into());
        }
        let _slot = call.usage.limits.share.slot(depth).await;
        self.images.iter().for_each(Image::note_call);
        let _ticking = self.sandbox.ticker.hold();
        let limits = call.usage.limits;
        let mut store = Store::new(&self.sandbox.engine, call);
        store.limiter(|call| &mut call.usage);
        store.set_hostcall_fuel(limits.sent_bytes() + 4096);
        store.set_epoch_deadline(1);
        let mut on_tick = self.sandbox.ticker.yield_callback(limits.share.tenant);
        store.epoch_deadline_callback(move |store| {
            if store.data().tasks.running.has_just_woken() {
                return Ok(UpdateDeadline::Continue(1));
            }
            Ok(match (on_tick(), store.data().host.hold_clock()) {
                (UpdateDeadline::YieldCustom(ticks, wait), Some(busy)) => {
                    UpdateDeadline::YieldCustom(ticks, Box::pin(async move { (wait.await, busy).0 }))
                }
                (update, _) => update,
            })
        });

        let (host, branch_clock) = (store.data().host.clone(), store.data().tasks.branch_clock.clone());
        let whole_call = async {
            let returned = async {
                let instance = self.instance.instantiate_async(&mut store).await?;
                let returned = invocation.invoke(&mut store, instance).await?;
                store.data_mut().save_files().await.map(|()| returned)
            }
            .await;
            let call = store.data_mut();
            call.flush_printed();
            let result = returned.map_err(|error| call.explain(error)).and_then(|it| Ok(finish(call, it)?));
            if matches!(result, Err(Halt::Failed(_))) {
                call.host.note_failure();
            }
            // Requests finish even after a failure, because a dropped request has an unknown outcome.
            let settled = call.tasks.settle(result.is_ok(), &mut call.usage).await;
            match result {
                _ if call.tasks.has_left_branches_running => Err(Halt::Suspended),
                Ok(result) => settled.map(|()| result),
                Err(Halt::Failed(fault)) => Err(call.with_cause(fault).into()),
                Err(Halt::Suspended) => Err(Halt::Suspended),
            }
        };
        // Each deadline is extended by the time for which the guest has meanwhile waited for its branches.
        let (mut whole_call, mut left) = (std::pin::pin!(whole_call), limits.timeout);
        loop {
            if let Some(ended) = crate::with_deadline(left, host.deadline(left), whole_call.as_mut()).await {
                return ended;
            }
            left = branch_clock.take();
            if left.is_zero() {
                return Err(limits.timed_out().into());
            }
        }
    }
}

fn find_export(component: &Component, interface: &str, name: &str) -> Result<ComponentExportIndex, Fault> {
    let interface_index = component.get_export_index(None, interface);
    interface_index
        .and_then(|index| component.get_export_index(Some(&index), name))
        .ok_or_else(|| unloadable(format!("the component does not export `{name}` of {interface}")))
}
