// Wasm cannot switch stacks. `mmap` refuses a fiber its stack, so none of these is reached.

#ifndef TENON_UCONTEXT_H
#define TENON_UCONTEXT_H

#include <stddef.h>

typedef struct {
    void *uc_link;
    struct {
        void *ss_sp;
        size_t ss_size;
        int ss_flags;
    } uc_stack;
} ucontext_t;

#define getcontext(context) __builtin_trap()
#define makecontext(context, function, count) ((void)(function))
#define swapcontext(from, to) __builtin_trap()

#endif
