description: Always fails
body: throw new Error("out of order")
