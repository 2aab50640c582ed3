instructions: You look after orders in the {{var.REGION}}.
tools: [tool:note, tool:refund]
