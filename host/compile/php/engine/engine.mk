# Adds the engine to the makefile that PHP's `configure` wrote.

include Makefile
.SILENT:

# PHP compiles through libtool, which only has to drop its own two options here.
LIBTOOL = sh -c 'shift; exec "$$@"'
EXTRA_CFLAGS = -include compat.h
OWN_OBJECTS = exports.o imports.o log.o memory.o request.o system.o

$(OWN_OBJECTS): %.o: %.c engine.h
	$(CC) $(COMMON_FLAGS) -O2 -g0 -Wall -Werror -c $< -o $@

# `number_format` compares its decimals with a negated `sizeof`, which gives "0" unless that has 64 bits too.
ext/standard/math.lo: EXTRA_CFLAGS += '-Dsizeof(operand)=((unsigned long long)sizeof(operand))'

# `php://temp` would move to a real file as it grows, and `system.c` keeps it in memory.
main/streams/memory.lo: EXTRA_CFLAGS += -D_php_stream_fopen_temporary_file=tenon_open_temporary_file
main/streams/memory.lo: engine.mk

php.a: $(PHP_GLOBAL_OBJS) main/internal_functions.lo
	rm -f $@ && $(AR) rcs $@ $^

# Zig puts the stack first, so that overflowing it traps.
engine.wasm: $(OWN_OBJECTS) php.a
	$(CC) -O2 -s -mexec-model=reactor -Wl,--import-memory,-z,stack-size=$(STACK_BYTES) $^ \
		-lwasi-emulated-getpid -lwasi-emulated-process-clocks -lwasi-emulated-signal -o $@
