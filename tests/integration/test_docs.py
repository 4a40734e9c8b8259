"""The examples in the README and the docs run, and print what the page says that they print.

A block with a title is a file. A Python block is run, and a comment after a `print` is its output.
A `console` block has commands with their output, in which … is anything. `sh` has commands alone.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML
from support import BLOCK, ROOT, cli, from_the_wheel, program, warm, warm_command, write
from support.providers import Provider, Reply

from rolegraph import ActionModel

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# These set up, test, measure or serve. Only the files that they name are checked here.
NOT_RUN = re.compile(
    r"(\w+=\S+ +)*(make |pip |pytest |python3 -m venv|\. |python benchmarks/|langgraph dev)"
)
ENDS = (0, 3, 4)  # A run may escalate or wait.


def name_of(page):
    return str(page.relative_to(ROOT))


def shell(command, env):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shortcut = f'rolegraph() {{ {shlex.join(warm_command())} "$@"; }}; ' if warm.is_on() else ""
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", shortcut + command],
        env=os.environ | {"PATH": path} | env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode in ENDS, (command, done.stderr)
    return done.stdout


def follow(blocks, folder, env):
    """Do what a page says, from top to bottom."""
    for language, name, text in blocks:
        if name:
            write(folder, name, text)
        elif language == "python":
            script = write(folder, "example.py", text)
            done = subprocess.run(warm.python(script), capture_output=True, text=True)
            expected = re.findall(r"^ *print\(.*\)  # (.*)$", text, re.MULTILINE)
            assert (done.stderr, done.stdout.splitlines()) == ("", expected)
        elif language == "console":
            for command, said in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                printed = shell(command, env)
                pattern = ".*".join(map(re.escape, said.split("…")))
                assert re.fullmatch(pattern, printed, re.DOTALL), printed
        elif language == "sh":
            for command in text.replace("\\\n", " ").splitlines():
                if not NOT_RUN.match(command):
                    shell(command, env)
                for file in re.findall(r"(?:benchmarks|tests)/[\w/.]+", command):
                    assert (ROOT / file).exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.name != "tutorial.md"], ids=name_of
)
def test_the_examples_of_a_page_run(page, folder):
    text = page.read_text()
    if "| dot " in text:
        program("dot")
    for name in ("case_studies", "graphs", "nodes", "plans"):
        (folder / name).symlink_to(ROOT / name)
    files = [block for block in BLOCK.findall(PAGES[0].read_text() + text) if block[1]]
    with Provider() as model:  # It stands in for the hosted model that a command names.
        model.replies += [Reply(["Answer: 42"])] * 400
        env = {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": "none"}
        follow([*files, *BLOCK.findall(text)], folder, env)


@pytest.mark.slow
def test_the_tutorial_works_from_the_wheel_in_an_empty_folder(tmp_path_factory, folder):
    with from_the_wheel(tmp_path_factory.mktemp("wheel")) as wheel:
        where = shlex.join(warm.python("-c", "import rolegraph as r; print(r.__file__)"))
        assert shell(where, {}).startswith(str(wheel))
        follow(BLOCK.findall((ROOT / "docs" / "tutorial.md").read_text()), folder, {})


@pytest.mark.slow
def test_every_yaml_sample_fits_the_format(folder):
    schema = cli("schema", "--json").data
    schema["else"]["required"] = []
    kind = jsonschema.validators.validator_for(schema)
    kind.check_schema(schema)
    validate = kind(schema).validate
    for page in PAGES[1:]:
        for language, name, text in BLOCK.findall(PAGES[0].read_text() + page.read_text()):
            path = write(folder, name or "sample", text)
            data = YAML(typ="safe").load(text) if language == "yaml" else {}
            if "actions" in data:
                ActionModel.load(path)
            elif "steps" in data:
                validate({"nodes": {"plan": {"role": "planner", **data}}})
            elif data and not data.keys() & {
                "scenarios",
                "rules",
                "layers",
            }:  # Those are run elsewhere.
                validate(data)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_of_a_page_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)$", target.read_text(errors="replace"), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings]
        assert not anchor or anchor in anchors


def test_the_contents_lead_to_every_page():
    contents = ROOT / "docs" / "README.md"
    pages = [page.relative_to(contents.parent) for page in PAGES[1:] if page != contents]
    assert [page for page in pages if f"({page}" not in contents.read_text()] == []


@pytest.mark.slow
def test_the_example_scenarios_pass(folder):
    for page in (PAGES[0], ROOT / "docs/reference/scenarios.md"):
        for _, name, text in BLOCK.findall(page.read_text()):
            write(folder, name or "unused", text)
    assert cli("test").stdout.endswith("2 passed, 0 failed\n")
