"""The graph of small_workflow.py behind uvicorn, with its store in the working directory.

Usage: served_workflow.py

Like `tenon serve --json`, it prints {"url": ...} once it listens.
"""

import json
import socket
import uuid

import uvicorn
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from small_workflow import State, reply, weather


def main() -> None:
    builder = StateGraph(State).add_sequence([weather, reply]).add_edge(START, "weather")
    with SqliteSaver.from_conn_string("checkpoints.sqlite") as saver:
        graph = builder.compile(checkpointer=saver)

        async def run(request: Request) -> JSONResponse:
            run_id, city = str(uuid.uuid4()), (await request.json())["message"]
            # On the event loop, which spares the peer a change of threads.
            state = graph.invoke(State(city=city), {"configurable": {"thread_id": run_id}})
            return JSONResponse(
                {"run_id": run_id, "status": "completed", "reply": state["reply"], "state": state}
            )

        app = Starlette(routes=[Route("/api/runs", run, methods=["POST"])])
        config = uvicorn.Config(app, loop="uvloop", http="httptools", log_level="warning", access_log=False)
        listener = socket.create_server(("127.0.0.1", 0))
        print(json.dumps({"url": f"http://127.0.0.1:{listener.getsockname()[1]}"}), flush=True)
        uvicorn.Server(config).run(sockets=[listener])


if __name__ == "__main__":
    main()
