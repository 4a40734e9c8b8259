"""The served payout of docs/guides/production.md does what the page says, by its own commands."""

import json
import os
import shlex
import subprocess

import httpx
import pytest
from support import BLOCK, ROOT, command, program, write
from support.server import served_by_command
from support.temporal import until

pytestmark = pytest.mark.slow

BLOCKS = BLOCK.findall((ROOT / "docs/guides/production.md").read_text())
FILES = {name: text for _, name, text in BLOCKS if name}
SET_UP, START, ANSWER, LINK, CHECK = (text for language, _, text in BLOCKS if language == "bash")


class Reader:
    """Someone who types the page's commands, with its server on a free port."""

    def __init__(self, url):
        self.url, self.env = url, {}
        tokens = SET_UP.replace("rolegraph serve payout.yaml &", 'echo "$APP" "$ANN"')
        app, ann = self.type(tokens).split()
        self.env = {"APP": app, "ANN": ann, "API": f"{url}/api", "ROLEGRAPH_JOURNAL": "payouts.db"}

    def type(self, text):
        script = f'rolegraph() {{ {shlex.join(command())} "$@"; }}\n{text}'
        return subprocess.run(
            ["bash", "-e", "-c", script.replace("http://127.0.0.1:8400", self.url)],
            env=os.environ | self.env,
            stdout=subprocess.PIPE,
            text=True,
            timeout=100,
            check=True,
        ).stdout

    def run(self):
        headers = {"Authorization": f"Bearer {self.env['ANN']}"}
        return httpx.get(f"{self.url}/api/runs/inv-7", headers=headers).json()


def served(folder, expires):
    program("curl")
    program("jq")
    for name, text in FILES.items():
        write(folder, name, text.replace("expires: 2m", f"expires: {expires}"))
    return served_by_command("payout.yaml", "--port", "0", "--journal", "payouts.db")


def test_after_the_timer_only_the_group_can_approve(folder):
    with served(folder, "2m") as server:
        reader = Reader(server.said["url"])
        assert json.loads(reader.type(START))["id"] == "inv-7"
        [request] = until(lambda: reader.run()["pending"])
        assert request["say"] == "Pay 120.00 for invoice 7?"
        assert "inv-7" in reader.type(CHECK)

        outsider = ANSWER.replace("$ANN", "$APP").replace(
            "| jq -r .output", "-o refusal.json -w '%{http_code}'"
        )
        assert reader.type(outsider) == "403"
        assert reader.type(ANSWER) == "Paid 120.00 for 7.\n"
        assert httpx.get(reader.type(LINK).strip()).cookies


def test_a_request_that_nobody_answers_expires(folder):
    with served(folder, "1s") as server:
        reader = Reader(server.said["url"])
        reader.type(START)
        until(lambda: reader.run()["status"] == "escalated")
        assert (reader.run()["reason"], reader.run()["results"]) == ("unanswered", {})
