;; Joins the QuickJS runtime to Tenon. An export named `MODULE#NAME` satisfies that import of the
;; other modules; the WASI imports that have none here trap.
(module
  (import "env" "memory" (memory 0))
  (import "env" "stack_size" (global $stack_size i32))
  (import "tenon:plugin/context@0.1.0" "now" (func $now (result i64)))
  (import "runtime" "__wasm_apply_data_relocs" (func $relocate_runtime))
  (import "runtime" "init" (func $init (param i32 i32 i32 i32 i32 i32 i32 i32) (result i32)))
  (import "bindings" "__wasm_apply_data_relocs" (func $relocate_bindings))
  (import "bindings" "__wasm_call_ctors" (func $register_bindings))
  (import "bindings" "load" (func $load (param i32 i32 i32 i32) (result i32)))
  (import "bindings" "load-plugin" (func $load_plugin (param i32 i32 i32 i32) (result i32)))
  (import "bindings" "[async-lift]idle" (func $idle (result i32)))

  (func (export "tenon:js/snapshot#boot") (param i32 i32 i32 i32) (result i32)
    (call $relocate_runtime)
    (call $relocate_bindings)
    (call $register_bindings)
    (call $with_memory
      ;; No entry path, and garbage collection on.
      (call $init (local.get 0) (local.get 1) (local.get 2) (local.get 3)
        (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0))))

  (func (export "tenon:js/snapshot#load") (param i32 i32 i32 i32) (result i32)
    (call $with_memory (call $load (local.get 0) (local.get 1) (local.get 2) (local.get 3))))

  (func (export "tenon:js/snapshot#load-plugin") (param i32 i32 i32 i32) (result i32)
    (call $with_memory (call $load_plugin (local.get 0) (local.get 1) (local.get 2) (local.get 3))))

  ;; Turns a `result<_, string>` into a `result<list<u8>, string>`, which has the same layout.
  (func $with_memory (param $result i32) (result i32)
    (if (i32.eqz (i32.load8_u (local.get $result)))
      (then
        (i32.store offset=4 (local.get $result) (global.get $stack_size))
        (i32.store offset=8 (local.get $result)
          (i32.sub (i32.shl (memory.size) (i32.const 16)) (global.get $stack_size)))))
    (local.get $result))

  ;; The runtime runs its job queue only after an async export, so an empty one is called.
  (func (export "tenon:js/jobs#drain") (drop (call $idle)))
  (func (export "[export]$root#[task-return]idle"))

  (func (export "wasi:clocks/wall-clock@0.2.0#now") (param $time i32) (local $milliseconds i64)
    (local.set $milliseconds (call $now))
    (i64.store (local.get $time) (i64.div_u (local.get $milliseconds) (i64.const 1000)))
    (i32.store offset=8 (local.get $time)
      (i32.mul (i32.wrap_i64 (i64.rem_u (local.get $milliseconds) (i64.const 1000))) (i32.const 1000000))))

  (func (export "wasi:clocks/monotonic-clock@0.2.0#now") (result i64)
    (i64.mul (call $now) (i64.const 1000000)))

  (func (export "wasi:cli/environment@0.2.0#get-environment") (param $list i32)
    (i32.store (local.get $list) (i32.const 4))
    (i32.store offset=4 (local.get $list) (i32.const 0)))

  (func (export "wasi:random/insecure-seed@0.2.9#insecure-seed") (param $seed i32)
    (memory.fill (local.get $seed) (i32.const 0) (i32.const 16)))

  ;; No module can be found, which the script sees as an exception.
  (func (export "local:init/module-loader#resolve") (param i32 i32 i32 i32) (param $result i32)
    (i32.store (local.get $result) (i32.const 1))
    (i32.store offset=4 (local.get $result) (i32.const 1))
    (i32.store offset=8 (local.get $result) (i32.const 0)))

  (func (export "wasi_snapshot_preview1#reset_adapter_state"))
)
