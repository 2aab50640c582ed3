// What the engine's own files share.

#ifndef TENON_ENGINE_H
#define TENON_ENGINE_H

#include <main/php.h>

#define IMPORT(interface, name) __attribute__((import_module("tenon:plugin/" interface "@0.1.0"), import_name(name)))

// The layouts of the canonical ABI.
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

typedef enum { LEVEL_DEBUG, LEVEL_INFO, LEVEL_WARN, LEVEL_ERROR } log_level;

// The functions in the namespace `Tenon\Native`.
#define NATIVE(name) static ZEND_NAMED_FUNCTION(native_##name)
#define ENTRY(name) ZEND_NS_NAMED_FE("Tenon\\Native", name, native_##name, any_arguments)
ZEND_BEGIN_ARG_INFO_EX(any_arguments, 0, 0, 0)
ZEND_END_ARG_INFO()
extern const zend_function_entry tenon_import_functions[], tenon_script_functions[];

// Takes ownership of a string that the host wrote.
zend_string *tenon_lift(abi_string string);
abi_string tenon_lower(const zend_string *string);

// A copy in which each byte that is not UTF-8 is written as `\xNN`.
zend_string *tenon_escape(const char *text, size_t length);
void tenon_log(log_level level, const char *text, size_t length);
// Logs each line that `text` completes.
void tenon_print(log_level level, const char *text, size_t length);
void tenon_flush_printed(void);

void tenon_start(void);
// Runs source as PHP's command line runs its main script.
void tenon_load(zend_string *code, const char *file, zval *result);
// Calls a function of the prelude, whose name is in lower case. Returns false if there is none.
bool tenon_call(const char *function, uint32_t count, zval *arguments, zval *result);
// Does what PHP does for a script at the end of its request.
void tenon_end_request(void);

#endif
