//! The host's side of `wit/plugin.wit`.

wasmtime::component::bindgen!({
    world: "plugin",
    imports: {
        "tenon:plugin/crypto": async | trappable,
        "tenon:plugin/files": async | trappable,
        "tenon:plugin/kv": async | trappable,
        "tenon:plugin/tasks.next": async | trappable,
        "tenon:plugin/tasks.wait": async | trappable,
        "tenon:plugin/http.finish": async | trappable,
        "tenon:plugin/host.finish": async | trappable,
        "tenon:plugin/host.sign": async | trappable,
        default: trappable,
    },
    exports: { default: async },
});

pub(crate) use self::exports::tenon::plugin::guest;
pub(crate) use self::tenon::plugin::*;
