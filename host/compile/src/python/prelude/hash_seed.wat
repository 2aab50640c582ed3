;; Fixes the seed of CPython's hashes, so that the order of a set is the same in every build of the engine.
;; componentize-py passes no variables to CPython, but it starts each native extension before CPython.
(module
  (@dylink.0 (mem-info (memory 17 0)) (needed "libc.so"))
  (import "env" "memory" (memory 0))
  (import "env" "__memory_base" (global $texts i32))
  (import "env" "setenv" (func $setenv (param i32 i32 i32) (result i32)))

  ;; With a seed of 0, each XML parser would ask the host for a random one.
  (data (global.get $texts) "PYTHONHASHSEED\00" "1\00")

  (func (export "__wasm_call_ctors")
    (drop (call $setenv (global.get $texts) (i32.add (global.get $texts) (i32.const 15)) (i32.const 1))))
)
