;; Joins the QuickJS runtime to Tenon. An export named `MODULE#NAME` satisfies that import of the
;; other modules; the WASI imports that have none here trap.
(module
  (@dylink.0 (mem-info (memory 48 3) (table 1 0)))
  (import "env" "memory" (memory 0))
  (import "env" "__indirect_function_table" (table 0 funcref))
  (import "env" "__memory_base" (global $hooks i32))
  (import "env" "__table_base" (global $tracker_slot i32))
  (import "env" "stack_size" (global $stack_size i32))
  (import "tenon:plugin/context@0.1.0" "now" (func $now (result i64)))
  (import "tenon:plugin/web@0.1.0" "fits-double" (func $fits_double (param i32 i32) (result i32)))
  (import "quickjs" "JS_CallInternal" (func $call (param i32 i64 i64 i64 i32 i32 i32) (result i64)))
  (import "runtime" "__wasm_apply_data_relocs" (func $relocate_runtime))
  (import "runtime" "init" (func $init (param i32 i32 i32 i32 i32 i32 i32 i32) (result i32)))
  (import "runtime" "cabi_realloc" (func $realloc (param i32 i32 i32 i32) (result i32)))
  (import "bindings" "__wasm_apply_data_relocs" (func $relocate_bindings))
  (import "bindings" "__wasm_call_ctors" (func $register_bindings))
  (import "bindings" "step" (func $step (param i32 i32 i32 i32) (result i32)))
  (import "bindings" "[async-lift]idle" (func $idle (result i32)))

  (func (export "tenon:js/snapshot#boot") (param i32 i32 i32 i32) (result i32)
    (call $relocate_runtime)
    (call $relocate_bindings)
    (call $register_bindings)
    (call $with_memory
      ;; The arguments give no entry path, and turn garbage collection on.
      (call $init (local.get 0) (local.get 1) (local.get 2) (local.get 3)
        (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0))))

  (func (export "tenon:js/snapshot#step") (param i32 i32 i32 i32) (result i32)
    (call $step (local.get 0) (local.get 1) (local.get 2) (local.get 3))
    (call $fill_holes)
    (call $with_memory))

  ;; A call pays for each page that it writes to, and small free blocks are scattered over the whole heap.
  ;; Once they are used up, a call's allocations lie side by side.
  (func $fill_holes (local $size i32)
    (call $use_up (i32.const 12) (i32.const 2048))
    (local.set $size (i32.const 12))
    (loop $next
      (call $use_up (local.get $size) (i32.const 4))
      (br_if $next (i32.lt_u (local.tee $size (i32.add (local.get $size) (i32.const 16))) (i32.const 256)))))

  ;; Allocates blocks until `$run` in a row are neighbours. A block has four bytes of overhead.
  (func $use_up (param $size i32) (param $run i32) (local $block i32) (local $expected i32) (local $count i32)
    (loop $next
      (local.set $block (call $realloc (i32.const 0) (i32.const 0) (i32.const 1) (local.get $size)))
      (local.set $count
        (select (i32.add (local.get $count) (i32.const 1)) (i32.const 0) (i32.eq (local.get $block) (local.get $expected))))
      (local.set $expected (i32.add (local.get $block) (i32.add (local.get $size) (i32.const 4))))
      (br_if $next (i32.lt_u (local.get $count) (local.get $run)))))

  ;; Turns a `result<_, string>` into a `result<list<u8>, string>`, which has the same layout.
  (func $with_memory (param $result i32) (result i32)
    (if (i32.eqz (i32.load8_u (local.get $result)))
      (then
        (i32.store offset=4 (local.get $result) (global.get $stack_size))
        (i32.store offset=8 (local.get $result)
          (i32.sub (i32.shl (memory.size) (i32.const 16)) (global.get $stack_size)))))
    (local.get $result))

  ;; `hooks.rs` makes QuickJS call the next three exports. At `$hooks` are the three functions of the
  ;; prelude's `hooks`, in order, and then room for three arguments.
  (func (export "rejection-tracker") (param i32) (result i32) (global.get $tracker_slot))

  (func (export "wrote-non-finite") (param $context i32)
    (call $call_hook (local.get $context) (i32.const 1) (i32.const 0)))

  (func (export "read-number") (param $parser i32) (param $start i32) (param $end i32) (local $at i32)
    (block $doubtful
      ;; Up to 15 characters fit a double, unless one of them is an `e` or an `E`.
      (br_if $doubtful (i32.gt_u (i32.sub (local.get $end) (local.get $start)) (i32.const 15)))
      (local.set $at (local.get $start))
      (loop $next
        (br_if $doubtful (i32.gt_u (i32.load8_u (local.get $at)) (i32.const 0x39)))
        (br_if $next (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end))))
      (return))
    (if (i32.eqz (call $fits_double (local.get $start) (i32.sub (local.get $end) (local.get $start))))
      (then (call $call_hook (i32.load (local.get $parser)) (i32.const 2) (i32.const 0)))))

  (elem (global.get $tracker_slot) func $track_rejection)
  (func $track_rejection (param $context i32) (param $promise i64) (param $reason i64) (param $is_handled i32) (param i32)
    ;; The first three rejections deliver the hooks. Each moves the earlier hooks down one slot.
    (if (i64.eqz (i64.load (global.get $hooks)))
      (then
        (memory.copy (global.get $hooks) (i32.add (global.get $hooks) (i32.const 8)) (i32.const 16))
        (i64.store offset=16 (global.get $hooks) (local.get $reason))
        (return)))
    (i64.store offset=24 (global.get $hooks) (local.get $promise))
    (i64.store offset=32 (global.get $hooks) (local.get $reason))
    ;; With a tag of zero, this is a JS integer.
    (i64.store offset=40 (global.get $hooks) (i64.extend_i32_u (local.get $is_handled)))
    (call $call_hook (local.get $context) (i32.const 0) (i32.const 3)))

  (func $call_hook (param $context i32) (param $index i32) (param $count i32)
    (drop (call $call (local.get $context)
      (i64.load (i32.add (global.get $hooks) (i32.shl (local.get $index) (i32.const 3))))
      ;; `this` and `new.target` are undefined.
      (i64.const 0x300000000) (i64.const 0x300000000)
      ;; The last flag tells QuickJS to copy the arguments.
      (local.get $count) (i32.add (global.get $hooks) (i32.const 24)) (i32.const 2))))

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
