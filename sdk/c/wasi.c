// The system calls under wasi-libc's stdio, time and getentropy, on Tenon's own imports. With these
// defined, a plugin imports no WASI and needs no adapter. It has no files and no environment.

#include <string.h>
#include <wasi/api.h>

#include "abi.h"

#define SYSTEM_CALL(name) int32_t __imported_wasi_snapshot_preview1_##name
#define NANOS_A_MILLI 1000000
#define STDOUT 1
#define STDERR 2

#pragma clang diagnostic ignored "-Wunused-parameter"

// stdout is buffered by the line, so that each write ends one.
SYSTEM_CALL(fd_write)(int32_t file, const __wasi_ciovec_t *pieces, size_t count, size_t *written) {
    if (file != STDOUT && file != STDERR) return __WASI_ERRNO_BADF;
    *written = 0;
    for (size_t i = 0; i < count; i++) *written += pieces[i].buf_len;
    char *text = tenon_allocate_(*written), *end = text;
    for (size_t i = 0; i < count; i++) end = (char *)memcpy(end, pieces[i].buf, pieces[i].buf_len) + pieces[i].buf_len;
    if (end > text && end[-1] == '\n') end[-1] = 0;
    if (*text) tenon_log(file == STDOUT ? TENON_INFO : TENON_WARN, "%s", text);
    return 0;
}

// A character device that cannot seek is a terminal to libc.
SYSTEM_CALL(fd_fdstat_get)(int32_t file, __wasi_fdstat_t *status) {
    *status = (__wasi_fdstat_t){.fs_filetype = __WASI_FILETYPE_CHARACTER_DEVICE};
    return file == STDOUT || file == STDERR ? 0 : __WASI_ERRNO_BADF;
}

SYSTEM_CALL(clock_time_get)(int32_t clock, int64_t precision, uint64_t *time) {
    *time = tenon_now() * NANOS_A_MILLI;
    return 0;
}

SYSTEM_CALL(random_get)(void *bytes, size_t length) {
    tenon_random(bytes, length);
    return 0;
}

SYSTEM_CALL(environ_sizes_get)(size_t *count, size_t *bytes) {
    *count = *bytes = 0;
    return 0;
}

SYSTEM_CALL(environ_get)(char **variables, char *text) { return 0; }

_Noreturn void __imported_wasi_snapshot_preview1_proc_exit(int32_t status) {
    tenon_log(TENON_ERROR, "the plugin called exit(%d); to fail, return tenon_fail(...)", status);
    __builtin_trap();
}

#define NO_FILE(name, ...) \
    SYSTEM_CALL(name)(int32_t file, ##__VA_ARGS__) { return __WASI_ERRNO_BADF; }

NO_FILE(fd_close)
NO_FILE(fd_fdstat_set_flags, int32_t flags)
NO_FILE(fd_prestat_dir_name, char *name, size_t length)
NO_FILE(fd_prestat_get, void *status)
NO_FILE(fd_read, void *pieces, size_t count, size_t *read)
NO_FILE(fd_seek, int64_t offset, int32_t whence, uint64_t *position)
NO_FILE(path_open, int32_t lookup, const char *path, size_t length, int32_t open_flags, int64_t rights,
        int64_t inherited_rights, int32_t flags, int32_t *opened)
