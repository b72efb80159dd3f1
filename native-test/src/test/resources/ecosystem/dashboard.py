"""URL WANTED: opens the dashboard in a Chromium that may use Kerberos, and waits until the page has the text."""
import json
import subprocess
import sys
import tempfile
import time
import urllib.request

url, wanted = sys.argv[1:]
driver = subprocess.Popen(["chromedriver", "--port=9515"], stdout=subprocess.PIPE, text=True)


def post(path, **body):
    with urllib.request.urlopen(f"http://127.0.0.1:9515/session{path}", json.dumps(body).encode(), 60) as answer:
        return json.load(answer)["value"]


try:
    next(line for line in driver.stdout if "started successfully" in line)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
             "--auth-server-allowlist=127.0.0.1", "--user-data-dir=" + tempfile.mkdtemp(dir=".")]
    session = "/" + post("", capabilities={"alwaysMatch": {"goog:chromeOptions": {"args": flags}}})["sessionId"]
    for turn in range(200):
        # On Linux, Chromium loads its Kerberos library only after the first challenge that it meets.
        if turn % 25 == 0:
            post(session + "/url", url=url)
        text = post(session + "/execute/sync", script="return document.body.innerText", args=[])
        if wanted in text:
            break
        time.sleep(0.2)
    print(wanted if wanted in text else text)
    urllib.request.urlopen(urllib.request.Request(f"http://127.0.0.1:9515/session{session}", method="DELETE"))
finally:
    driver.kill()
    driver.wait()
