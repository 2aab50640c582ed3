// The one PHP request, which starts before the first snapshot and ends with each call.

#include "engine.h"

#include <Zend/zend_builtin_functions.h>
#include <Zend/zend_exceptions.h>
#include <ext/standard/basic_functions.h>
#include <main/SAPI.h>
#include <main/php_main.h>

// The sandbox enforces the limits of time and memory. At PCRE's own limits, a match would fail silently.
static const char SETTINGS[] = "memory_limit=-1\nmax_execution_time=0\npcre.backtrack_limit=2000000000\n"
                               "pcre.recursion_limit=2000000000\nhtml_errors=0\ndisplay_errors=0\n"
                               "log_errors=0\nregister_argc_argv=0\nimplicit_flush=1\ndate.timezone=UTC\n"
                               // With an `S`, compiling any mention of `$_SERVER` would read the clock.
                               "variables_order=GPC\n"
                               // With this cache, so would each `require`.
                               "realpath_cache_size=0\n";

static void (*report_error)(int, zend_string *, const uint32_t, zend_string *);
// The first fatal error's message, file, line and backtrace.
static zval fatal_error[4];

static size_t write_output(const char *text, size_t length) {
    tenon_print(LEVEL_INFO, text, length);
    return length;
}

static void log_message(const char *message, int type) { tenon_log(LEVEL_WARN, message, strlen(message)); }

static void send_header(sapi_header_struct *header, void *context) {}

// Libraries take the name `cli` to mean that there is no web request.
static sapi_module_struct sapi = {
    .name = "cli",
    .pretty_name = "Tenon",
    .ub_write = write_output,
    .sapi_error = zend_error,
    .send_header = send_header,
    .log_message = log_message,
    .php_ini_ignore = 1,
    .phpinfo_as_text = 1,
};

static bool has_failed(void) { return !Z_ISUNDEF(fatal_error[0]); }

static void note_error(int type, zend_string *file, const uint32_t line, zend_string *message) {
    if (type & E_FATAL_ERRORS && !has_failed()) {
        ZVAL_STR_COPY(&fatal_error[0], message);
        ZVAL_STR_COPY(&fatal_error[1], file ? file : ZSTR_EMPTY_ALLOC());
        ZVAL_LONG(&fatal_error[2], line);
        zend_fetch_debug_backtrace(&fatal_error[3], 0, DEBUG_BACKTRACE_IGNORE_ARGS, 0);
    }
    report_error(type, file, line, message);
}

static zif_handler php_exit;
static zval exit_trace;

// The stack is gone by the time that an `exit` is reported.
static ZEND_NAMED_FUNCTION(note_exit) {
    if (Z_ISUNDEF(exit_trace)) zend_fetch_debug_backtrace(&exit_trace, 0, DEBUG_BACKTRACE_IGNORE_ARGS, 0);
    php_exit(INTERNAL_FUNCTION_PARAM_PASSTHRU);
}

// The prelude leaves the first object ids to the script, in which `var_dump` then prints what PHP itself would.
#define SCRIPT_OBJECT_IDS 512

static void reserve_object_ids(void) {
    zend_objects_store *store = &EG(objects_store);
    for (; store->top <= SCRIPT_OBJECT_IDS; store->top++) {
        SET_OBJ_BUCKET_NUMBER(store->object_buckets[store->top], store->top + 1);
    }
}

static void release_object_ids(void) {
    static bool is_released;
    if (is_released) return;
    is_released = true;
    ZEND_OBJECTS_STORE_ADD_TO_FREE_LIST(SCRIPT_OBJECT_IDS);
    EG(objects_store).free_list_head = 1;
}

void tenon_start(void) {
    static sigjmp_buf unused_jump;
    static zend_module_entry module = {STANDARD_MODULE_HEADER, "tenon", tenon_import_functions, NULL, NULL, NULL,
                                       NULL, NULL, NULL, STANDARD_MODULE_PROPERTIES};
    sapi_startup(&sapi);
    sapi.ini_entries = SETTINGS;
    sapi.additional_functions = tenon_script_functions;
    if (php_module_startup(&sapi, &module) == FAILURE || php_request_startup() == FAILURE) __builtin_trap();
    SG(request_info).no_headers = 1;
    PG(during_request_startup) = 0;
    EG(bailout) = &unused_jump;
    reserve_object_ids();
    report_error = zend_error_cb;
    zend_error_cb = note_error;
    zend_internal_function *exit = zend_hash_str_find_ptr(CG(function_table), ZEND_STRL("exit"));
    php_exit = exit->handler;
    exit->handler = note_exit;
}

bool tenon_call(const char *name, uint32_t count, zval *arguments, zval *result) {
    zend_function *function = zend_hash_str_find_ptr(EG(function_table), name, strlen(name));
    if (function) zend_call_known_function(function, NULL, NULL, result, count, arguments, NULL);
    return function;
}

// A fatal error in one stage comes back here, and goes on with the next stage.
static void shut_down(void) {
    static void (*const stages[])(void) = {php_call_shutdown_functions, zend_call_destructors, php_output_end_all,
                                           tenon_flush_printed};
    static size_t next;
    EG(flags) |= EG_FLAGS_IN_SHUTDOWN;
    EG(delayed_oom).state = ZEND_OOM_STATE_NONE;
    while (next < sizeof stages / sizeof *stages) stages[next++]();
}

void tenon_end_request(void) {
    shut_down();
    if (has_failed()) tenon_bail_out();
}

// The host explains a trap with the error that was logged just before it.
_Noreturn void tenon_bail_out(void) {
    static bool is_explaining;
    zval explained;
    EG(current_execute_data) = NULL;
    zend_clear_exception();
    shut_down();
    ZVAL_COPY(&explained, &fatal_error[0]);
    if (!is_explaining) {
        is_explaining = true;
        if (has_failed()) {
            tenon_call("tenon\\internal\\explain_fatal_error", 4, fatal_error, &explained);
        } else {
            tenon_call("tenon\\internal\\explain_exit", !Z_ISUNDEF(exit_trace), &exit_trace, &explained);
        }
    }
    zend_string *message = zend_strpprintf(0, "Fatal error: %s", ZSTR_VAL(zval_get_string(&explained)));
    tenon_log(LEVEL_ERROR, ZSTR_VAL(message), ZSTR_LEN(message));
    __builtin_trap();
}

static zend_op_array *compile(zend_string *code, const char *file) {
    zend_op_array *script = zend_compile_string(code, file, ZEND_COMPILE_POSITION_AT_OPEN_TAG);
    if (script) return script;
    if (EG(exception)) zend_exception_error(EG(exception), E_ERROR);
    tenon_bail_out();
}

void tenon_load(zend_string *code, const char *file, zval *result) {
    zend_execute_data *caller = EG(current_execute_data);
    EG(current_execute_data) = NULL;
    zend_execute(compile(code, file), result);
    if (EG(exception) && !Z_ISUNDEF(EG(user_exception_handler))) zend_user_exception_handler();
    if (EG(exception)) zend_exception_error(EG(exception), E_ERROR);
    if (has_failed()) tenon_bail_out();
    EG(current_execute_data) = caller;
}

// load(string $code, string $file): mixed
NATIVE(load) {
    zend_string *code, *file;
    if (zend_parse_parameters(ZEND_NUM_ARGS(), "SP", &code, &file) == FAILURE) RETURN_THROWS();
    tenon_load(code, ZSTR_VAL(file), return_value);
    if (Z_ISUNDEF_P(return_value)) RETURN_NULL();
}

// compile(string $code, string $file): int declares the script's functions and classes, and runs nothing.
NATIVE(compile) {
    zend_string *code, *file;
    if (zend_parse_parameters(ZEND_NUM_ARGS(), "SP", &code, &file) == FAILURE) RETURN_THROWS();
    RETURN_LONG((uintptr_t)compile(code, ZSTR_VAL(file)));
}

// execute(int $script, ?object $self = null): mixed runs a compiled script in the global scope, with `$self` as `$this`.
NATIVE(execute) {
    zend_long address;
    zend_object *self = NULL;
    ZEND_PARSE_PARAMETERS_START(1, 2)
        Z_PARAM_LONG(address)
        Z_PARAM_OPTIONAL
        Z_PARAM_OBJ_OR_NULL(self)
    ZEND_PARSE_PARAMETERS_END();
    zend_op_array *script = (zend_op_array *)(uintptr_t)address;
    script->scope = self ? self->ce : NULL;
    uint32_t kind = ZEND_CALL_TOP_CODE | ZEND_CALL_HAS_SYMBOL_TABLE | (self ? ZEND_CALL_HAS_THIS : 0);
    zend_execute_data *frame = zend_vm_stack_push_call_frame(kind, (zend_function *)script, 0, self);
    frame->symbol_table = &EG(symbol_table);
    release_object_ids();
    zend_init_code_execute_data(frame, script, return_value);
    zend_execute_ex(frame);
    zend_vm_stack_free_call_frame(frame);
}

// remove_functions(string $names): void makes room for the prelude's functions of those names.
NATIVE(remove_functions) {
    zend_string *names;
    if (zend_parse_parameters(ZEND_NUM_ARGS(), "S", &names) == FAILURE) RETURN_THROWS();
    zend_disable_functions(ZSTR_VAL(names));
}

// array_id(array $array): int is the same for two arrays only while they share their storage.
NATIVE(array_id) {
    HashTable *array;
    if (zend_parse_parameters(ZEND_NUM_ARGS(), "h", &array) == FAILURE) RETURN_THROWS();
    RETURN_LONG((uintptr_t)array);
}

// set_response_header(array $lines): void sets `$http_response_header` in the nearest scope outside the prelude.
NATIVE(set_response_header) {
    zval *lines;
    if (zend_parse_parameters(ZEND_NUM_ARGS(), "a", &lines) == FAILURE) RETURN_THROWS();
    zend_execute_data *own = EG(current_execute_data), *frame = own;
    while (frame && !(frame->func && ZEND_USER_CODE(frame->func->type) &&
                      !zend_string_starts_with_literal(frame->func->op_array.filename, "tenon:"))) {
        frame = frame->prev_execute_data;
    }
    EG(current_execute_data) = frame;
    if (zend_set_local_var_str(ZEND_STRL("http_response_header"), lines, false) == SUCCESS) Z_TRY_ADDREF_P(lines);
    EG(current_execute_data) = own;
}

const zend_function_entry tenon_script_functions[] = {
    ENTRY(load) ENTRY(compile) ENTRY(execute) ENTRY(remove_functions) ENTRY(array_id)
    ENTRY(set_response_header) ZEND_FE_END};
