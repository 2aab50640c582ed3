// Write tools and workflow nodes for Tenon in C.
//
// A plugin defines `tenon_this_plugin`. Every call gets a fresh instance, so globals do not outlive
// it, and what these functions return never has to be freed. What is printed goes to the run's log.
//
// A function that can fail returns false or NULL, and sets `tenon_error`. A tool or a node fails by
// returning NULL, and the call then fails with that error.

#ifndef TENON_H
#define TENON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TENON_PRINTF(format_at) __attribute__((format(printf, format_at, format_at + 1)))

// JSON

// One JSON value, as text. NULL stands for no value, and every function that reads one accepts it.
typedef const char *tenon_json;

// Writes JSON without escaping its quotes: TENON_JSON({"type": "object"}).
#define TENON_JSON(...) #__VA_ARGS__

// The value at `path`: keys and list positions joined by dots, as in "lead.tags.0".
tenon_json tenon_get(tenon_json value, const char *path);

// The text of a JSON string, or `fallback` for anything else. U+0000 becomes U+FFFD.
const char *tenon_string(tenon_json value, const char *fallback);
double tenon_number(tenon_json value, double fallback);
bool tenon_bool(tenon_json value, bool fallback);

// A walk over a list or an object:
//     for (tenon_member member = {.of = list}; tenon_next(&member);) use(member.value);
typedef struct {
    tenon_json of;
    const char *key; // NULL in a list
    tenon_json value;
    const char *rest_;
} tenon_member;

bool tenon_next(tenon_member *member);

// `text` as a JSON string. Malformed UTF-8 becomes U+FFFD, and NULL becomes null.
tenon_json tenon_quote(const char *text);

// Like sprintf, into new memory: tenon_format("{\"name\": %s}", tenon_quote(name)).
char *tenon_format(const char *format, ...) TENON_PRINTF(1);

// Errors

typedef struct {
    const char *kind; // "denied", "invalid_input", "network", "guest_error" and so on
    const char *message;
} tenon_failure;

// The latest failure.
extern tenon_failure tenon_error;

// Both set `tenon_error` and return NULL. The second blames the caller's input.
const char *tenon_fail(const char *format, ...) TENON_PRINTF(1);
const char *tenon_invalid_input(const char *format, ...) TENON_PRINTF(1);

// The plugin. Each list ends with {0}, and a field that is left out takes its default.

typedef struct {
    const char *name;
    const char *description;
    tenon_json input_schema; // the host fills in its defaults, and checks the input before the call
    bool idempotent;         // sending its requests twice does no more than sending them once
    bool require_approval;   // each call waits for a person
    tenon_json (*run)(tenon_json input);
    tenon_json output_schema; // a model in code mode sees it as the result's type
} tenon_tool;

typedef struct {
    const char *name;
    const char *description;
    const char *label;
    const char *icon;
    const char *category;
    const char *const *handles; // ends with NULL; "default" alone if left out
    tenon_json config_schema;
    bool toolable;
    tenon_json tool_exposure;
    bool idempotent;
    const char *(*run)(tenon_json data); // returns the handle to leave by
    bool require_approval;               // each use, as a step or as a tool, waits for a person
} tenon_node;

typedef struct {
    const char *name;
    const char *version;
    const char *description;
    const tenon_tool *tools;
    const tenon_node *nodes;
    tenon_json needs; // what it asks the operator for; asking grants nothing
} tenon_plugin;

extern const tenon_plugin tenon_this_plugin;

// The call's circumstances

// An object with run_id, node_id, attempt and idempotency_key.
tenon_json tenon_context(void);
// Milliseconds since the Unix epoch.
uint64_t tenon_now(void);
void tenon_random(void *bytes, size_t length);
void tenon_sleep(uint64_t milliseconds);

typedef enum { TENON_DEBUG, TENON_INFO, TENON_WARN, TENON_ERROR } tenon_level;

void tenon_log(tenon_level level, const char *format, ...) TENON_PRINTF(2);

// The run's state. Only nodes may write, and their writes apply only if they succeed.

// Sets `*value`, to NULL if the path holds nothing.
bool tenon_state_get(const char *path, tenon_json *value);
bool tenon_state_set(const char *path, tenon_json value);

// Data that outlives the run, private to the plugin. NULL stands for an absent key.

bool tenon_kv_get(const char *key, tenon_json *value);
bool tenon_kv_set(const char *key, tenon_json value);
// Writes only if the key holds `expected`, and says in `*swapped` whether it did.
bool tenon_kv_swap(const char *key, tenon_json expected, tenon_json value, bool *swapped);
// Up to 1,000 keys in order, and then NULL. For more, pass the last one as `after`.
const char **tenon_kv_keys(const char *prefix, const char *after);

// Files

typedef struct {
    const char *data; // followed by a zero byte
    size_t length;
} tenon_bytes;

// The content behind a file entry that this call was handed.
const tenon_bytes *tenon_file_read(tenon_json entry);
// Stores a file, and returns its entry. Without a `mime_type`, the type is guessed from the name.
tenon_json tenon_file_store(const char *name, const char *mime_type, const void *data, size_t length);
// Acts on a path in the folders of the `dirs` grant. `fs` in plugin.wit lists the actions.
const tenon_bytes *tenon_fs(const char *action, const char *path, const void *argument, size_t length);

// Slow operations. Start several and then finish each once, and they overlap.

typedef uint32_t tenon_task;

typedef struct {
    const char *name;
    const char *value;
} tenon_header;

typedef struct {
    const char *method; // "GET" if left out
    const char *url;
    const tenon_header *headers; // ends with {0}
    const void *body;
    size_t body_length; // if left out, the body is a C string
} tenon_request;

typedef struct {
    int status;
    const char *url;             // the address that answered, after redirects
    const tenon_header *headers; // names are in lower case; ends with {0}
    const char *body;            // followed by a zero byte
    size_t body_length;
} tenon_response;

tenon_task tenon_http_start(tenon_request request);
// Any status is a response; NULL means that there was none.
const tenon_response *tenon_http_finish(tenon_task task);
// Starts and finishes.
const tenon_response *tenon_http(tenon_request request);
// The first header with this lower-case name, or NULL.
const char *tenon_response_header(const tenon_response *response, const char *name);

// Pauses the run until a person answers; the result is a JSON string. The call then runs again from its start.
tenon_task tenon_ask(const char *prompt);
// Calls a model, under the `model` grant.
tenon_task tenon_model(tenon_json request);
// Calls a tool that the `tools` grant names.
tenon_task tenon_call_tool(const char *name, tenon_json input);
// In a node, runs the path behind `handle` on a private copy of the state, with the object `state` over it.
// The result is what the path wrote. A branch that is still open when the node returns is cancelled.
tenon_task tenon_branch(const char *handle, tenon_json state);
// The result of any of these.
tenon_json tenon_finish(tenon_task task);
// Waits until any of these unfinished tasks is complete, and gives the position of the one that completed first.
size_t tenon_first(const tenon_task *tasks, size_t count);

// Signs data with the key of a connection that the `sign` grant names.
const tenon_bytes *tenon_sign(const char *connection, const void *data, size_t length);

#endif
