//! Finds the places in QuickJS's code at which calls to `glue.wat` are inserted.
//!
//! The runtime exports none of QuickJS's own API, and a script could see these events only by scanning every
//! value or promise. So each place is found by matching its instructions. The runtime's version is pinned,
//! and the build fails if the patterns stop matching.

use anyhow::{Result, ensure};
use wasmparser::Operator::{self, *};

use crate::linker::Part;

const JS_NULL: i64 = 2 << 32;
const JS_UNDEFINED: i64 = 3 << 32;
const INFINITY_BITS: i64 = f64::INFINITY.to_bits().cast_signed();
const NUMBER_TOKEN: i32 = -128;
/// The offset of `host_promise_rejection_tracker` in a `JSRuntime`.
const TRACKER_OFFSET: u64 = 676;

/// A call that is inserted before an instruction.
pub struct Hook {
    /// The function in `glue.wat` to call.
    pub name: &'static str,
    /// The locals to pass as arguments.
    pub locals: &'static [u32],
    /// How many places the pattern must match.
    count: usize,
    /// The pattern, which is given the instructions before and after a place.
    is_between: fn(&[Operator], &[Operator]) -> bool,
}

static HOOKS: [Hook; 3] = [
    // This hook follows each load of the runtime's rejection tracker, and substitutes its own tracker.
    Hook {
        name: "rejection-tracker",
        locals: &[],
        count: 3,
        is_between: |before, after| {
            matches!((before, after), ([.., I32Load { memarg }], [LocalTee { .. }, I32Eqz, ..])
                if memarg.offset == TRACKER_OFFSET)
        },
    },
    // This hook is in `js_json_to_str`, where `null` replaces a number that is not finite.
    Hook {
        name: "wrote-non-finite",
        locals: &[0],
        count: 1,
        is_between: |before, after| {
            matches!(before, [.., I64Const { value: INFINITY_BITS }, I64LtU, BrIf { .. }])
                && matches!(after, [I64Const { value: JS_NULL }, ..])
        },
    },
    // This hook is before `strtod` in `json_parse_number`. It gets the parser and the number's start and end.
    Hook {
        name: "read-number",
        locals: &[0, 2, 6],
        count: 1,
        is_between: |before, after| {
            matches!(
                before,
                [.., LocalGet { local_index: 0 }, I32Const { value: NUMBER_TOKEN }, I32Store { .. }]
            ) && matches!(after, [GlobalGet { .. }, I32Const { value: 112 }, I32Sub, ..])
        },
    },
];

/// The hook sites that were found in the runtime.
pub struct Sites {
    /// Each hook, with the offset in the module of the instruction that it precedes.
    pub hooks: Vec<(usize, &'static Hook)>,
    /// The index of `JS_CallInternal`, by which a hook calls the prelude.
    pub call_function: u32,
}

pub fn find(runtime: &Part) -> Result<Sites> {
    let (mut hooks, mut called) = (Vec::new(), Vec::new());
    for body in &runtime.bodies {
        let located = body.get_operators_reader()?.into_iter_with_offsets();
        let (operators, offsets): (Vec<_>, Vec<_>) = located.collect::<Result<_, _>>()?;
        for (index, offset) in offsets.into_iter().enumerate() {
            let (before, after) = operators.split_at(index);
            let due = HOOKS.iter().filter(|hook| (hook.is_between)(before, after));
            hooks.extend(due.map(|hook| (offset as usize, hook)));
            called.extend(call_of_then(after));
        }
    }
    for Hook { name, count, .. } in &HOOKS {
        let found = hooks.iter().filter(|(_, hook)| hook.name == *name).count();
        ensure!(found == *count, "the runtime has {found} places for the hook {name}, and not {count}");
    }
    ensure!(called.len() == 1, "the runtime has {} calls like that of a thenable's `then`", called.len());
    Ok(Sites { hooks, call_function: called[0] })
}

/// The function by which `js_promise_resolve_thenable_job` calls `then`, just after the promise hook.
fn call_of_then(operators: &[Operator]) -> Option<u32> {
    match operators {
        [
            CallIndirect { .. },
            End,
            LocalGet { .. },
            LocalGet { .. },
            LocalGet { .. },
            I64Const { value: JS_UNDEFINED },
            I32Const { value: 2 },
            LocalGet { .. },
            I32Const { .. },
            I32Add,
            I32Const { value: 2 },
            Call { function_index },
            ..,
        ] => Some(*function_index),
        _ => None,
    }
}
