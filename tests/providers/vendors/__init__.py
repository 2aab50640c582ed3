"""One module for each protocol: its SDK's types, the rules that the service adds, and its replies."""
