;; Joins CPython to Tenon. An export named `MODULE#NAME` satisfies that import of the other modules;
;; the WASI imports that have none here trap.
(module
  (import "tenon:plugin/context@0.1.0" "now" (func $host_now (result i64)))
  (import "tenon:plugin/context@0.1.0" "random" (func $random (param i32 i32)))
  (import "env" "cabi_realloc" (func $realloc (param i32 i32 i32 i32) (result i32)))
  (import "env" "memory" (memory 0))
  (import "engine" "tenon:python/loader#load" (func $load (param i32 i32 i32 i32 i32 i32) (result i32)))
  (import "engine" "cabi_post_tenon:python/loader#load" (func $after_load (param i32)))

  ;; The stack is the first megabyte, and is in no snapshot. The result is written at its far end.
  (func (export "tenon:python/snapshot#load") (param i32 i32 i32 i32 i32 i32) (result i32) (local $result i32)
    (local.set $result
      (call $load (local.get 0) (local.get 1) (local.get 2) (local.get 3) (local.get 4) (local.get 5)))
    (if (i32.or (i32.load8_u (local.get $result)) (i32.load offset=8 (local.get $result)))
      (then (return (local.get $result))))
    (call $after_load (local.get $result))
    (i32.store (i32.const 32) (i32.const 0))
    (i32.store (i32.const 36) (i32.const 0x100000))
    (i32.store (i32.const 40) (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 0x100000)))
    (i32.const 32))

  ;; An object begins with its reference count. The constant is `_Py_IMMORTAL_INITIAL_REFCNT` of CPython 3.14.
  (func (export "tenon:python/glue#make-immortal") (param $addresses i32) (param $length i32)
    (loop $next
      (if (local.get $length)
        (then
          (local.set $length (i32.sub (local.get $length) (i32.const 4)))
          (i32.store (i32.load (i32.add (local.get $addresses) (local.get $length))) (i32.const 0x50000000))
          (br $next)))))

  ;; The count is at address 16, which is also at the stack's far end.
  (func $observations (export "tenon:python/glue#observations") (result i32) (i32.load (i32.const 16)))
  (func $observe (i32.store (i32.const 16) (i32.add (call $observations) (i32.const 1))))
  (func $now (result i64) (call $observe) (call $host_now))

  ;; The body's length and bytes are at `BODY_ADDRESS`, the stack's far end. They are read before it gets
  ;; deep.
  (func (export "tenon:python/glue#read-body") (param $list i32) (local $length i32) (local $copy i32)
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
    (call $observe)
    (call $random (i32.wrap_i64 (local.get $length)) (local.get $list)))

  (func
    (export "wasi:cli/environment@0.2.0#get-arguments")
    (export "wasi:cli/environment@0.2.0#get-environment")
    (export "wasi:filesystem/preopens@0.2.0#get-directories")
    (param $empty_list i32)
    (i32.store (local.get $empty_list) (i32.const 4))
    (i32.store offset=4 (local.get $empty_list) (i32.const 0)))
)
