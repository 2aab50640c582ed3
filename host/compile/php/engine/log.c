// Turns what PHP prints into lines of the run's log.

#include "engine.h"

#include <Zend/zend_smart_str.h>
#include <ext/standard/html.h>

IMPORT("log", "write") void log_write(log_level, const char *, size_t);

#define MAX_LINE_BYTES (1 << 20)

static smart_str unfinished_lines[LEVEL_ERROR + 1];

zend_string *tenon_escape(const char *text, size_t length) {
    smart_str escaped = {0};
    for (size_t start = 0, end = 0; start < length; start = end) {
        zend_result status;
        php_next_utf8_char((const unsigned char *)text, length, &end, &status);
        if (status == SUCCESS) {
            smart_str_appendl(&escaped, text + start, end - start);
        } else {
            smart_str_append_printf(&escaped, "\\x%02X", (unsigned char)text[start]);
            end = start + 1;
        }
    }
    return smart_str_extract(&escaped);
}

void tenon_log(log_level level, const char *text, size_t length) {
    zend_string *escaped = tenon_escape(text, length);
    log_write(level, ZSTR_VAL(escaped), ZSTR_LEN(escaped));
    zend_string_release(escaped);
}

static void end_line(log_level level) {
    zend_string *line = smart_str_extract(&unfinished_lines[level]);
    tenon_log(level, ZSTR_VAL(line), ZSTR_LEN(line));
    zend_string_release(line);
}

void tenon_print(log_level level, const char *text, size_t length) {
    const char *end = text + length;
    for (const char *line_end; (line_end = memchr(text, '\n', end - text)); text = line_end + 1) {
        smart_str_appendl(&unfinished_lines[level], text, line_end - text);
        end_line(level);
    }
    if (text < end) smart_str_appendl(&unfinished_lines[level], text, end - text);
    // The host must count endless output that has no line end.
    if (smart_str_get_len(&unfinished_lines[level]) > MAX_LINE_BYTES) end_line(level);
}

void tenon_flush_printed(void) {
    for (log_level level = LEVEL_DEBUG; level <= LEVEL_ERROR; level++) {
        if (unfinished_lines[level].s) end_line(level);
    }
}
