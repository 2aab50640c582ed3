"""An MCP server on stdio. Its tool's pattern has lookaround, which a project's own schemas cannot have."""

import json
import sys

EMAIL = {"type": "string", "pattern": r"^(?!\.)(?!.*\.\.)[\w.]+@[\w.]+$"}
TOOL = {"name": "mail", "inputSchema": {"type": "object", "properties": {"email": EMAIL}}}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "mail", "version": "1"},
    },
    "tools/list": {"tools": [TOOL]},
}

for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = RESULTS.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
