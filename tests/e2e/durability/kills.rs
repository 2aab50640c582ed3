//! `kill -9` at random points. `TENON_TEST_KILLS` sets how many hit a live run, and `TENON_TEST_SEED` where.

use super::storm::Storm;
use crate::support::setting;

const WORKFLOW: &str = "
    - {id: a, type: set_state, data: {key: items, value: [x, y, z]}, next: again}
    - {id: again, type: loop, data: {state_key: passes, operator: gte, value: 2},
       next: {continue: split, exit: sum}}
    - {id: split, type: fork, next: {left: pay, middle: all, right: sub, default: merge}}
    - {id: pay, type: pay, next: merge}
    - {id: all, type: each, data: {items: items, concurrency: 2}, next: {item: ship, default: merge}}
    - {id: ship, type: ship}
    - {id: sub, type: run_workflow, data: {workflow_ref: inner, message: 'pass {{__loop_iterations.again}}'},
       next: merge}
    - {id: merge, type: join, next: keep}
    - {id: keep, type: set_state, data: {key: history, append_from_key: parallel_results}, next: again}
    - {id: sum, type: ship, data: {only_count: true}, next: done}";

const INNER: &str = "
    - {id: a, type: fork, next: {one: one, two: two, default: merge}}
    - {id: one, type: tool, data: {tool_ref: note, parameters: {what: '{{input}} one'}, output_key: one},
       next: merge}
    - {id: two, type: tool, data: {tool_ref: note, parameters: {what: '{{input}} two'}, output_key: two},
       next: merge}
    - {id: merge, type: join, next: done}";

/// A response counts only if it is the one to this very body.
const ORDER: &str = "const order = async (what) => {
    const body = JSON.stringify({what, id: crypto.randomUUID(), luck: Math.random(), time: Date.now()});
    return await post('/', body) === body ? what : 'another response';
};";

const PAY: &str = "const pass = kv.get(context.run_id, 0) + 1;
    const first = await order(`reserve ${pass}`);
    kv.set(context.run_id, pass);
    await get('/');
    const second = await order(`charge after ${first}`);
    state.set('paid', await host.tool('note', {what: `receipt after ${second}`}));
    state.set('passes', pass);";

const SHIP: &str = "if (data.only_count) return void state.set('shipped', kv.get(context.run_id));
    const what = `${state.get('item')} ${state.get('passes', 0)}`;
    state.set('sent', await Promise.all([order(`pack ${what}`), order(`label ${what}`)]));
    for (let seen; !kv.swap(context.run_id, seen, (seen ?? 0) + 1); ) seen = kv.get(context.run_id);";

#[test]
fn random_kills_lose_no_run_and_repeat_no_post() {
    let (kills, seed) = (setting("TENON_TEST_KILLS", 50), setting("TENON_TEST_SEED", 1));
    let mut storm = Storm::new(seed);
    storm.fixture.flow("w", WORKFLOW).flow("inner", INNER);
    storm.fixture.node("pay", &[ORDER, PAY].concat()).node("ship", &[ORDER, SHIP].concat());
    storm.fixture.tool("note", &[ORDER, "return await order(input.what);"].concat());

    let (calm, calm_posts) = (storm.see_through("calm", |_| None), storm.take_posts());
    assert_eq!((&calm["state"]["passes"], &calm["state"]["shipped"]), (&2.into(), &6.into()), "{calm}");
    assert_eq!(calm_posts.len(), 22);

    let mut runs = 0;
    while storm.tally.kills_of_live_runs < kills {
        runs += 1;
        let id = format!("seed-{seed}-run-{runs}");
        let outcome =
            storm.see_through(&id, |rng| Some(if rng.u8(..10) == 0 { 0 } else { rng.usize(1..50) }));
        assert_eq!(outcome["status"], "completed", "{id}: {}", outcome["error"]);
        assert_eq!(outcome["state"], calm["state"], "{id}");
        assert_eq!(storm.take_posts(), calm_posts, "{id}");
        assert_eq!(storm.fixture.json(0, &["replay", &id])["state"], calm["state"], "{id}");
    }
    let completed = storm.fixture.json(0, &["runs", "list", "--status", "completed", "--limit", "1000000"]);
    assert_eq!(completed.as_array().unwrap().len(), runs + 1);
    eprintln!("{runs} runs, {} POSTs: {:?}", runs * calm_posts.len(), storm.tally);
}
