"""Times one peer on one of the benchmark's cases, and prints {"median_us": ...}."""

import argparse
import http.client
import json
import statistics
import sys
import tempfile
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

WARM_UP_SECONDS = 0.2
MEASURE_SECONDS = 1.2

WEATHER_INPUT = '{"city":"Lisbon"}'
WEATHER_SENTENCE = "Weather in Lisbon: sunny, 21 degrees"


class Counter(TypedDict, total=False):
    n: int
    untouched: str


def median_us(work: Callable[[], object], expected: object) -> float:
    """The median time of `work`, whose every result is checked off the clock."""

    def sample(seconds: float) -> list[int]:
        durations: list[int] = []
        deadline = time.monotonic() + seconds
        while not durations or time.monotonic() < deadline:
            started = time.perf_counter_ns()
            result = work()
            durations.append(time.perf_counter_ns() - started)
            if result != expected:
                raise SystemExit(f"expected {expected!r}, got {result!r}")
        return durations

    sample(WARM_UP_SECONDS)
    return statistics.median(sample(MEASURE_SECONDS)) / 1000


def extism(wasm_path: Path) -> float:
    """A new instance of a compiled plugin, one call, and the instance's release."""
    # The C API, which spares Extism the cost of its Python classes.
    from extism_sys import ffi, lib

    wasm, request = wasm_path.read_bytes(), WEATHER_INPUT.encode()
    error = ffi.new("char**")
    compiled = lib.extism_compiled_plugin_new(wasm, len(wasm), ffi.NULL, 0, False, error)
    if compiled == ffi.NULL:
        raise SystemExit(f"{wasm_path}: {ffi.string(error[0]).decode()}")

    def call() -> bytes:
        plugin = lib.extism_plugin_new_from_compiled(compiled, error)
        if plugin == ffi.NULL:
            raise SystemExit(ffi.string(error[0]).decode())
        if lib.extism_plugin_call(plugin, b"weather", request, len(request)) != 0:
            raise SystemExit(f"{wasm_path}: the call to `weather` failed")
        output = ffi.buffer(lib.extism_plugin_output_data(plugin), lib.extism_plugin_output_length(plugin))
        result = bytes(output)
        lib.extism_plugin_free(plugin)
        return result

    return median_us(call, json.dumps(WEATHER_SENTENCE).encode())


def monty() -> float:
    """A new session from a warm pool, one run, and the session's return."""
    from pydantic_monty import Monty

    # Monty takes its input as values, so it is spared the parsing of JSON.
    inputs = {"input": json.loads(WEATHER_INPUT)}
    code = """f"Weather in {input['city']}: sunny, 21 degrees\""""

    with Monty(max_checkouts_per_worker=None) as pool:

        def run() -> object:
            with pool.checkout() as session:
                return session.feed_run(code, inputs=inputs)

        return median_us(run, WEATHER_SENTENCE)


def monty_calls() -> float:
    """A new session from a warm pool, and a new program that calls a function of the host ten times."""
    from pydantic_monty import Monty

    code = "total = 0\nfor n in range(1, 11):\n    total = add(number1=total, number2=n)\ntotal  # "
    functions = {"add": lambda number1, number2: number1 + number2}

    with Monty(max_checkouts_per_worker=None) as pool:

        def run() -> object:
            with pool.checkout() as session:
                return session.feed_run(code + str(time.perf_counter_ns()), external_lookup=functions)

        return median_us(run, 55)


@contextmanager
def checkpointer(postgres: str | None) -> Iterator["BaseCheckpointSaver[str]"]:
    """On the database with this URL, or else in a new SQLite file."""
    if postgres is None:
        from langgraph.checkpoint.sqlite import SqliteSaver

        with (
            tempfile.TemporaryDirectory() as folder,
            SqliteSaver.from_conn_string(f"{folder}/checkpoints.sqlite") as sqlite_saver,
        ):
            yield sqlite_saver
    else:
        from langgraph.checkpoint.postgres import PostgresSaver

        with PostgresSaver.from_conn_string(postgres) as postgres_saver:
            postgres_saver.setup()
            yield postgres_saver


def langgraph_step(
    postgres: str | None,
    passes: int,
    initial: Counter,
    effect: Callable[[], None] = lambda: None,
    durability: Literal["async", "sync"] = "async",
    runs: int = 1,
) -> float:
    """One pass of a counter loop: the time of `runs` runs at once, divided by all their passes.

    "async" is the fastest durability that stores every step; "exit" stores only the last.
    """
    from langgraph.graph import END, START, StateGraph
    from langgraph.types import Command

    # Routing by `Command` saves the separate call that a conditional edge makes.
    def count(state: Counter) -> Command[str]:
        effect()
        n = state["n"] + 1
        return Command(update={"n": n}, goto="count" if n < passes else END)

    builder = StateGraph(Counter).add_node(count).add_edge(START, "count")
    with checkpointer(postgres) as saver:
        graph = builder.compile(checkpointer=saver)

        def run() -> object:
            state = graph.invoke(
                initial,
                {"configurable": {"thread_id": str(uuid.uuid4())}, "recursion_limit": passes + 1},
                durability=durability,
            )
            return state["n"]

        if runs == 1:
            return median_us(run, passes) / passes
        with ThreadPoolExecutor(runs) as pool:
            whole = median_us(lambda: list(pool.map(lambda _: run(), range(runs))), [passes] * runs)
        return whole / passes / runs


def langgraph_post(postgres: str | None, url: str, passes: int = 100, runs: int = 1) -> float:
    """One synced pass that makes a POST, on a connection that stays open."""
    parts = urlsplit(url)
    if parts.scheme != "http":
        raise SystemExit(f"expected an http:// URL, got {url}")
    target = parts._replace(scheme="", netloc="").geturl() or "/"
    body = WEATHER_INPUT.encode()

    # The standard library's client costs less than requests or httpx.
    idle = deque(http.client.HTTPConnection(parts.netloc, timeout=60) for _ in range(runs))

    def post() -> None:
        connection = idle.pop()
        connection.request("POST", target, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        response.read()
        if response.status not in range(200, 300):
            raise SystemExit(f"{url} answered {response.status}")
        if response.will_close:
            raise SystemExit(f"{url} closes its connections; the case needs keep-alive")
        idle.append(connection)

    return langgraph_step(postgres, passes, {"n": 0}, post, "sync", runs)


def rank_bm25(documents: Path, queries_file: Path) -> float:
    """One query for the best five chunks, from an index that is already in memory.

    A chunk is a paragraph of a .txt file. Each query is timed once, since one can take a second.
    """
    from rank_bm25 import BM25Okapi  # type: ignore[import-untyped]

    chunks = [
        paragraph
        for path in sorted(documents.rglob("*.txt"))
        for paragraph in path.read_text(encoding="utf-8").split("\n\n")
        if paragraph.strip()
    ]
    queries = [line for line in queries_file.read_text(encoding="utf-8").splitlines() if line.strip()]
    if not chunks or not queries:
        raise SystemExit(f"expected .txt files in {documents} and one query a line in {queries_file}")
    # Interned words let the peer's dictionaries share their keys, which makes it faster.
    index = BM25Okapi([[sys.intern(word) for word in chunk.lower().split()] for chunk in chunks])

    def time_query(query: str) -> int:
        started = time.perf_counter_ns()
        words = query.lower().split()
        best = index.get_top_n(words, chunks, n=5)
        duration = time.perf_counter_ns() - started
        if set(words).isdisjoint(best[0].lower().split()):
            raise SystemExit(f"the best chunk for {query!r} has none of its words")
        return duration

    time_query(queries[0])
    return statistics.median(map(time_query, queries)) / 1000


def langgraph_agent(url: str) -> float:
    """One turn of LangGraph's tool-calling agent in a new thread, with SQLite."""
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.sqlite import SqliteSaver
    from pydantic import SecretStr

    def weather(city: str) -> str:
        """Current weather for a city."""
        return f"Weather in {city}: sunny, 21 degrees"

    model = ChatOpenAI(model="gpt-4o-mini", base_url=url, api_key=SecretStr("none"))
    question = "What is the weather like in Lisbon this afternoon, and will it last?"
    with (
        tempfile.TemporaryDirectory() as folder,
        SqliteSaver.from_conn_string(f"{folder}/checkpoints.sqlite") as saver,
    ):
        agent = create_agent(model, [weather], checkpointer=saver)

        def turn() -> object:
            state = agent.invoke(
                {"messages": [{"role": "user", "content": question}]},
                {"configurable": {"thread_id": str(uuid.uuid4())}},
            )
            return state["messages"][-1].content

        return median_us(turn, "Sunny.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL", help="the database for LangGraph's steps")
    cases = parser.add_subparsers(dest="case", required=True)

    def case(name: str, measure: Callable[[argparse.Namespace], float]) -> argparse.ArgumentParser:
        subparser = cases.add_parser(name)
        subparser.set_defaults(measure=measure)
        return subparser

    case("extism", lambda arguments: extism(arguments.wasm)).add_argument("wasm", type=Path)
    case("monty", lambda _: monty())
    case("monty-calls", lambda _: monty_calls())
    case("langgraph-step", lambda arguments: langgraph_step(arguments.postgres, 100, {"n": 0}))
    case("langgraph-step-1mb", lambda _: langgraph_step(None, 40, {"n": 0, "untouched": "x" * 2**20}))
    post = case("langgraph-post", lambda arguments: langgraph_post(arguments.postgres, arguments.url))
    post.add_argument("url")
    crowd = case("langgraph-crowd", lambda given: langgraph_post(None, given.url, given.passes, given.runs))
    crowd.add_argument("url")
    crowd.add_argument("runs", type=int)
    crowd.add_argument("passes", type=int)
    case("langgraph-agent", lambda arguments: langgraph_agent(arguments.url)).add_argument("url")
    search = case("rank-bm25", lambda arguments: rank_bm25(arguments.documents_dir, arguments.queries_file))
    search.add_argument("documents_dir", type=Path)
    search.add_argument("queries_file", type=Path)

    arguments = parser.parse_args()
    print(json.dumps({"median_us": round(arguments.measure(arguments), 2)}))


if __name__ == "__main__":
    main()
