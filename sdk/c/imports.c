// The imports of `tenon:plugin`. The linker drops those that a plugin never calls.

#include <stdlib.h>
#include <string.h>

#include "abi.h"

#define IMPORT(interface, name) \
    __attribute__((import_module("tenon:plugin/" interface "@0.1.0"), import_name(name)))
// A string crosses as two arguments, and an optional one as three.
#define STRING const char *, size_t
#define OPTION bool, STRING
#define FLAT(string) (string).start, (string).length
// The most that the host gives at once.
#define MAX_RANDOM_BYTES 65536

typedef struct {
    bool is_some;
    tenon_task task;
} abi_optional_task;

IMPORT("context", "info") void tenon_context_info_(abi_string *);
IMPORT("context", "now") uint64_t tenon_context_now_(void);
IMPORT("context", "random") void tenon_context_random_(size_t, abi_string *);
IMPORT("log", "write") void tenon_log_write_(tenon_level, STRING);
IMPORT("state", "get") void tenon_state_get_(STRING, abi_result *);
IMPORT("state", "set") void tenon_state_set_(STRING, STRING, abi_result *);
IMPORT("kv", "get") void tenon_kv_get_(STRING, abi_result *);
IMPORT("kv", "set") void tenon_kv_set_(STRING, OPTION, abi_result *);
IMPORT("kv", "swap") void tenon_kv_swap_(STRING, OPTION, OPTION, abi_result *);
IMPORT("kv", "keys") void tenon_kv_keys_(STRING, OPTION, abi_result *);
IMPORT("files", "read") void tenon_files_read_(STRING, abi_result *);
IMPORT("files", "store") void tenon_files_store_(STRING, STRING, STRING, abi_result *);
IMPORT("files", "fs") void tenon_files_fs_(STRING, STRING, STRING, abi_result *);
IMPORT("tasks", "sleep") tenon_task tenon_tasks_sleep_(uint64_t);
IMPORT("tasks", "next") void tenon_tasks_next_(abi_optional_task *);
IMPORT("tasks", "wait") void tenon_tasks_wait_(tenon_task);
IMPORT("http", "start") tenon_task tenon_http_start_(STRING, STRING, abi_string *, size_t, STRING);
IMPORT("http", "finish") void tenon_http_finish_(tenon_task, abi_result *);
IMPORT("host", "ask") tenon_task tenon_host_ask_(STRING);
IMPORT("host", "model") tenon_task tenon_host_model_(STRING);
IMPORT("host", "tool") tenon_task tenon_host_tool_(STRING, STRING);
IMPORT("host", "branch") tenon_task tenon_host_branch_(STRING, STRING);
IMPORT("host", "sign") void tenon_host_sign_(STRING, STRING, abi_result *);
IMPORT("host", "finish") void tenon_host_finish_(tenon_task, abi_result *);

// `cabi_realloc` has put a zero byte after everything that the host wrote.
static const char *lift(abi_string string) { return string.length ? string.start : ""; }

static bool succeeded(const abi_result *result) {
    if (result->is_error) tenon_error = (tenon_failure){lift(result->error.kind), lift(result->error.message)};
    return !result->is_error;
}

static bool read_value(void (*get)(STRING, abi_result *), const char *name, tenon_json *value) {
    abi_string lowered = tenon_lower_(name);
    abi_result result;
    get(FLAT(lowered), &result);
    *value = succeeded(&result) && result.option.is_some ? lift(result.option.value) : NULL;
    return !result.is_error;
}

tenon_json tenon_context(void) {
    abi_string info;
    tenon_context_info_(&info);
    return lift(info);
}

uint64_t tenon_now(void) { return tenon_context_now_(); }

void tenon_random(void *bytes, size_t length) {
    abi_string some;
    for (size_t done = 0; done < length; done += some.length) {
        tenon_context_random_(length - done < MAX_RANDOM_BYTES ? length - done : MAX_RANDOM_BYTES, &some);
        memcpy((char *)bytes + done, some.start, some.length);
    }
}

void tenon_sleep(uint64_t milliseconds) { tenon_tasks_wait_(tenon_tasks_sleep_(milliseconds)); }

void tenon_log(tenon_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    abi_string message = tenon_lower_(tenon_vformat_(format, arguments));
    va_end(arguments);
    tenon_log_write_(level, FLAT(message));
}

bool tenon_state_get(const char *path, tenon_json *value) { return read_value(tenon_state_get_, path, value); }

bool tenon_state_set(const char *path, tenon_json value) {
    abi_string at = tenon_lower_(path), json = tenon_lower_(value ? value : "null");
    abi_result result;
    tenon_state_set_(FLAT(at), FLAT(json), &result);
    return succeeded(&result);
}

bool tenon_kv_get(const char *key, tenon_json *value) { return read_value(tenon_kv_get_, key, value); }

bool tenon_kv_set(const char *key, tenon_json value) {
    abi_string name = tenon_lower_(key), json = tenon_lower_(value);
    abi_result result;
    tenon_kv_set_(FLAT(name), value, FLAT(json), &result);
    return succeeded(&result);
}

bool tenon_kv_swap(const char *key, tenon_json expected, tenon_json value, bool *swapped) {
    abi_string name = tenon_lower_(key), before = tenon_lower_(expected), after = tenon_lower_(value);
    abi_result result;
    tenon_kv_swap_(FLAT(name), expected, FLAT(before), value, FLAT(after), &result);
    *swapped = succeeded(&result) && result.flag;
    return !result.is_error;
}

const char **tenon_kv_keys(const char *prefix, const char *after) {
    abi_string start = tenon_lower_(prefix), last = tenon_lower_(after);
    abi_result result;
    tenon_kv_keys_(FLAT(start), after, FLAT(last), &result);
    if (!succeeded(&result)) return NULL;
    const char **keys = tenon_allocate_((result.list.count + 1) * sizeof *keys);
    for (size_t i = 0; i < result.list.count; i++) keys[i] = lift(((abi_string *)result.list.items)[i]);
    return keys;
}

static const tenon_bytes *bytes_of(const abi_result *result) {
    if (!succeeded(result)) return NULL;
    tenon_bytes *bytes = tenon_allocate_(sizeof *bytes);
    *bytes = (tenon_bytes){lift(result->string), result->string.length};
    return bytes;
}

const tenon_bytes *tenon_file_read(tenon_json entry) {
    abi_string json = tenon_lower_(entry ? entry : "null");
    abi_result result;
    tenon_files_read_(FLAT(json), &result);
    return bytes_of(&result);
}

tenon_json tenon_file_store(const char *name, const char *mime_type, const void *data, size_t length) {
    abi_string called = tenon_lower_(name), type = tenon_lower_(mime_type);
    abi_result result;
    tenon_files_store_(FLAT(called), FLAT(type), data, length, &result);
    return succeeded(&result) ? lift(result.string) : NULL;
}

const tenon_bytes *tenon_fs(const char *action, const char *path, const void *argument, size_t length) {
    abi_string verb = tenon_lower_(action), at = tenon_lower_(path);
    abi_result result;
    tenon_files_fs_(FLAT(verb), FLAT(at), argument, length, &result);
    return bytes_of(&result);
}

tenon_task tenon_http_start(tenon_request request) {
    size_t count = 0;
    while (request.headers && request.headers[count].name) count++;
    abi_string *pairs = tenon_allocate_(2 * count * sizeof *pairs);
    for (size_t i = 0; i < count; i++) {
        pairs[2 * i] = tenon_lower_(request.headers[i].name);
        pairs[2 * i + 1] = tenon_lower_(request.headers[i].value);
    }
    abi_string method = tenon_lower_(request.method ? request.method : "GET"), url = tenon_lower_(request.url);
    if (request.body && !request.body_length) request.body_length = strlen(request.body);
    return tenon_http_start_(FLAT(method), FLAT(url), pairs, count, request.body, request.body_length);
}

const tenon_response *tenon_http_finish(tenon_task task) {
    abi_result result;
    tenon_http_finish_(task, &result);
    if (!succeeded(&result)) return NULL;
    abi_response got = result.response;
    const abi_string *pairs = got.headers.items;
    tenon_header *headers = tenon_allocate_((got.headers.count + 1) * sizeof *headers);
    for (size_t i = 0; i < got.headers.count; i++) {
        headers[i] = (tenon_header){lift(pairs[2 * i]), lift(pairs[2 * i + 1])};
    }
    tenon_response *response = tenon_allocate_(sizeof *response);
    *response = (tenon_response){got.status, lift(got.url), headers, lift(got.body), got.body.length};
    return response;
}

const tenon_response *tenon_http(tenon_request request) { return tenon_http_finish(tenon_http_start(request)); }

const char *tenon_response_header(const tenon_response *response, const char *name) {
    const tenon_header *header = response->headers;
    while (header->name && strcmp(header->name, name)) header++;
    return header->value;
}

tenon_task tenon_ask(const char *prompt) {
    abi_string text = tenon_lower_(prompt);
    return tenon_host_ask_(FLAT(text));
}

tenon_task tenon_model(tenon_json request) {
    abi_string json = tenon_lower_(request);
    return tenon_host_model_(FLAT(json));
}

tenon_task tenon_call_tool(const char *name, tenon_json input) {
    abi_string tool = tenon_lower_(name), json = tenon_lower_(input ? input : "{}");
    return tenon_host_tool_(FLAT(tool), FLAT(json));
}

tenon_task tenon_branch(const char *handle, tenon_json state) {
    abi_string name = tenon_lower_(handle), json = tenon_lower_(state ? state : "{}");
    return tenon_host_branch_(FLAT(name), FLAT(json));
}

const tenon_bytes *tenon_sign(const char *connection, const void *data, size_t length) {
    abi_string name = tenon_lower_(connection);
    abi_result result;
    tenon_host_sign_(FLAT(name), data, length, &result);
    return bytes_of(&result);
}

size_t tenon_first(const tenon_task *tasks, size_t count) {
    // The host reports each task only once, so the reports are kept for later calls.
    static tenon_task *completed;
    static size_t completed_count;
    for (size_t rank = 0; count; rank++) {
        if (rank == completed_count) {
            abi_optional_task next;
            tenon_tasks_next_(&next);
            if (!next.is_some) break;
            completed = realloc(completed, ++completed_count * sizeof *completed);
            if (!completed) abort();
            completed[rank] = next.task;
        }
        for (size_t at = 0; at < count; at++) {
            if (tasks[at] == completed[rank]) return at;
        }
    }
    return count;
}

tenon_json tenon_finish(tenon_task task) {
    abi_result result;
    tenon_host_finish_(task, &result);
    return succeeded(&result) ? lift(result.string) : NULL;
}
