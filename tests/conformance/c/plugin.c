#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tenon.h"

#define MAX_URLS 8

static const char *text_at(tenon_json object, const char *key) { return tenon_string(tenon_get(object, key), ""); }

// The inside of a JSON list or object, with one more member.
static const char *and(const char *members, const char *member) {
    return tenon_format("%s%s%s", members, *members ? "," : "", member);
}

// Takes a value apart and writes it again, through each of the SDK's readers.
static tenon_json rebuild(tenon_json value) {
    if (*value == '"') return tenon_quote(tenon_string(value, NULL));
    if (*value == 't' || *value == 'f') return tenon_bool(value, *value == 'f') ? "true" : "false";
    if (*value == 'n') return "null";
    if (*value != '[' && *value != '{') {
        // A number that a double would change is passed on as its text.
        bool is_long = strlen(value) > 17 || strchr(value, 'e');
        return is_long ? value : tenon_format("%.17g", tenon_number(value, 0));
    }
    const char *members = "";
    int position = 0;
    for (tenon_member member = {.of = value}; tenon_next(&member); position++) {
        const char *path = member.key ? member.key : tenon_format("%d", position);
        tenon_json inner = rebuild(*path && !strchr(path, '.') ? tenon_get(value, path) : member.value);
        members = and(members, member.key ? tenon_format("%s:%s", tenon_quote(member.key), inner) : inner);
    }
    return tenon_format(*value == '[' ? "[%s]" : "{%s}", members);
}

static tenon_json echo(tenon_json input) { return rebuild(input); }

static tenon_json fail(tenon_json input) {
    if (!strcmp(text_at(input, "how"), "input")) return tenon_invalid_input("not that one");
    if (!strcmp(text_at(input, "how"), "error")) return tenon_fail("it %s", "broke");
    exit(1);
}

static tenon_json count(tenon_json input) {
    (void)input;
    static int calls;
    return tenon_format("%d", ++calls);
}

static tenon_json guarded(tenon_json input) {
    (void)input;
    return tenon_quote("approved");
}

static tenon_json about(tenon_json input) {
    (void)input;
    if (getenv("PATH") || fopen("tenon.toml", "r")) return tenon_fail("it has a variable or a file");
    printf("care%s\n", "ful");
    struct timespec before;
    timespec_get(&before, TIME_UTC);
    tenon_sleep(20);
    uint64_t random;
    tenon_random(&random, sizeof random);
    return tenon_format("{\"run_id\": %s, \"key\": %s, \"before\": %lld, \"after\": %" PRIu64 ", \"random\": %" PRIu64 "}",
                        tenon_get(tenon_context(), "run_id"), tenon_get(tenon_context(), "idempotency_key"),
                        (long long)before.tv_sec * 1000 + before.tv_nsec / 1000000, tenon_now(), random);
}

static tenon_json post(tenon_json input) {
    const tenon_response *response = tenon_http((tenon_request){
        .method = "POST",
        .url = text_at(input, "url"),
        .headers = (tenon_header[]){{"x-question", "why"}, {0}},
        .body = text_at(input, "body"),
    });
    if (!response) return NULL;
    return tenon_format("{\"status\": %d, \"answer\": %s, \"body\": %s}", response->status,
                        tenon_quote(tenon_response_header(response, "x-answer")), tenon_quote(response->body));
}

static tenon_json gather(tenon_json input) {
    tenon_task tasks[MAX_URLS];
    int started = 0;
    for (tenon_member url = {.of = tenon_get(input, "urls")}; started < MAX_URLS && tenon_next(&url);) {
        tasks[started++] = tenon_http_start((tenon_request){.url = tenon_string(url.value, "")});
    }
    const char *bodies = "";
    for (int i = 0; i < started; i++) {
        const tenon_response *response = tenon_http_finish(tasks[i]);
        bodies = and(bodies, tenon_quote(response ? response->body : tenon_error.kind));
    }
    return tenon_format("[%s]", bodies);
}

static tenon_json swap(const char *key, tenon_json expected, tenon_json value) {
    bool swapped;
    return tenon_kv_swap(key, expected, value, &swapped) && swapped ? "true" : "false";
}

static const char *keys_under(const char *prefix) {
    const char *listed = "";
    for (const char **key = tenon_kv_keys(prefix, NULL); key && *key; key++) listed = and(listed, tenon_quote(*key));
    return listed;
}

static tenon_json remember(tenon_json input) {
    (void)input;
    tenon_json visits;
    if (!tenon_kv_get("visits", &visits)) return NULL;
    visits = tenon_format("%g", tenon_number(visits, 0) + 1);
    if (!tenon_kv_set("visits", visits)) return NULL;
    const char *swaps = swap("a/1", NULL, "\"x\"");
    swaps = and(swaps, swap("a/1", "\"y\"", "\"z\""));
    swaps = and(swaps, swap("a/2", NULL, "\"y\""));
    const char *keys = keys_under("a/");
    tenon_kv_set("a/1", NULL);
    swap("a/2", "\"y\"", NULL);
    return tenon_format("{\"visits\": %s, \"swaps\": [%s], \"keys\": [%s], \"left\": [%s]}", visits, swaps, keys,
                        keys_under(""));
}

static tenon_json consult(tenon_json input) {
    (void)input;
    tenon_json doubled = tenon_finish(tenon_call_tool("double", TENON_JSON({"n": 21})));
    tenon_json reply = doubled ? tenon_finish(tenon_model(TENON_JSON({"prompt": "ping"}))) : NULL;
    tenon_json answer = reply ? tenon_finish(tenon_ask("Go on?")) : NULL;
    const tenon_bytes *signature = answer ? tenon_sign("key", "\0\xff", 2) : NULL;
    if (!signature) return NULL;
    const char *hex = "";
    for (size_t i = 0; i < signature->length; i++) {
        unsigned char byte = (unsigned char)signature->data[i];
        char digits[] = {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15], 0};
        hex = tenon_format("%s%s", hex, digits);
    }
    return tenon_format("[%s, %s, %s, \"%s\"]", doubled, reply, answer, hex);
}

static tenon_json reverse(tenon_json input) {
    const tenon_bytes *file = tenon_file_read(tenon_get(input, "file"));
    char *reversed = file ? malloc(file->length + 1) : NULL;
    if (!reversed) return NULL;
    for (size_t i = 0; i < file->length; i++) reversed[i] = file->data[file->length - 1 - i];
    if (!tenon_fs("write", "out/kept", reversed, file->length)) return NULL;
    const tenon_bytes *kept = tenon_fs("read", "out/kept", NULL, 0);
    return kept ? tenon_file_store(tenon_format("reversed-%s", text_at(input, "file.name")), NULL, kept->data, kept->length) : NULL;
}

static const char *gate(tenon_json data) {
    (void)data;
    return "default";
}

static const char *copy(tenon_json data) {
    tenon_json value;
    if (!tenon_state_get(text_at(data, "source"), &value)) return NULL;
    if (!tenon_state_set(text_at(data, "output_key"), value)) return NULL;
    if (!strcmp(tenon_string(value, ""), "poison")) return tenon_fail("it broke");
    return value ? "found" : "missing";
}

static const char *spread(tenon_json data) {
    (void)data;
    tenon_task both[2];
    for (int at = 0; at < 2; at++) both[at] = tenon_branch("item", tenon_format("{\"n\": %d}", at + 1));
    size_t winner = tenon_first(both, 2);
    tenon_json first = tenon_finish(both[winner]);
    tenon_json second = first ? tenon_finish(both[1 - winner]) : NULL;
    return second && tenon_state_set("out", tenon_format("[%s,%s]", first, second)) ? "default" : NULL;
}

static const tenon_tool tools[] = {
    {
        .name = "echo",
        .description = "Returns its input.",
        .input_schema = TENON_JSON({
            "type": "object",
            "properties": {"value": {}, "times": {"type": "integer", "default": 3}},
            "required": ["value"]
        }),
        .idempotent = true,
        .run = echo,
    },
    {.name = "fail", .description = "Fails.", .run = fail},
    {.name = "count", .description = "Counts the calls of this instance.", .run = count},
    {.name = "guarded", .description = "Waits for approval.", .require_approval = true, .run = guarded},
    {.name = "about", .description = "Logs, sleeps, and says where it is.", .run = about},
    {.name = "post", .description = "Sends a request.", .run = post},
    {.name = "gather", .description = "Overlaps requests, and gives each body or the kind of its error.", .run = gather},
    {.name = "remember", .description = "Uses each key-value operation.", .run = remember},
    {.name = "consult", .description = "Asks a tool, a model and a person, and signs.", .run = consult},
    {
        .name = "reverse",
        .description = "Reverses a file, by way of a folder.",
        .input_schema = TENON_JSON({"type": "object", "properties": {"file": {"type": "object", "format": "file"}}}),
        .run = reverse,
    },
    {0},
};

static const tenon_node nodes[] = {
    {
        .name = "copy",
        .description = "Copies state.",
        .label = "Copy state",
        .icon = "copy",
        .category = "data",
        .handles = (const char *const[]){"found", "missing", NULL},
        .toolable = true,
        .tool_exposure = TENON_JSON({"slug": "copy_state"}),
        .run = copy,
    },
    {.name = "gate", .description = "Waits for approval.", .require_approval = true, .run = gate},
    {
        .name = "spread",
        .description = "Lists the results of two branches as they end.",
        .handles = (const char *const[]){"item", "default", NULL},
        .run = spread,
    },
    {0},
};

const tenon_plugin tenon_this_plugin = {
    .name = "conformance",
    .version = "0.1.0",
    .tools = tools,
    .nodes = nodes,
    .needs = TENON_JSON({"model": true, "tools": ["double"]}),
};
