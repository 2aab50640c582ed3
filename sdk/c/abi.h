// What the SDK's own files share: the canonical ABI's layouts, and memory. Not for plugins.

#ifndef TENON_ABI_H
#define TENON_ABI_H

#include <stdarg.h>

#include "tenon.h"

// The three bytes of U+FFFD.
#define REPLACEMENT "\xEF\xBF\xBD"

typedef struct {
    const char *start;
    size_t length;
} abi_string;

typedef struct {
    void *items;
    size_t count;
} abi_list;

typedef struct {
    bool is_some;
    abi_string value;
} abi_option;

typedef struct {
    uint16_t status;
    abi_string url;
    abi_list headers;
    abi_string body;
} abi_response;

// Every `result<_, error>` of the world. All payloads are aligned to four bytes.
typedef struct {
    bool is_error;
    union {
        struct {
            abi_string kind, message;
        } error;
        abi_string string;
        abi_option option;
        abi_list list;
        abi_response response;
        bool flag;
    };
} abi_result;

// Zeroed memory, with one more zero byte after it.
void *tenon_allocate_(size_t bytes);
char *tenon_vformat_(const char *format, va_list arguments);
// Text as the host takes it, which is only as valid UTF-8. NULL gives the empty string.
abi_string tenon_lower_(const char *text);

#endif
