import asyncio

import httpx

with httpx.Client(base_url=input["url"], follow_redirects=True) as client:
    assert client.post("/login", json={"user": "Ana"}).json()["cookie"] == "session=1"
    with client.stream("POST", "/echo", content=b"x" * 300_000) as response:
        assert sum(map(len, response.iter_bytes())) > 300_000
assert httpx.get(input["secure_url"]).status_code == 200


async def main():
    async with httpx.AsyncClient(base_url=input["url"]) as client:
        responses = await asyncio.gather(*(client.get("/together", params={"n": n}) for n in range(3)))
        assert [each.json()["path"] for each in responses] == [f"/together?n={n}" for n in range(3)]
        try:
            await client.get("/slow", timeout=0.01)
        except httpx.TimeoutException:
            return (await client.get(input["secure_url"])).status_code


return asyncio.run(main())
