# shellcheck shell=bash
# What the test adds to a page's shell.

exits_with() {
    local status=0
    "${@:2}" || status=$?
    ((status == $1)) || { echo "the exit status was $status, and not $1" && false; }
}

wait_until() {
    local deadline=$((SECONDS + 60))
    until "$@" 2>/dev/null; do
        ((SECONDS < deadline)) || { echo "gave up waiting until: $*" && false; }
        sleep 0.05
    done
}

listening() {
    (: <>"/dev/tcp/127.0.0.1/$1")
}

start_registry() {
    echo "{version: 0.1, storage: {inmemory: {}}, http: {addr: '127.0.0.1:$1'}}" >~/registry.yml
    PATH=$TOOLS/registry/debian/usr/bin:$DEVELOPER_PATH docker-registry serve ~/registry.yml >~/registry.log 2>&1 &
    wait_until listening "$1"
}

# Puts the Go that scripts/build-foreign-guests uses on the PATH. Its builds are cached and repeatable.
use_go() {
    local installed=("$TOOLS"/go-*/bin) program
    program=$(PATH=${installed[-1]}:$DEVELOPER_PATH type -P go)
    PATH=$PATH:${program%/*}
    export GOCACHE=$TARGET/go-cache GOTOOLCHAIN=local GOFLAGS=-trimpath
}

# Puts the Zig of scripts/install-zig on the PATH.
use_zig() {
    local installed=("$TOOLS"/zig-*/ziglang)
    PATH=$PATH:${installed[-1]}
    export ZIG_GLOBAL_CACHE_DIR=$TARGET/zig-cache
}

# Prints the id of a new run that has paused. The arguments are those of `tenon`.
paused_run() {
    exits_with 3 tenon --json "$@" | jq -r .run_id
}

# Prints the page's blocks in this language.
example() {
    local fence='```'
    sed -n "/^$fence$1\$/,/^$fence\$/{/^$fence/!p}" "$PAGE"
}
