//! File access, as effects.

use std::path::PathBuf;
use std::sync::Arc;

use tenon_access::{EffectFuture, FileRequest, GuestFileSystem, Reply};
use tenon_journal::{EffectClass, EffectKind};
use tenon_link::config::Config;
use tenon_link::{Catalog, Kind};
use tenon_sandbox::cache_root;

use super::GuestHost;
use crate::Environment;

impl GuestHost {
    pub(super) fn file(self: Arc<Self>, request: FileRequest) -> EffectFuture {
        let class = super::class_of(request.action.is_safe(), request.action.is_idempotent());
        let (begun, run) =
            (self.call.begin(EffectKind::File, class, &request), self.call.visit().run.clone());
        Box::pin(async move {
            let environment = run.environment.clone();
            let perform = |config: Arc<Config>| async move {
                let performing = tenon_base::blocking(move || {
                    let who = &self.component.name;
                    let folders = self.file_system.get_or_init(|| {
                        let real =
                            GuestFileSystem::new(environment.root(), hidden_paths(&environment, &config));
                        let mocks = environment.mocks.clone().filter(|mocks| !mocks.is_real(who));
                        real.with_stand_ins(move |path| mocks.as_ref()?.folder(path))
                    });
                    folders.perform(who, config.grant(who), &request, self.limits.sent_bytes())
                });
                performing.await.map(Reply::Value)
            };
            if class == EffectClass::Read {
                let read = async { perform(run.current_config()?).await };
                return begun?.local(async { Ok(read.await) }).await;
            }
            let change = |config| async move { Ok(perform(config).await?) };
            let allowed = || run.check_is_no_trial("change files").and_then(|()| run.current_config());
            begun?.external(allowed, change).await
        })
    }
}

/// Lists the paths that no guest may see: definitions, their source files, and compiled code.
fn hidden_paths(environment: &Environment, config: &Config) -> Vec<PathBuf> {
    let (mut catalog, mut hidden) = (Catalog::of_folder(environment.root()), Vec::from_iter(cache_root()));
    for kind in Kind::ALL {
        hidden.push(kind.folder().into());
        for file in catalog.files(kind).iter() {
            hidden.push(file.into());
            let document = matches!(kind, Kind::Tool | Kind::Node).then(|| catalog.document(file).ok());
            if let Some(source) = document.flatten().as_ref().and_then(|it| it.value()["source"].as_str()) {
                hidden.push(PathBuf::from(file).with_file_name(source));
            }
        }
    }
    let bundles = config.bundles.values().filter_map(|bundle| bundle.path.as_deref());
    let signed = config.plugin_files().chain(bundles);
    hidden.extend(signed.flat_map(|file| [file.into(), file.with_added_extension("sig")]));
    hidden
}
