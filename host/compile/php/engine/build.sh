#!/usr/bin/env bash
# Builds Tenon's PHP engine, as one wasm module, from PHP's own source with no patch.
#
#   build.sh engine WORK FILE   writes the engine to FILE, and keeps in WORK what a later build can reuse
#   build.sh source WORK        only unpacks PHP's source in WORK, and prints its path
set -euo pipefail

readonly PHP_VERSION=8.4.27
readonly PHP_SHA256=dcf93923b0e38e0d5252b25b796520b5a47761a08b3488b6d0b5d1115764d3f0
readonly PHP_URLS=(
    "https://www.php.net/distributions/php-$PHP_VERSION.tar.xz"
    "http://deb.debian.org/debian/pool/main/p/php8.4/php8.4_$PHP_VERSION.orig.tar.xz"
)
# Zig brings clang, wasm-ld and wasi-libc in one download for every system.
readonly ZIG_VERSION=0.15.2
readonly EXTENSIONS=(bcmath ctype filter mbstring tokenizer)
# The headers of these features are there, so `configure` finds them, but they do not work in wasm.
readonly ABSENT='FUNC_ATTRIBUTE_IFUNC|FUNC_ATTRIBUTE_TARGET|ASM_GOTO|LIBDL|DLFCN_H|MMAP|FOPENCOOKIE|GLOB|GETRUSAGE'\
'|FUNC_GETHOSTBYNAME_R_6|GETHOSTBYNAME_R|RESOLV_H|ARPA_NAMESER_H|NET_IF_H|SYSLOG_H|PTY_H'\
'|SYS_IPC_H|SYS_MOUNT_H|SYS_STATFS_H|SYS_STATVFS_H|SYS_VFS_H|STATVFS'
# This is `STACK_BYTES` in the host.
readonly STACK_BYTES=$((1 << 20))

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
mkdir -p "$2"
work=$(cd "$2" && pwd)
source=$work/php-$PHP_VERSION

fail() {
    echo "$1" >&2
    exit 1
}

sha256() {
    python3 -c 'import hashlib, sys; print(hashlib.sha256(sys.stdin.buffer.read()).hexdigest())'
}

# Runs a command, and shows what it printed only if it fails.
quietly() {
    "$@" >"$work/log" 2>&1 || fail "$(tail -n 30 "$work/log")"
}

unpack_source() {
    [[ -d $source ]] && return
    local archive=$work/php.tar.xz url
    for url in "${PHP_URLS[@]}"; do
        if curl --fail --silent --location --connect-timeout 20 --output "$archive" "$url" &&
            [[ $(sha256 <"$archive") == "$PHP_SHA256" ]]; then
            rm -rf "$work/unpacking" && mkdir "$work/unpacking"
            tar --no-same-owner -xf "$archive" -C "$work/unpacking"
            mv "$work/unpacking/php-$PHP_VERSION" "$source"
            return
        fi
    done
    fail "cannot download PHP $PHP_VERSION with its checksum from ${PHP_URLS[*]}"
}

install_zig() {
    local folder=$work/zig-$ZIG_VERSION
    if [[ ! -d $folder ]]; then
        rm -rf "$folder.partial"
        quietly python3 -m pip install --no-compile --only-binary :all: --target "$folder.partial" "ziglang==$ZIG_VERSION"
        mv "$folder.partial" "$folder"
    fi
    # `configure` splits the compiler's command at spaces, so the path is relative to the objects' folder.
    zig=../zig-$ZIG_VERSION/ziglang/zig
    export ZIG_GLOBAL_CACHE_DIR=$work/zig-cache ZIG_LOCAL_CACHE_DIR=$work/zig-cache
}

configure() {
    cp -R "$here/include" compat
    # `_LP64` gives PHP and its date library 64-bit integers. Without bulk memory, short copies stay in wasm.
    quietly env CC="$zig cc -target wasm32-wasi -mcpu=mvp+sign_ext+nontrapping_fptoint" CFLAGS="-O2 -g0 -w" LDFLAGS= LIBS= \
        CPPFLAGS="-Icompat -D_LP64 $(printf -- '-D_WASI_EMULATED_%s ' GETPID MMAN PROCESS_CLOCKS SIGNAL)" \
        AR="$zig ar" RANLIB="$zig ranlib" "../php-$PHP_VERSION/configure" --host=wasm32-wasi --disable-all \
        --disable-cli --disable-cgi --disable-phpdbg --enable-embed=static --disable-zend-signals --without-pcre-jit \
        --disable-fiber-asm --without-pear --disable-ipv6 --disable-mbregex "${EXTENSIONS[@]/#/--enable-}"
    grep -Ev "^#define HAVE_($ABSENT) " main/php_config.h >configured.h
    cp configured.h main/php_config.h
}

for program in curl make python3 tar xz; do
    command -v "$program" >/dev/null || fail "this needs the program $program"
done
unpack_source
if [[ $1 == source ]]; then
    echo "$source"
    exit
fi

output=$(cd "$(dirname "$3")" && pwd)/$(basename "$3")
install_zig
objects=$work/objects-$(cat "$here"/build.sh "$here"/include/* | sha256)
mkdir -p "$objects" && cd "$objects"
[[ -f configured.h ]] || configure
cp "$here"/{*.[ch],engine.mk} .
quietly make -f engine.mk -j "$(getconf _NPROCESSORS_ONLN)" STACK_BYTES="$STACK_BYTES" engine.wasm
cp engine.wasm "$output.partial" && mv "$output.partial" "$output"
