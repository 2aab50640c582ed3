// `mmap` for PHP's allocator, which asks for blocks that are aligned to 2 MB, and grows and shrinks them in place.

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define CHUNK_BYTES (2u << 20)
#define CHUNKS 2048
#define PAGE_BYTES 65536

// A chunk is `FOREIGN` if it is `malloc`'s, or lies beyond the end of the memory.
static enum : uint8_t { FOREIGN, USED, FREE } chunks[CHUNKS];

// The number of the first chunk that begins at or after `address`.
static size_t chunk_from(uint64_t address) { return (address + CHUNK_BYTES - 1) / CHUNK_BYTES; }

static size_t first_chunk_beyond_memory(void) { return chunk_from((uint64_t)__builtin_wasm_memory_size(0) * PAGE_BYTES); }

static bool is_available(size_t first, size_t end) {
    for (size_t chunk = first, beyond = first_chunk_beyond_memory(); chunk < end && chunk < beyond; chunk++) {
        if (chunks[chunk] != FREE) return false;
    }
    return end < CHUNKS;
}

// The host ends the call if the memory would pass its limit.
static bool take(size_t first, size_t end) {
    size_t pages = end * (CHUNK_BYTES / PAGE_BYTES), present = __builtin_wasm_memory_size(0);
    if (pages > present && __builtin_wasm_memory_grow(0, pages - present) == SIZE_MAX) return false;
    for (size_t chunk = first; chunk < end; chunk++) {
        // The allocator expects zeros only in a chunk's header.
        if (chunks[chunk] == FREE) memset((void *)(chunk * CHUNK_BYTES), 0, 4096);
        chunks[chunk] = USED;
    }
    return true;
}

void *mmap(void *wanted, size_t bytes, int protection, int flags, int file, off_t offset) {
    if (flags & MAP_STACK || file != -1) return errno = ENOTSUP, MAP_FAILED;
    if (wanted) {
        size_t first = chunk_from((uintptr_t)wanted), end = chunk_from((uint64_t)(uintptr_t)wanted + bytes);
        if (is_available(first, end) && take(first, end)) return wanted;
    }
    // PHP prints a message if extending a block fails, but not if it gets another place, which it then returns.
    if (wanted) return NULL;
    for (size_t first = 1, count = chunk_from(bytes); first + count < CHUNKS; first++) {
        if (is_available(first, first + count) && take(first, first + count)) return (void *)(first * CHUNK_BYTES);
    }
    return errno = ENOMEM, MAP_FAILED;
}

int munmap(void *start, size_t bytes) {
    if (!start) return 0;
    size_t end = chunk_from((uint64_t)(uintptr_t)start + bytes);
    for (size_t chunk = chunk_from((uintptr_t)start); chunk < end; chunk++) chunks[chunk] = FREE;
    return 0;
}

int madvise(void *start, size_t bytes, int advice) { return 0; }

int mprotect(void *start, size_t bytes, int protection) { return errno = ENOTSUP, -1; }
