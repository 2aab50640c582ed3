// Memory, formatting and errors.

#define _POSIX_C_SOURCE 200809L

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "abi.h"

tenon_failure tenon_error = {"guest_error", "it returned NULL without calling tenon_fail"};

void *tenon_allocate_(size_t bytes) {
    void *memory = bytes < SIZE_MAX ? calloc(bytes + 1, 1) : NULL;
    if (!memory) abort();
    return memory;
}

char *tenon_vformat_(const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, arguments);
    if (length < 0) abort();
    char *text = tenon_allocate_((size_t)length);
    vsnprintf(text, (size_t)length + 1, format, again);
    va_end(again);
    return text;
}

char *tenon_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = tenon_vformat_(format, arguments);
    va_end(arguments);
    return text;
}

const char *tenon_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tenon_error = (tenon_failure){"guest_error", tenon_vformat_(format, arguments)};
    va_end(arguments);
    return NULL;
}

const char *tenon_invalid_input(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tenon_error = (tenon_failure){"invalid_input", tenon_vformat_(format, arguments)};
    va_end(arguments);
    return NULL;
}

// The length of the UTF-8 character at `text`, or 0 at a malformed one or at the end.
static size_t character_length(const char *text) {
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80) return bytes[0] != 0;
    if (bytes[0] < 0xC2 || bytes[0] > 0xF4) return 0;
    size_t length = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7Fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (bytes[i] & 0x3Fu);
    }
    bool is_overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
    return is_overlong || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF) ? 0 : length;
}

abi_string tenon_lower_(const char *text) {
    if (!text) text = "";
    size_t valid = 0;
    for (size_t step; (step = character_length(text + valid));) valid += step;
    if (!text[valid]) return (abi_string){text, valid};

    char *repaired = tenon_allocate_(strlen(text) * strlen(REPLACEMENT)), *end = repaired;
    while (*text) {
        size_t length = character_length(text);
        end = length ? (char *)memcpy(end, text, length) + length : stpcpy(end, REPLACEMENT);
        text += length ? length : 1;
    }
    return (abi_string){repaired, (size_t)(end - repaired)};
}
