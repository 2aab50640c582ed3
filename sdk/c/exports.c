// The exports of `tenon:plugin`, from the tables in `tenon_this_plugin`.

#include <stdio.h>
#include <string.h>

#include "abi.h"

#define EXPORT(name) __attribute__((export_name("tenon:plugin/guest@0.1.0#" name)))
#define ANY_OBJECT TENON_JSON({"type": "object"})

typedef struct {
    abi_string name, description, input_schema;
    bool idempotent;
    abi_string extra;
} abi_tool;

typedef struct {
    abi_string name, description, label, icon, category;
    abi_list handles;
    abi_string config_schema;
    bool toolable;
    abi_option tool_exposure;
    bool idempotent;
    abi_string extra;
} abi_node;

typedef struct {
    abi_string name, version, description;
    abi_list tools, nodes;
    abi_string needs, extra;
} abi_manifest;

// Every allocation is followed by a zero byte, which makes the host's strings C strings.
__attribute__((export_name("cabi_realloc"))) void *tenon_realloc_(void *old, size_t old_size, size_t alignment,
                                                                  size_t size) {
    (void)alignment;
    void *memory = tenon_allocate_(size);
    return old_size ? memcpy(memory, old, old_size < size ? old_size : size) : memory;
}

static abi_string lower_or(const char *text, const char *fallback) { return tenon_lower_(text ? text : fallback); }

static abi_string describe_extra(bool require_approval, tenon_json output_schema) {
    return tenon_lower_(tenon_format("{\"require_approval\":%s,\"output_schema\":%s}",
                                     require_approval ? "true" : "false", output_schema ? output_schema : "null"));
}

static abi_list describe_tools(const tenon_tool *tools) {
    size_t count = 0;
    while (tools && tools[count].name) count++;
    abi_tool *described = tenon_allocate_(count * sizeof *described);
    for (size_t i = 0; i < count; i++) {
        described[i] = (abi_tool){
            .name = tenon_lower_(tools[i].name),
            .description = tenon_lower_(tools[i].description),
            .input_schema = lower_or(tools[i].input_schema, ANY_OBJECT),
            .idempotent = tools[i].idempotent,
            .extra = describe_extra(tools[i].require_approval, tools[i].output_schema),
        };
    }
    return (abi_list){described, count};
}

static abi_list describe_handles(const char *const *handles) {
    size_t count = 0;
    while (handles && handles[count]) count++;
    abi_string *described = tenon_allocate_(count * sizeof *described);
    for (size_t i = 0; i < count; i++) described[i] = tenon_lower_(handles[i]);
    return (abi_list){described, count};
}

static abi_list describe_nodes(const tenon_node *nodes) {
    size_t count = 0;
    while (nodes && nodes[count].name) count++;
    abi_node *described = tenon_allocate_(count * sizeof *described);
    for (size_t i = 0; i < count; i++) {
        described[i] = (abi_node){
            .name = tenon_lower_(nodes[i].name),
            .description = tenon_lower_(nodes[i].description),
            .label = lower_or(nodes[i].label, nodes[i].name),
            .icon = lower_or(nodes[i].icon, "puzzle"),
            .category = lower_or(nodes[i].category, "custom"),
            .handles = describe_handles(nodes[i].handles),
            .config_schema = lower_or(nodes[i].config_schema, ANY_OBJECT),
            .toolable = nodes[i].toolable,
            .tool_exposure = {nodes[i].tool_exposure != NULL, tenon_lower_(nodes[i].tool_exposure)},
            .idempotent = nodes[i].idempotent,
            .extra = describe_extra(nodes[i].require_approval, NULL),
        };
    }
    return (abi_list){described, count};
}

EXPORT("describe") abi_manifest *tenon_describe_(void) {
    static abi_manifest manifest;
    manifest = (abi_manifest){
        .name = tenon_lower_(tenon_this_plugin.name),
        .version = lower_or(tenon_this_plugin.version, "0.0.0"),
        .description = tenon_lower_(tenon_this_plugin.description),
        .tools = describe_tools(tenon_this_plugin.tools),
        .nodes = describe_nodes(tenon_this_plugin.nodes),
        .needs = lower_or(tenon_this_plugin.needs, "{}"),
        .extra = tenon_lower_("{}"),
    };
    return &manifest;
}

static abi_result *outcome(const char *returned) {
    static abi_result result;
    fflush(stdout);
    result.is_error = !returned;
    if (returned) {
        result.string = tenon_lower_(returned);
    } else {
        result.error.kind = tenon_lower_(tenon_error.kind);
        result.error.message = tenon_lower_(tenon_error.message);
    }
    return &result;
}

EXPORT("call-tool") abi_result *tenon_run_tool_(char *name, size_t name_length, char *input, size_t input_length) {
    (void)name_length, (void)input_length;
    for (const tenon_tool *tool = tenon_this_plugin.tools; tool && tool->name; tool++) {
        if (!strcmp(tool->name, name)) return outcome(tool->run(input));
    }
    return outcome(tenon_invalid_input("this plugin has no tool `%s`", name));
}

EXPORT("run-node") abi_result *tenon_run_node_(char *name, size_t name_length, char *data, size_t data_length) {
    (void)name_length, (void)data_length;
    for (const tenon_node *node = tenon_this_plugin.nodes; node && node->name; node++) {
        if (!strcmp(node->name, name)) return outcome(node->run(data));
    }
    return outcome(tenon_invalid_input("this plugin has no node `%s`", name));
}
