import requests

url = input["url"]
session = requests.Session()
login = session.post(f"{url}/login", data={"user": "Ana"}, timeout=10)
assert [each.status_code for each in login.history] == [303], login.history
assert login.json()["cookie"] == "session=1", login.text
upload = session.post(f"{url}/echo", files={"file": ("a.txt", "São")}).json()["body"]
assert 'filename="a.txt"\r\n\r\nSão\r\n' in upload, upload
assert session.put(f"{url}/echo", data=iter([b"in ", b"chunks"])).json()["body"] == "in chunks"
assert requests.head(f"{url}/missing").status_code == 404
try:
    requests.get(f"{url}/slow", timeout=0.01)
except requests.Timeout:
    return requests.get(input["secure_url"]).status_code
