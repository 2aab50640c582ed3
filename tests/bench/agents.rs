//! Agents against a model server that answers at once, and keyword search.

use std::fs;
use std::time::Duration;

use serde_json::json;
use tenon::{Input, Project};

use crate::measure::{Target, WEATHER, WEATHER_TOOL, block_on, folder, in_turns, peer, report, sample};
use crate::server::{Request, Response, Server};

/// The rounds of tool calls in one turn, before the model answers.
const ROUNDS: usize = 8;

pub fn all() {
    let server = Server::start(|request| Some(Response::ok(model(request))));
    let settings = format!("[providers.openai]\nbase_url = '{}'\napi_key = ''", server.url);
    let folder = folder(&[
        ("tenon.toml", &settings),
        ("tools/weather.yaml", WEATHER_TOOL),
        ("agents/forecaster.yaml", "{tools: [weather], memory_config: {driver: in_memory}}"),
        ("agents/talker.yaml", "memory_config: {context_window: 2000}"),
    ]);
    let project = Project::open(&folder).unwrap();

    let rounds = ROUNDS as f64;
    let [ours, theirs] = in_turns([&mut || turn(&project, "forecaster", None) / rounds, &mut || {
        peer(&["langgraph-agent", &server.url]) / rounds
    }]);
    report(
        "An agent's tool round, stored and sandboxed",
        ours,
        ("LangGraph's agent with SQLite", theirs),
        Target::Faster(5.0),
    );

    // The short thread is long enough to fill the window.
    talk(&project, "long", 5000);
    let mut short_threads = (0..).map(|number| format!("short {number}"));
    let mut in_short_thread = || {
        let thread = short_threads.next().unwrap();
        talk(&project, &thread, 100);
        turn(&project, "talker", Some(thread))
    };
    let [long, short] =
        in_turns([&mut || turn(&project, "talker", Some("long".to_owned())), &mut in_short_thread]);
    report(
        "A turn in a thread of 10,000 messages",
        long,
        ("one that began with 200", short),
        Target::Within(1.2),
    );
    block_on(async move { project.close().await });
    search();
}

fn model(request: &Request) -> serde_json::Value {
    let results = request.body.matches(WEATHER).count();
    let call = json!({ "id": format!("call_{results}"), "type": "function", "function": { "name": "weather", "arguments": "{\"city\":\"Lisbon\"}" } });
    let (message, finish_reason) = match request.body.contains("\"tools\"") && results < ROUNDS {
        true => (json!({ "role": "assistant", "content": null, "tool_calls": [call] }), "tool_calls"),
        false => (json!({ "role": "assistant", "content": "Sunny." }), "stop"),
    };
    let usage = json!({ "prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15 });
    let choices = [json!({ "index": 0, "message": message, "finish_reason": finish_reason })];
    json!({ "id": "reply", "object": "chat.completion", "created": 0, "model": "gpt-4o-mini", "choices": choices, "usage": usage })
}

async fn say(agent: &tenon::Workflow, thread: &Option<String>) {
    let input = Input {
        thread: thread.clone(),
        ..Input::message("What is the weather like in Lisbon this afternoon, and will it last?")
    };
    let outcome = agent.run(input).await.unwrap();
    assert_eq!((outcome.error, outcome.reply.as_str()), (None, "Sunny."));
}

fn turn(project: &Project, agent: &'static str, thread: Option<String>) -> f64 {
    let project = project.clone();
    block_on(async move {
        let agent = project.agent(agent).await.unwrap();
        sample(|| say(&agent, &thread)).await
    })
}

fn talk(project: &Project, thread: &str, turns: usize) {
    let (project, thread) = (project.clone(), Some(thread.to_owned()));
    block_on(async move {
        let agent = project.agent("talker").await.unwrap();
        for _ in 0..turns {
            say(&agent, &thread).await;
        }
    });
}

/// 100,000 paragraphs of made-up words, as frequent as Zipf's law has them.
fn search() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = |words: std::ops::Range<usize>| {
        let word = |rank: usize| {
            (0..3)
                .flat_map(|place| {
                    let syllable = rank / 52_usize.pow(place) % 52;
                    [b"bdfgklmnprtvz"[syllable / 4] as char, b"aiou"[syllable % 4] as char]
                })
                .collect::<String>()
        };
        (0..random.usize(words))
            .map(|_| word(50_000_f64.powf(random.f64()) as usize))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let queries: Vec<_> = (0..41).map(|_| text(4..5)).collect();
    let settings = "[knowledge.words]\nchunk_words = 100\nchunk_overlap = 0";
    let folder = folder(&[("tenon.toml", settings), ("queries.txt", &queries.join("\n"))]);
    let (documents, queries_file) =
        (folder.path().join("knowledge/words"), folder.path().join("queries.txt"));
    fs::create_dir_all(&documents).unwrap();
    for file in 0..100 {
        fs::write(
            documents.join(format!("{file}.txt")),
            (0..1000).map(|_| text(51..101)).collect::<Vec<_>>().join("\n\n"),
        )
        .unwrap();
    }
    // A file that has only just been written is read again at each search.
    std::thread::sleep(Duration::from_secs(3));

    let project = Project::open(&folder).unwrap();
    let ours = block_on(async move {
        assert_eq!(project.knowledge().index("words").await.unwrap().chunks, 100_000);
        let mut queries = queries.iter().cycle();
        sample(|| {
            let (project, query) = (&project, queries.next().unwrap());
            async move { assert_eq!(project.search("words", query, None, None).await.unwrap().0.len(), 5) }
        })
        .await
    });
    let theirs = peer(&["rank-bm25", documents.to_str().unwrap(), queries_file.to_str().unwrap()]);
    report("Keyword search of 100,000 chunks", ours, ("`rank_bm25`", theirs), Target::Faster(10.0));
}
