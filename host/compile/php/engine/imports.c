// The imports of `tenon:plugin`, as functions in the namespace `Tenon\Native`.

#include "engine.h"

#include <Zend/zend_exceptions.h>

// A string crosses as two arguments, and an optional one as three.
#define STRING const char *, size_t
#define OPTION bool, STRING
#define FLAT(string) ZSTR_VAL(string), ZSTR_LEN(string)
#define FLAT_OPTION(string) (string), (string) ? ZSTR_VAL(string) : NULL, (string) ? ZSTR_LEN(string) : 0
#define ARGUMENTS(...) \
    if (zend_parse_parameters(ZEND_NUM_ARGS(), __VA_ARGS__) == FAILURE) RETURN_THROWS()
#define TEXT(string) \
    if (!is_text(string)) RETURN_THROWS()

typedef uint32_t task;

// Every `result<_, error>` of the world. All payloads are aligned to four bytes.
typedef struct {
    bool is_error;
    union {
        struct {
            abi_string kind, message;
        } error;
        struct {
            uint16_t status;
            abi_string url;
            abi_list headers;
            abi_string body;
        } response;
        abi_string string;
        abi_option option;
        abi_list list;
        bool flag;
    };
} abi_result;

typedef struct {
    bool is_some;
    task value;
} abi_task_option;

IMPORT("context", "info") void context_info(abi_string *);
IMPORT("state", "get") void state_get(STRING, abi_result *);
IMPORT("state", "set") void state_set(STRING, STRING, abi_result *);
IMPORT("kv", "get") void kv_get(STRING, abi_result *);
IMPORT("kv", "set") void kv_set(STRING, OPTION, abi_result *);
IMPORT("kv", "swap") void kv_swap(STRING, OPTION, OPTION, abi_result *);
IMPORT("kv", "keys") void kv_keys(STRING, OPTION, abi_result *);
IMPORT("files", "read") void files_read(STRING, abi_result *);
IMPORT("files", "store") void files_store(STRING, STRING, STRING, abi_result *);
IMPORT("files", "fs") void files_fs(STRING, STRING, STRING, abi_result *);
IMPORT("tasks", "sleep") task tasks_sleep(uint64_t);
IMPORT("tasks", "next") void tasks_next(abi_task_option *);
IMPORT("tasks", "wait") void tasks_wait(task);
IMPORT("tasks", "forget") void tasks_forget(task);
IMPORT("http", "start") task http_start(STRING, STRING, abi_string *, size_t, STRING);
IMPORT("http", "start-without-redirects") task http_start_without_redirects(STRING, STRING, abi_string *, size_t, STRING);
IMPORT("http", "finish") void http_finish(task, abi_result *);
IMPORT("host", "ask") task host_ask(STRING);
IMPORT("host", "model") task host_model(STRING);
IMPORT("host", "tool") task host_tool(STRING, STRING);
IMPORT("host", "branch") task host_branch(STRING, STRING);
IMPORT("host", "sign") void host_sign(STRING, STRING, abi_result *);
IMPORT("host", "finish") void host_finish(task, abi_result *);

// The host ends a call that sends it anything else as text, so PHP gets an error that names the text first.
static bool is_text(const zend_string *string) {
    if (!string) return true;
    zend_string *escaped = tenon_escape(FLAT(string));
    bool is_valid = ZSTR_LEN(escaped) == ZSTR_LEN(string);
    if (!is_valid) zend_value_error("\"%.200s\" is not UTF-8; convert it with mb_convert_encoding()", ZSTR_VAL(escaped));
    zend_string_release(escaped);
    return is_valid;
}

static bool succeeded(const abi_result *result) {
    if (result->is_error) {
        zval arguments[2];
        ZVAL_STR(&arguments[0], tenon_lift(result->error.kind));
        ZVAL_STR(&arguments[1], tenon_lift(result->error.message));
        tenon_call("tenon\\internal\\fail", 2, arguments, NULL);
    }
    return !result->is_error;
}

static void return_string(const abi_result *result, zval *return_value) {
    if (succeeded(result)) RETURN_STR(tenon_lift(result->string));
}

static void get(void (*import)(STRING, abi_result *), INTERNAL_FUNCTION_PARAMETERS) {
    zend_string *name;
    abi_result result;
    ARGUMENTS("S", &name);
    TEXT(name);
    import(FLAT(name), &result);
    if (succeeded(&result) && result.option.is_some) RETURN_STR(tenon_lift(result.option.value));
}

static void start_named(task (*import)(STRING, STRING), INTERNAL_FUNCTION_PARAMETERS) {
    zend_string *name, *json;
    ARGUMENTS("SS", &name, &json);
    TEXT(name);
    RETURN_LONG(import(FLAT(name), FLAT(json)));
}

NATIVE(info) {
    abi_string info;
    context_info(&info);
    RETURN_STR(tenon_lift(info));
}

NATIVE(log) {
    zend_long level;
    zend_string *message;
    ARGUMENTS("lS", &level, &message);
    tenon_log(level, FLAT(message));
}

NATIVE(state_get) { get(state_get, INTERNAL_FUNCTION_PARAM_PASSTHRU); }

NATIVE(state_set) {
    zend_string *path, *json;
    abi_result result;
    ARGUMENTS("SS", &path, &json);
    TEXT(path);
    state_set(FLAT(path), FLAT(json), &result);
    succeeded(&result);
}

NATIVE(kv_get) { get(kv_get, INTERNAL_FUNCTION_PARAM_PASSTHRU); }

NATIVE(kv_set) {
    zend_string *key, *json;
    abi_result result;
    ARGUMENTS("SS!", &key, &json);
    TEXT(key);
    kv_set(FLAT(key), FLAT_OPTION(json), &result);
    succeeded(&result);
}

NATIVE(kv_swap) {
    zend_string *key, *expected, *json;
    abi_result result;
    ARGUMENTS("SS!S!", &key, &expected, &json);
    TEXT(key);
    kv_swap(FLAT(key), FLAT_OPTION(expected), FLAT_OPTION(json), &result);
    if (succeeded(&result)) RETURN_BOOL(result.flag);
}

NATIVE(kv_keys) {
    zend_string *prefix, *after = NULL;
    abi_result result;
    ARGUMENTS("S|S!", &prefix, &after);
    TEXT(prefix);
    TEXT(after);
    kv_keys(FLAT(prefix), FLAT_OPTION(after), &result);
    if (!succeeded(&result)) return;
    array_init(return_value);
    abi_string *keys = result.list.items;
    for (size_t i = 0; i < result.list.count; i++) add_next_index_str(return_value, tenon_lift(keys[i]));
}

NATIVE(file_read) {
    zend_string *entry;
    abi_result result;
    ARGUMENTS("S", &entry);
    files_read(FLAT(entry), &result);
    return_string(&result, return_value);
}

static void act_on_file(void (*import)(STRING, STRING, STRING, abi_result *), INTERNAL_FUNCTION_PARAMETERS) {
    zend_string *first, *second, *content = ZSTR_EMPTY_ALLOC();
    abi_result result;
    ARGUMENTS("SS|S", &first, &second, &content);
    TEXT(first);
    TEXT(second);
    import(FLAT(first), FLAT(second), FLAT(content), &result);
    return_string(&result, return_value);
}

NATIVE(file_store) { act_on_file(files_store, INTERNAL_FUNCTION_PARAM_PASSTHRU); }

NATIVE(fs) { act_on_file(files_fs, INTERNAL_FUNCTION_PARAM_PASSTHRU); }

NATIVE(sleep) {
    zend_long milliseconds;
    ARGUMENTS("l", &milliseconds);
    RETURN_LONG(tasks_sleep(MAX(milliseconds, 0)));
}

NATIVE(next) {
    abi_task_option next;
    tasks_next(&next);
    if (next.is_some) RETURN_LONG(next.value);
}

NATIVE(wait) {
    zend_long id;
    ARGUMENTS("l", &id);
    tasks_wait(id);
}

NATIVE(forget) {
    zend_long id;
    ARGUMENTS("l", &id);
    tasks_forget(id);
}

// The headers are a list of pairs of strings.
NATIVE(http_start) {
    zend_string *method, *url, *body;
    HashTable *headers;
    bool follows_redirects;
    zval *pair;
    ARGUMENTS("SShSb", &method, &url, &headers, &body, &follows_redirects);
    TEXT(method);
    TEXT(url);
    abi_string *texts = ecalloc(zend_hash_num_elements(headers) + 1, 2 * sizeof *texts), *end = texts;
    ZEND_HASH_FOREACH_VAL(headers, pair) {
        for (int i = 0; i < 2; i++) {
            zval *part = Z_TYPE_P(pair) == IS_ARRAY ? zend_hash_index_find(Z_ARR_P(pair), i) : NULL;
            if (!part || Z_TYPE_P(part) != IS_STRING) return zend_type_error("a header must be a pair of strings");
            TEXT(Z_STR_P(part));
            *end++ = tenon_lower(Z_STR_P(part));
        }
    } ZEND_HASH_FOREACH_END();
    RETVAL_LONG((follows_redirects ? http_start : http_start_without_redirects)(FLAT(method), FLAT(url), texts,
                                                                                 (end - texts) / 2, FLAT(body)));
    efree(texts);
}

NATIVE(http_finish) {
    zend_long id;
    abi_result result;
    zval headers, pair;
    ARGUMENTS("l", &id);
    http_finish(id, &result);
    if (!succeeded(&result)) return;
    abi_string(*pairs)[2] = result.response.headers.items;
    array_init(&headers);
    for (size_t i = 0; i < result.response.headers.count; i++) {
        array_init(&pair);
        add_next_index_str(&pair, tenon_lift(pairs[i][0]));
        add_next_index_str(&pair, tenon_lift(pairs[i][1]));
        add_next_index_zval(&headers, &pair);
    }
    array_init(return_value);
    add_next_index_long(return_value, result.response.status);
    add_next_index_str(return_value, tenon_lift(result.response.url));
    add_next_index_zval(return_value, &headers);
    add_next_index_str(return_value, tenon_lift(result.response.body));
}

NATIVE(ask) {
    zend_string *prompt;
    ARGUMENTS("S", &prompt);
    TEXT(prompt);
    RETURN_LONG(host_ask(FLAT(prompt)));
}

NATIVE(model) {
    zend_string *json;
    ARGUMENTS("S", &json);
    RETURN_LONG(host_model(FLAT(json)));
}

NATIVE(tool) { start_named(host_tool, INTERNAL_FUNCTION_PARAM_PASSTHRU); }

NATIVE(branch) { start_named(host_branch, INTERNAL_FUNCTION_PARAM_PASSTHRU); }

NATIVE(sign) {
    zend_string *connection, *data;
    abi_result result;
    ARGUMENTS("SS", &connection, &data);
    TEXT(connection);
    host_sign(FLAT(connection), FLAT(data), &result);
    return_string(&result, return_value);
}

NATIVE(finish) {
    zend_long id;
    abi_result result;
    ARGUMENTS("l", &id);
    host_finish(id, &result);
    return_string(&result, return_value);
}

const zend_function_entry tenon_import_functions[] = {
    ENTRY(info) ENTRY(log) ENTRY(state_get) ENTRY(state_set)
    ENTRY(kv_get) ENTRY(kv_set) ENTRY(kv_swap) ENTRY(kv_keys)
    ENTRY(file_read) ENTRY(file_store) ENTRY(fs)
    ENTRY(sleep) ENTRY(next) ENTRY(wait) ENTRY(forget)
    ENTRY(http_start) ENTRY(http_finish)
    ENTRY(ask) ENTRY(model) ENTRY(tool) ENTRY(branch) ENTRY(sign) ENTRY(finish)
    ZEND_FE_END};
