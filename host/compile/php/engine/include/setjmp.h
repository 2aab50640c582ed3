// PHP jumps only to abandon a request after a fatal error. Every call has its own instance, so the jump can end
// the call instead, and the engine needs no wasm exceptions.

#ifndef TENON_SETJMP_H
#define TENON_SETJMP_H

typedef char jmp_buf[1], sigjmp_buf[1];

_Noreturn void tenon_bail_out(void);

#define sigsetjmp(buffer, mask) ((void)(buffer), 0)
#define siglongjmp(buffer, value) tenon_bail_out()

#endif
