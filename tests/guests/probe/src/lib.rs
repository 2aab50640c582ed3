//! Tools and nodes that each show one behaviour of the sandbox.

mod imports;
mod misbehaviour;
mod nodes;
mod raw_imports;

tenon_sdk::plugin! {
    name: "probe",
    tools: [
        imports::echo,
        imports::fetch,
        imports::fetch_both,
        imports::counter,
        imports::random,
        imports::now,
        imports::sleep,
        imports::ask,
        imports::call_tool,
        imports::read_state,
        imports::info,
        imports::model,
        imports::store,
        raw_imports::race,
        raw_imports::wait_unknown,
        raw_imports::web_functions,
        misbehaviour::spin,
        misbehaviour::overallocate,
        misbehaviour::recurse,
        misbehaviour::panic,
        misbehaviour::fail,
        misbehaviour::big_result,
        misbehaviour::log_flood,
        misbehaviour::marker,
    ],
    nodes: [nodes::copy, nodes::write_then_fail, nodes::route],
}
