#include <ctype.h>

#include "tenon.h"

static tenon_json greet(tenon_json input) {
    const char *name = tenon_string(tenon_get(input, "name"), "");
    if (!*name) return tenon_invalid_input("the name is empty");
    return tenon_quote(tenon_format("Hello, %s!", name));
}

static const char *measure(tenon_json data) {
    int words = 0;
    for (const char *at = tenon_string(tenon_get(data, "text"), ""); *at; at++) {
        words += !isspace((unsigned char)at[0]) && (!at[1] || isspace((unsigned char)at[1]));
    }
    if (!tenon_state_set(tenon_string(tenon_get(data, "output_key"), ""), tenon_format("%d", words))) return NULL;
    return words > 10 ? "long" : "short";
}

static const tenon_tool tools[] = {
    {
        .name = "greet",
        .description = "Greets a person by name.",
        .input_schema = TENON_JSON({
            "type": "object",
            "properties": {"name": {"type": "string", "description": "Whom to greet."}},
            "required": ["name"]
        }),
        .idempotent = true,
        .run = greet,
    },
    {0},
};

static const tenon_node nodes[] = {
    {
        .name = "measure",
        .description = "Counts the words of a text. Leaves by `long` if there are more than ten.",
        .label = "Measure text",
        .handles = (const char *const[]){"short", "long", NULL},
        .config_schema = TENON_JSON({
            "type": "object",
            "properties": {
                "text": {"type": "string"},
                "output_key": {"type": "string", "description": "The state key that receives the count."}
            },
            "required": ["text", "output_key"]
        }),
        .run = measure,
    },
    {0},
};

const tenon_plugin tenon_this_plugin = {
    .name = "PLUGIN_NAME",
    .version = "0.1.0",
    .description = "Greets people and measures text",
    .tools = tools,
    .nodes = nodes,
};
