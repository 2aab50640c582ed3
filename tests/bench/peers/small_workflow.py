"""A whole stored workflow in LangGraph: start, a weather tool, a reply.

Usage: small_workflow.py CITY

Like `tenon run`, it adds a run to a store in the working directory.
"""

import sys
import uuid
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph


class State(TypedDict, total=False):
    city: str
    weather: str
    reply: str


def weather(state: State) -> State:
    return {"weather": f"Weather in {state['city']}: sunny, 21 degrees"}


def reply(state: State) -> State:
    return {"reply": state["weather"]}


def main(city: str) -> None:
    builder = StateGraph(State).add_sequence([weather, reply]).add_edge(START, "weather")
    with SqliteSaver.from_conn_string("checkpoints.sqlite") as saver:
        graph = builder.compile(checkpointer=saver)
        state = graph.invoke(State(city=city), {"configurable": {"thread_id": str(uuid.uuid4())}})
    print(state["reply"])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
