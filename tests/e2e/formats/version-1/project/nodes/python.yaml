language: python
body: |
  import random
  fetch("http://shop.test/python", json={"id": state.get("id"), "at": context.now(), "luck": random.random()})
  answer = host.ask("Go on?")
  fetch("http://shop.test/python/after", json={"id": state.get("id"), "answer": answer})
