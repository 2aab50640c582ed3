// The component's exports. Each hands its work to the prelude.

#include "engine.h"

#define GUEST(name) __attribute__((export_name("tenon:plugin/guest@0.1.0#" name)))
#define SNAPSHOT(name) __attribute__((export_name("tenon:php/snapshot#" name)))
#define PAGE_BYTES 65536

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

// A `result` of a string or of bytes. An error has a kind and a message, except in a step.
typedef struct {
    bool is_error;
    abi_string first, second;
} abi_outcome;

extern char __stack_high;
void __wasm_call_ctors(void);

static abi_outcome outcome;

// The host writes straight into a PHP string, so that lifting it copies nothing.
__attribute__((export_name("cabi_realloc"))) void *reallocate(char *old, size_t old_size, size_t alignment, size_t size) {
    zend_string *string = zend_string_alloc(size, false);
    ZSTR_VAL(string)[size] = 0;
    return old_size ? memcpy(ZSTR_VAL(string), old, MIN(old_size, size)) : ZSTR_VAL(string);
}

zend_string *tenon_lift(abi_string string) {
    return string.length ? (zend_string *)(string.start - offsetof(zend_string, val)) : ZSTR_EMPTY_ALLOC();
}

abi_string tenon_lower(const zend_string *string) { return (abi_string){ZSTR_VAL(string), ZSTR_LEN(string)}; }

static zval *field(zval *record, const char *name) { return zend_hash_str_find(Z_ARR_P(record), name, strlen(name)); }

static abi_string text(zval *record, const char *name) { return tenon_lower(zval_get_string(field(record, name))); }

static bool flag(zval *record, const char *name) { return zend_is_true(field(record, name)); }

static abi_list list(zval *record, const char *name, size_t item_bytes, void (*lower)(zval *, void *)) {
    HashTable *items = Z_ARR_P(field(record, name));
    abi_list lowered = {ecalloc(zend_hash_num_elements(items) + 1, item_bytes), 0};
    zval *item;
    ZEND_HASH_FOREACH_VAL(items, item) {
        lower(item, (char *)lowered.items + lowered.count++ * item_bytes);
    } ZEND_HASH_FOREACH_END();
    return lowered;
}

static void lower_handle(zval *handle, void *lowered) { *(abi_string *)lowered = tenon_lower(zval_get_string(handle)); }

static void lower_tool(zval *tool, void *lowered) {
    *(abi_tool *)lowered = (abi_tool){text(tool, "name"), text(tool, "description"), text(tool, "inputSchema"),
                                      flag(tool, "idempotent"), text(tool, "extra")};
}

static void lower_node(zval *node, void *lowered) {
    *(abi_node *)lowered = (abi_node){
        .name = text(node, "name"),
        .description = text(node, "description"),
        .label = text(node, "label"),
        .icon = text(node, "icon"),
        .category = text(node, "category"),
        .handles = list(node, "handles", sizeof(abi_string), lower_handle),
        .config_schema = text(node, "configSchema"),
        .toolable = flag(node, "toolable"),
        .tool_exposure = {flag(node, "toolExposure"), text(node, "toolExposure")},
        .idempotent = flag(node, "idempotent"),
        .extra = text(node, "extra"),
    };
}

GUEST("describe") abi_manifest *describe(void) {
    static abi_manifest lowered;
    zval manifest;
    tenon_call("tenon\\internal\\describe", 0, NULL, &manifest);
    lowered = (abi_manifest){
        .name = text(&manifest, "name"),
        .version = text(&manifest, "version"),
        .description = text(&manifest, "description"),
        .tools = list(&manifest, "tools", sizeof(abi_tool), lower_tool),
        .nodes = list(&manifest, "nodes", sizeof(abi_node), lower_node),
        .needs = text(&manifest, "needs"),
        .extra = text(&manifest, "extra"),
    };
    return &lowered;
}

// The prelude returns the result, or an array with the kind and the message of an error.
static abi_outcome *call(bool is_node, abi_string name, abi_string json) {
    zval arguments[3], result;
    ZVAL_BOOL(&arguments[0], is_node);
    ZVAL_STR(&arguments[1], tenon_lift(name));
    ZVAL_STR(&arguments[2], tenon_lift(json));
    tenon_call("tenon\\internal\\call", 3, arguments, &result);
    tenon_end_request();
    if (Z_TYPE(result) == IS_STRING) {
        outcome = (abi_outcome){false, tenon_lower(Z_STR(result))};
    } else {
        abi_string message = text(&result, "message");
        outcome = (abi_outcome){true, text(&result, "kind"), tenon_lower(tenon_escape(message.start, message.length))};
    }
    return &outcome;
}

GUEST("call-tool") abi_outcome *call_tool(char *name, size_t name_length, char *input, size_t input_length) {
    return call(false, (abi_string){name, name_length}, (abi_string){input, input_length});
}

GUEST("run-node") abi_outcome *run_node(char *name, size_t name_length, char *data, size_t data_length) {
    return call(true, (abi_string){name, name_length}, (abi_string){data, data_length});
}

static abi_outcome *memory_above_stack(void) {
    size_t end = __builtin_wasm_memory_size(0) * PAGE_BYTES;
    outcome = (abi_outcome){false, {&__stack_high, end - (size_t)&__stack_high}};
    return &outcome;
}

SNAPSHOT("boot") abi_outcome *boot(void) {
    __wasm_call_ctors();
    tenon_start();
    return memory_above_stack();
}

// The prelude returns null for a snapshot, an answer, or an array with the message of an error.
SNAPSHOT("step") abi_outcome *step(char *request, size_t request_length, abi_string (*files)[2], size_t count) {
    static const char STEP[] = "tenon\\internal\\step";
    zval arguments[2], result, content;
    ZVAL_STR(&arguments[0], tenon_lift((abi_string){request, request_length}));
    array_init(&arguments[1]);
    for (size_t i = 0; i < count; i++) {
        ZVAL_STR(&content, tenon_lift(files[i][1]));
        zend_hash_update(Z_ARR(arguments[1]), tenon_lift(files[i][0]), &content);
    }
    if (!zend_hash_str_exists(EG(function_table), STEP, sizeof STEP - 1)) {
        tenon_load(tenon_lift(files[0][1]), files[0][0].start, &result);
    }
    tenon_call(STEP, 2, arguments, &result);
    zval_ptr_dtor(&arguments[0]);
    zval_ptr_dtor(&arguments[1]);
    // A line that has no end yet would stay in the snapshot, and reach the log of every call.
    tenon_flush_printed();
    if (Z_TYPE(result) == IS_NULL) return memory_above_stack();
    if (Z_TYPE(result) == IS_STRING) {
        outcome = (abi_outcome){false, tenon_lower(Z_STR(result))};
    } else {
        abi_string message = text(&result, "message");
        outcome = (abi_outcome){true, tenon_lower(tenon_escape(message.start, message.length))};
    }
    return &outcome;
}
