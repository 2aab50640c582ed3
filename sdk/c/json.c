// Reading JSON in place, without building a tree. Malformed text gives NULL or some value, and is
// never read past its end.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "abi.h"

#define SPACE " \t\r\n"
#define UNICODE_ESCAPE_LENGTH 6

// The letters that may follow a backslash, and what each stands for.
static const char ESCAPES[] = "\"\\/bfnrt", ESCAPED[] = "\"\\/\b\f\n\r\t";

static const char *skip_space(const char *at) { return at + strspn(at, SPACE); }

// Each `end_of` function gives the first byte after what begins at `at`, or NULL if that never ends.
static const char *end_of_string(const char *at) {
    for (at++; *at != '"'; at++) {
        if (*at == '\\') at++;
        if (!*at) return NULL;
    }
    return at + 1;
}

static const char *end_of_value(const char *at) {
    if (*at == '"') return end_of_string(at);
    if (*at != '{' && *at != '[') {
        size_t length = strcspn(at, ",]}" SPACE);
        return length ? at + length : NULL;
    }
    for (size_t depth = 0; at && *at;) {
        if (*at == '{' || *at == '[') depth++;
        if ((*at == '}' || *at == ']') && --depth == 0) return at + 1;
        at = *at == '"' ? end_of_string(at) : at + 1;
    }
    return NULL;
}

static tenon_json copy_of_value(const char *at) {
    const char *end = at ? end_of_value(at) : NULL;
    return end ? memcpy(tenon_allocate_((size_t)(end - at)), at, (size_t)(end - at)) : NULL;
}

// The number in a \uXXXX at `at`, or -1.
static long unicode_escape(const char *at) {
    if (at[0] != '\\' || at[1] != 'u') return -1;
    char digits[5] = {0};
    strncpy(digits, at + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

static char *write_utf8(char *to, long code) {
    static const unsigned char LEADS[] = {0x00, 0xC0, 0xE0, 0xF0};
    if (code == 0 || (code >= 0xD800 && code <= 0xDFFF)) code = 0xFFFD;
    int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)(LEADS[trailing] | code >> 6 * trailing);
    while (trailing--) *to++ = (char)(0x80 | (code >> 6 * trailing & 0x3F));
    return to;
}

static char *decode_string(const char *at) {
    const char *end = *at == '"' ? end_of_string(at) : NULL;
    if (!end) return NULL;
    char *text = tenon_allocate_((size_t)(end - at)), *to = text;
    for (at++; at < end - 1;) {
        long code = unicode_escape(at);
        if (code >= 0) {
            at += UNICODE_ESCAPE_LENGTH;
            long low = code >= 0xD800 && code < 0xDC00 ? unicode_escape(at) : -1;
            if (low >= 0xDC00 && low <= 0xDFFF) {
                code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
                at += UNICODE_ESCAPE_LENGTH;
            }
            to = write_utf8(to, code);
        } else if (*at == '\\') {
            const char *escape = strchr(ESCAPES, at[1]);
            *to++ = escape ? ESCAPED[escape - ESCAPES] : at[1];
            at += 2;
        } else {
            *to++ = *at++;
        }
    }
    return text;
}

// Moves `*at` from an opening bracket, or from the end of a member, to the end of the next member.
// Returns where that member's value begins. In an object, `*key` is where its key does.
static const char *step(const char **at, bool is_object, const char **key) {
    const char *value = skip_space(*at);
    if (!*value || !strchr(",[{", *value)) return NULL;
    value = skip_space(value + 1);
    if (is_object) {
        *key = value;
        if (*value != '"' || !(value = end_of_string(value)) || *(value = skip_space(value)) != ':') return NULL;
        value = skip_space(value + 1);
    }
    const char *end = end_of_value(value);
    if (end) *at = end;
    return end ? value : NULL;
}

bool tenon_next(tenon_member *member) {
    const char *start = skip_space(member->of ? member->of : ""), *key = NULL;
    if (*start != '{' && *start != '[') return false;
    if (!member->rest_) member->rest_ = start;
    member->value = copy_of_value(step(&member->rest_, *start == '{', &key));
    member->key = member->value && key ? decode_string(key) : NULL;
    return member->value != NULL;
}

static const char *find_member(const char *at, const char *name, size_t length) {
    bool is_object = *at == '{';
    if (!is_object && (*at != '[' || !length || length > 9 || strspn(name, "0123456789") < length)) return NULL;
    long position = is_object ? 0 : atol(name);
    for (const char *key, *value; (value = step(&at, is_object, &key));) {
        char *text = is_object ? decode_string(key) : NULL;
        bool is_wanted = text ? strlen(text) == length && !memcmp(text, name, length) : position-- == 0;
        free(text);
        if (is_wanted) return value;
    }
    return NULL;
}

tenon_json tenon_get(tenon_json value, const char *path) {
    if (value) value = skip_space(value);
    while (value && *path) {
        size_t length = strcspn(path, ".");
        value = find_member(value, path, length);
        path += length + (path[length] == '.');
    }
    return copy_of_value(value);
}

const char *tenon_string(tenon_json value, const char *fallback) {
    const char *text = value ? decode_string(skip_space(value)) : NULL;
    return text ? text : fallback;
}

double tenon_number(tenon_json value, double fallback) {
    const char *at = skip_space(value ? value : "");
    return *at == '-' || (*at >= '0' && *at <= '9') ? strtod(at, NULL) : fallback;
}

bool tenon_bool(tenon_json value, bool fallback) {
    const char *at = skip_space(value ? value : "");
    return !strncmp(at, "true", 4) || (strncmp(at, "false", 5) && fallback);
}

static bool is_control(char byte) { return (unsigned char)byte < ' '; }

static bool needs_backslash(char byte) { return byte == '"' || byte == '\\'; }

tenon_json tenon_quote(const char *text) {
    if (!text) return "null";
    text = tenon_lower_(text).start;
    size_t length = 2;
    for (const char *at = text; *at; at++) {
        length += is_control(*at) ? UNICODE_ESCAPE_LENGTH : 1u + needs_backslash(*at);
    }
    char *quoted = tenon_allocate_(length), *to = quoted;
    *to++ = '"';
    for (; *text; text++) {
        if (needs_backslash(*text)) *to++ = '\\';
        if (is_control(*text)) {
            to += snprintf(to, UNICODE_ESCAPE_LENGTH + 1, "\\u%04x", (unsigned)*text);
        } else {
            *to++ = *text;
        }
    }
    *to = '"';
    return quoted;
}
