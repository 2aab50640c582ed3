type: rag
description: Searches the shop's policies on returns and shipping
config:
  knowledge_base_id: policies
  top_k: 3
