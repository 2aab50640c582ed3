//! Webhooks, beside runs that are started through the API.

use crate::commands::SMALL_WORKFLOW;
use crate::measure::{Target, WEATHER, WEATHER_TOOL, folder, in_turns, report};
use crate::serve::{ask_for_weather, load};
use crate::served::{Client, Served, TOKEN};

pub fn all() {
    let settings = format!(
        "[triggers.small]\nworkflow = 'small'\nstate.input = 'Lisbon'\nrespond = 'reply'\n\
         verify = {{ scheme = 'token', secret = '{TOKEN}', query = 'token' }}"
    );
    let files = [
        ("tenon.toml", &*settings),
        ("tools/weather.yaml", WEATHER_TOOL),
        ("workflows/small.yaml", SMALL_WORKFLOW),
    ];
    let folder = folder(&files);
    let served = Served::tenon(folder.path());
    let deliver = |client: &mut Client| {
        client.send(&format!("POST /hooks/small?token={TOKEN}"), "*/*", r#"{"city":"Lisbon"}"#);
        let (status, reply) = client.receive();
        assert!(status == 200 && reply.contains(WEATHER), "{status} {reply}");
    };
    let [hooks, runs] =
        in_turns([&mut || load(&served, deliver).1, &mut || load(&served, ask_for_weather).1]);
    let work = format!("A webhook that responds with its run's reply ({:.0} a second)", 1e6 / hooks);
    let other = format!("That run over HTTP ({:.0} a second)", 1e6 / runs);
    report(&work, hooks, (&other, runs), Target::Within(1.25));
}
