//! A loaded component, and the life of one call into it.

use std::sync::Arc;

use tenon_access::{Halt, Host};
use tenon_graph::{Fault, FaultKind, Manifest};
use wasmtime::component::{
    Component, ComponentExportIndex, ComponentNamedList, InstancePre, Lift, Linker, Lower,
};
use wasmtime::{Store, UpdateDeadline};

use crate::bindings::{PluginPre, types};
use crate::call::Call;
use crate::engine::unloadable;
use crate::ungranted::Ungranted;
use crate::{Image, Limits, MAX_CALL_DEPTH, Sandbox, manifest};

const GUEST_INTERFACE: &str = "tenon:plugin/guest@0.1.0";

/// A component, ready to be instantiated. Cloning is cheap.
#[derive(Clone)]
pub struct Guest {
    image: Option<Image>,
    sandbox: &'static Sandbox,
    instance: InstancePre<Call>,
    describe: ComponentExportIndex,
    call_tool: ComponentExportIndex,
    run_node: ComponentExportIndex,
}

/// What to run.
#[derive(Clone, Copy, Debug)]
pub enum Entry<'a> {
    /// The tool of this name. It returns JSON text.
    Tool(&'a str),
    /// The node type of this name. It returns a handle.
    Node(&'a str),
}

impl Guest {
    pub(crate) fn link(
        sandbox: &'static Sandbox,
        linker: &Linker<Call>,
        component: &Component,
    ) -> Result<Self, Fault> {
        let instance = linker.instantiate_pre(component).map_err(unloadable)?;
        PluginPre::new(instance.clone()).map_err(unloadable)?;
        let export = |name| find_export(component, GUEST_INTERFACE, name);
        let (describe, call_tool, run_node) =
            (export("describe")?, export("call-tool")?, export("run-node")?);
        Ok(Self { image: None, sandbox, instance, describe, call_tool, run_node })
    }

    pub(crate) fn with_image(self, image: &Image) -> Self {
        Self { image: Some(image.clone()), ..self }
    }

    /// Runs a tool or a node in a fresh instance. `depth` counts the guests that wait for this one.
    pub async fn call(
        &self,
        entry: Entry<'_>,
        input: &str,
        host: Arc<dyn Host>,
        limits: Limits,
        depth: usize,
    ) -> Result<String, Halt> {
        let (export, name) = match entry {
            Entry::Tool(name) => (&self.call_tool, name),
            Entry::Node(name) => (&self.run_node, name),
        };
        let finish = |call: &mut Call, result: Result<String, types::Error>| {
            call.usage.output.add(result.as_ref().map_or_else(|error| error.message.len(), String::len))?;
            result.map_err(|error| call.claimed(error))
        };
        self.run(export, (name, input), Call::new(host, limits), depth, finish).await
    }

    /// Asks the guest what it offers, with nothing granted.
    pub async fn describe(&self) -> Result<Manifest, Fault> {
        manifest::read(self.run_ungranted(&self.describe, ()).await?)
    }

    /// Calls a `func(string, string) -> result<list<u8>, string>` that a compiler has added to the
    /// guest, with nothing granted.
    pub async fn build_step(
        &self,
        interface: &str,
        name: &str,
        arguments: (&str, &str),
    ) -> Result<Result<Vec<u8>, String>, Fault> {
        self.run_ungranted(&find_export(self.instance.component(), interface, name)?, arguments).await
    }

    async fn run_ungranted<P, R>(&self, export: &ComponentExportIndex, parameters: P) -> Result<R, Fault>
    where
        P: ComponentNamedList + Lower + Send + Sync,
        R: Lift + Send + Sync + 'static,
    {
        let call = Call::new(Arc::new(Ungranted), Limits::default());
        // Such a call waits for no other, so it takes the slots that are least in demand.
        self.run(export, parameters, call, MAX_CALL_DEPTH, |_, result| Ok(result)).await.map_err(|halt| {
            match halt {
                Halt::Failed(fault) => fault,
                Halt::Suspended => unreachable!("only a host suspends, and this one never does"),
            }
        })
    }

    async fn run<P, R, T>(
        &self,
        export: &ComponentExportIndex,
        parameters: P,
        call: Call,
        depth: usize,
        finish: impl FnOnce(&mut Call, R) -> Result<T, Fault>,
    ) -> Result<T, Halt>
    where
        P: ComponentNamedList + Lower + Send + Sync,
        R: Lift + Send + Sync + 'static,
    {
        let Some(slots) = self.sandbox.slots.get(depth) else {
            let message = format!("tools call each other more than {MAX_CALL_DEPTH} deep; look for a cycle");
            return Err(Fault::new(FaultKind::DepthLimit, message).into());
        };
        let _slot = slots.acquire().await.expect("the semaphore is never closed");
        self.image.as_ref().inspect(|image| image.note_call());
        let _ticking = self.sandbox.ticker.hold();
        let limits = call.usage.limits;
        let mut store = Store::new(&self.sandbox.engine, call);
        store.limiter(|call| &mut call.usage);
        store.set_hostcall_fuel(limits.sent_bytes() + 4096);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });

        let whole_call = async {
            let returned = async {
                let instance = self.instance.instantiate_async(&mut store).await?;
                instance
                    .get_typed_func::<P, (R,)>(&mut store, export)?
                    .call_async(&mut store, parameters)
                    .await
            }
            .await;
            let call = store.data_mut();
            call.flush_printed();
            // Even after a failure: a request that is dropped half way has an unknown outcome.
            let settled = call.tasks.settle(&mut call.usage).await;
            let (returned,) = returned.map_err(|error| call.explain(error))?;
            let result = finish(call, returned)?;
            settled.map(|()| result)
        };
        tokio::time::timeout(limits.timeout, whole_call)
            .await
            .unwrap_or_else(|_| Err(limits.timed_out().into()))
    }
}

fn find_export(component: &Component, interface: &str, name: &str) -> Result<ComponentExportIndex, Fault> {
    let interface_index = component.get_export_index(None, interface);
    interface_index
        .and_then(|index| component.get_export_index(Some(&index), name))
        .ok_or_else(|| unloadable(format!("the component does not export `{name}` of {interface}")))
}
