// The system calls under WASI's libc, on Tenon's own imports. With these, the engine imports no WASI.
//
// The only file is /dev/urandom, from which PHP takes all its randomness. The prelude supplies other files.

#include "engine.h"

#include <main/php_memory_streams.h>
#include <wasi/api.h>

#define SYSTEM_CALL(name) int32_t __imported_wasi_snapshot_preview1_##name
#define NANOS_PER_MILLI 1000000
#define NANOS_PER_MICRO 1000
// The most that the host gives at once.
#define MAX_RANDOM_BYTES 65536

enum { STDIN, STDOUT, STDERR, DEVICES, RANDOM };

static const char DEVICES_PATH[] = "/dev", RANDOM_NAME[] = "urandom";

IMPORT("context", "now") uint64_t context_now(void);
IMPORT("context", "random") void context_random(size_t, abi_string *);
IMPORT("tasks", "sleep") uint32_t tasks_sleep(uint64_t);
IMPORT("tasks", "wait") void tasks_wait(uint32_t);

SYSTEM_CALL(clock_time_get)(int32_t clock, int64_t precision, uint64_t *time) {
    static uint64_t latest;
    // The garbage collector times itself by this clock, which must not fill the journal or spoil a snapshot.
    if (clock != __WASI_CLOCKID_REALTIME) return *time = 0;
    // The host's clock counts milliseconds, and code may divide by the time between two readings.
    uint64_t now = context_now() * NANOS_PER_MILLI;
    *time = latest = MAX(now, latest + NANOS_PER_MICRO);
    return 0;
}

// libc polls only in order to sleep.
SYSTEM_CALL(poll_oneoff)(const __wasi_subscription_t *wanted, __wasi_event_t *event, size_t count, size_t *events) {
    if (count != 1 || wanted->u.tag != __WASI_EVENTTYPE_CLOCK) return __WASI_ERRNO_NOTSUP;
    tasks_wait(tasks_sleep((wanted->u.u.clock.timeout + NANOS_PER_MILLI - 1) / NANOS_PER_MILLI));
    *event = (__wasi_event_t){.userdata = wanted->userdata, .type = __WASI_EVENTTYPE_CLOCK};
    *events = 1;
    return 0;
}

SYSTEM_CALL(fd_prestat_get)(int32_t file, __wasi_prestat_t *status) {
    *status = (__wasi_prestat_t){.u.dir.pr_name_len = sizeof DEVICES_PATH - 1};
    return file == DEVICES ? 0 : __WASI_ERRNO_BADF;
}

SYSTEM_CALL(fd_prestat_dir_name)(int32_t file, char *name, size_t length) {
    memcpy(name, DEVICES_PATH, length);
    return 0;
}

SYSTEM_CALL(path_open)(int32_t folder, int32_t lookup, const char *path, size_t length, int32_t open_flags,
                       int64_t rights, int64_t inherited_rights, int32_t flags, int32_t *opened) {
    *opened = RANDOM;
    return strcmp(path, RANDOM_NAME) ? __WASI_ERRNO_NOENT : 0;
}

SYSTEM_CALL(fd_fdstat_get)(int32_t file, __wasi_fdstat_t *status) {
    *status = (__wasi_fdstat_t){.fs_filetype = __WASI_FILETYPE_CHARACTER_DEVICE, .fs_rights_base = -1};
    return 0;
}

SYSTEM_CALL(fd_filestat_get)(int32_t file, __wasi_filestat_t *status) {
    *status = (__wasi_filestat_t){.filetype = __WASI_FILETYPE_CHARACTER_DEVICE};
    return 0;
}

SYSTEM_CALL(fd_read)(int32_t file, const __wasi_iovec_t *piece, size_t count, size_t *read) {
    abi_string bytes = {0};
    // The allocator asks for a key that is not zero as it starts, before it can hold the host's answer.
    if (file == RANDOM && !EG(active)) return memset(piece->buf, 1, *read = piece->buf_len), 0;
    if (file == RANDOM) context_random(MIN(piece->buf_len, MAX_RANDOM_BYTES), &bytes);
    memcpy(piece->buf, bytes.start, *read = bytes.length);
    zend_string_release(tenon_lift(bytes));
    return 0;
}

SYSTEM_CALL(fd_write)(int32_t file, const __wasi_ciovec_t *pieces, size_t count, size_t *written) {
    if (file != STDOUT && file != STDERR) return __WASI_ERRNO_BADF;
    for (*written = 0; count--; *written += pieces++->buf_len) {
        tenon_print(file == STDOUT ? LEVEL_INFO : LEVEL_WARN, (const char *)pieces->buf, pieces->buf_len);
    }
    return 0;
}

// With its own copy of the operations, the stream does not look like one that has yet to move.
php_stream *tenon_open_temporary_file(const char *folder, const char *prefix, zend_string **path) {
    static php_stream_ops operations;
    php_stream *stream = php_stream_memory_create(TEMP_STREAM_DEFAULT);
    operations = *stream->ops;
    stream->ops = &operations;
    return stream;
}

int gethostname(char *name, size_t length) { return errno = ENOSYS, -1; }

SYSTEM_CALL(environ_sizes_get)(size_t *count, size_t *bytes) { return *count = *bytes = 0; }

_Noreturn void __imported_wasi_snapshot_preview1_proc_exit(int32_t status) { tenon_bail_out(); }

#define ANSWER(name, error, ...) \
    SYSTEM_CALL(name)(__VA_ARGS__) { return __WASI_ERRNO_##error; }
#define PATH int32_t, const char *, size_t

ANSWER(environ_get, SUCCESS, char **, char *)
ANSWER(fd_close, SUCCESS, int32_t)
ANSWER(fd_fdstat_set_flags, SUCCESS, int32_t, int32_t)
ANSWER(fd_seek, SPIPE, int32_t, int64_t, int32_t, uint64_t *)
ANSWER(fd_tell, SPIPE, int32_t, uint64_t *)
ANSWER(fd_datasync, NOTSUP, int32_t)
ANSWER(fd_sync, NOTSUP, int32_t)
ANSWER(fd_filestat_set_size, NOTSUP, int32_t, int64_t)
ANSWER(fd_readdir, NOTSUP, PATH, int64_t, size_t *)
ANSWER(path_create_directory, NOENT, PATH)
ANSWER(path_remove_directory, NOENT, PATH)
ANSWER(path_unlink_file, NOENT, PATH)
ANSWER(path_rename, NOENT, PATH, PATH)
ANSWER(path_readlink, NOENT, PATH, char *, size_t, size_t *)
ANSWER(path_symlink, NOENT, const char *, size_t, PATH)
ANSWER(path_link, NOENT, int32_t, PATH, PATH)
ANSWER(path_filestat_get, NOENT, int32_t, PATH, void *)
ANSWER(path_filestat_set_times, NOENT, int32_t, PATH, int64_t, int64_t, int32_t)
ANSWER(sock_accept, NOTSOCK, int32_t, int32_t, int32_t *)
ANSWER(sock_recv, NOTSOCK, int32_t, void *, size_t, int32_t, size_t *, void *)
ANSWER(sock_send, NOTSOCK, int32_t, void *, size_t, int32_t, size_t *)
ANSWER(sock_shutdown, NOTSOCK, int32_t, int32_t)
