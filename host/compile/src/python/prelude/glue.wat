;; Joins CPython to Tenon. An export named `MODULE#NAME` satisfies that import of the other modules;
;; the WASI imports that have none here trap.
(module
  (import "tenon:plugin/context@0.1.0" "now" (func $now (result i64)))
  (import "tenon:plugin/context@0.1.0" "random" (func $random (param i32 i32)))
  (import "env" "cabi_realloc" (func $realloc (param i32 i32 i32 i32) (result i32)))
  (import "env" "memory" (memory 0))

  ;; The body's length and bytes are at `BODY_ADDRESS`, the stack's far end. They are read before it gets
  ;; deep.
  (func (export "tenon:python/body#read") (param $list i32) (local $length i32) (local $copy i32)
    (local.set $length (i32.load (i32.const 4096)))
    (local.set $copy (call $realloc (i32.const 0) (i32.const 0) (i32.const 1) (local.get $length)))
    (memory.copy (local.get $copy) (i32.const 4100) (local.get $length))
    (i32.store (local.get $list) (local.get $copy))
    (i32.store offset=4 (local.get $list) (local.get $length)))

  (func (export "wasi:clocks/wall-clock@0.2.0#now") (param $time i32)
    (call $store_time (local.get $time) (call $now)))
  (func (export "wasi:clocks/wall-clock@0.2.0#resolution") (param $time i32)
    (call $store_time (local.get $time) (i64.const 1)))
  (func $store_time (param $time i32) (param $milliseconds i64)
    (i64.store (local.get $time) (i64.div_u (local.get $milliseconds) (i64.const 1000)))
    (i32.store offset=8 (local.get $time)
      (i32.mul (i32.wrap_i64 (i64.rem_u (local.get $milliseconds) (i64.const 1000))) (i32.const 1000000))))

  (func (export "wasi:clocks/monotonic-clock@0.2.0#now") (result i64) (i64.mul (call $now) (i64.const 1000000)))
  (func (export "wasi:clocks/monotonic-clock@0.2.0#resolution") (result i64) (i64.const 1000000))

  (func (export "wasi:random/random@0.2.0#get-random-bytes") (param $length i64) (param $list i32)
    (call $random (i32.wrap_i64 (local.get $length)) (local.get $list)))

  (func
    (export "wasi:cli/environment@0.2.0#get-arguments")
    (export "wasi:cli/environment@0.2.0#get-environment")
    (export "wasi:filesystem/preopens@0.2.0#get-directories")
    (param $empty_list i32)
    (i32.store (local.get $empty_list) (i32.const 4))
    (i32.store offset=4 (local.get $empty_list) (i32.const 0)))
)
