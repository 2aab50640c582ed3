description: Helps customers
instructions: Help the customer.
tools: [tool:add, tool:broken, tool:refund, workflow:greet]
