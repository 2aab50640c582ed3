//! The routes. `openapi.yaml` describes each, and a test checks that the two agree.

macro_rules! routes {
    ($($method:ident $path:literal $handler:path,)*) => {
        vec![$((stringify!($method), $path, axum::routing::$method($handler))),*]
    };
}

mod about;
mod admin;
mod advance;
mod definitions;
mod events;
pub mod files;
mod history;
mod hooks;
mod knowledge;
mod modules;
mod refactor;
mod registry;
mod submissions;
mod tenants;
mod testing;

use axum::http::{Method, StatusCode};
use axum::routing::MethodRouter;
use axum::{Router, middleware};

use crate::error::ApiError;
use crate::streams::{ag_ui, ai_sdk};
use crate::{AppState, guard, mcp};

/// A method's name, a path, and its handler.
type Route = (&'static str, &'static str, MethodRouter<AppState>);

fn table() -> Vec<Route> {
    [core_table(), admin::table(), knowledge::table(), modules::table(), refactor::table(), testing::table()]
        .concat()
}

fn core_table() -> Vec<Route> {
    routes! {
        get "/api/health" about::health,
        get "/api/openapi.json" about::openapi,
        get "/metrics" about::metrics,
        get "/api/session" about::session,
        get "/api/changes" about::changes,

        post "/api/runs" advance::start,
        post "/api/chat" advance::chat,
        post "/api/runs/{id}/resume" advance::resume,
        post "/api/runs/{id}/cancel" advance::cancel,
        post "/api/runs/{id}/fork" advance::fork,
        post "/api/events" events::send,
        post "/api/attachments" files::upload,

        get "/api/runs" history::runs,
        get "/api/runs/{id}" history::run,
        get "/api/runs/{id}/trace" history::trace,
        get "/api/runs/{id}/events" history::events,
        post "/api/runs/{id}/replay" history::replay,
        post "/api/upgrades" history::upgrade,
        get "/api/inbox" history::inbox,
        get "/api/usage" history::usage,
        get "/api/threads" history::threads,
        get "/api/threads/{id}" history::thread,
        delete "/api/threads/{id}" history::delete_thread,
        get "/api/attachments/{id}" files::download,

        get "/api/workflows" registry::workflows,
        get "/api/agents" registry::agents,
        get "/api/tools" registry::tools,
        get "/api/nodes" registry::nodes,
        post "/api/tools/{name}/call" registry::call_tool,
        post "/api/nodes/{name}/call" registry::call_node,
        get "/api/plugins" registry::plugins,
        get "/api/services" registry::services,
        get "/api/templates" registry::templates,
        post "/api/templates/{id}" registry::add_template,
        get "/api/knowledge" registry::knowledge_bases,
        post "/api/knowledge/{name}/search" registry::search,
        get "/api/variables" registry::variables,
        put "/api/variables/{name}" registry::set_variable,
        delete "/api/variables/{name}" registry::remove_variable,

        get "/api/quotas" tenants::quotas,
        get "/api/tenants/{name}/export" tenants::export,
        delete "/api/tenants/{name}" tenants::erase,

        get "/api/submissions" submissions::list,
        put "/api/components/{name}" submissions::save_component,
        delete "/api/components/{name}" submissions::delete_component,
        get "/api/connections" submissions::connections,
        put "/api/connections/{name}" submissions::set_connection,
        delete "/api/connections/{name}" submissions::remove_connection,
        get "/api/grants" submissions::grants,
        put "/api/grants/{name}" submissions::set_grant,
        delete "/api/grants/{name}" submissions::remove_grant,

        get "/api/definitions" definitions::list,
        get "/api/check" definitions::check_all,
        get "/api/{kind}/{name}" definitions::read,
        put "/api/{kind}/{name}" definitions::save,
        delete "/api/{kind}/{name}" definitions::delete,
        post "/api/{kind}/{name}/check" definitions::check,
        get "/api/{kind}/{name}/source" definitions::read_source,
        put "/api/{kind}/{name}/source" definitions::save_source,

        post "/hooks/{name}" hooks::deliver,
        post "/mcp" mcp::http::post,
        post "/api/{kind}/{name}/ag-ui" ag_ui::run,
        post "/api/{kind}/{name}/ai-sdk" ai_sdk::send,
        get "/api/{kind}/{name}/ai-sdk/{id}/stream" ai_sdk::rejoin,
    }
}

pub fn router(app: AppState) -> Router {
    let router =
        table().into_iter().fold(Router::new(), |router, (_, path, route)| router.route(path, route));
    let wrong_method = async |method: Method| {
        let message = format!("this path does not take {method}; see `Allow`");
        ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "invalid_input", message)
    };
    router
        .merge(app.studio.as_ref().map(crate::studio::routes).unwrap_or_default())
        .fallback(async || no_such_path())
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(app.clone(), guard::middleware))
        .with_state(app)
}

fn no_such_path() -> ApiError {
    ApiError::not_found("there is no such path; /api/openapi.json lists those there are")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::Value;

    use super::about::OPENAPI;

    #[test]
    fn the_document_and_the_router_have_the_same_operations() {
        let routed: BTreeSet<_> =
            super::table().into_iter().map(|(method, path, _)| (path, method)).collect();
        let described = OPENAPI["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
            let methods = item.as_object().unwrap().keys().filter(|key| *key != "parameters");
            methods.map(|method| (path.as_str(), method.as_str()))
        });
        assert_eq!(routed, described.collect());
        assert_eq!(OPENAPI["info"]["version"], env!("CARGO_PKG_VERSION"));
    }

    /// In YAML's flow style, an unquoted comma turns the rest of a description into a key.
    #[test]
    fn every_reference_resolves_and_no_text_has_become_a_key() {
        fn visit(value: &Value) {
            if let Some(target) = value["$ref"].as_str() {
                assert!(OPENAPI.pointer(&target[1..]).is_some(), "{target}");
            }
            for (key, member) in value.as_object().into_iter().flatten() {
                assert!(!member.is_null() && !key.contains(' '), "{key}");
                visit(member);
            }
            value.as_array().into_iter().flatten().for_each(visit);
        }
        visit(&OPENAPI);
    }
}
