"""The tutorial runs as it is written, and the manual's links and commands are whole."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def test_the_tutorial_runs_and_prints_what_it_shows():
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, text in blocks(ROOT / "docs/tutorial.md"):
        if language == "python":
            Path("spring.py").write_text(text)
        elif language == "sh":
            output = subprocess.check_output(
                ["bash", "-ec", text], text=True, timeout=400, env=os.environ | {"PATH": path}
            )
        else:  # the digits can differ between machines, but the words cannot
            assert set(re.findall("[a-z]{3,}", text)) <= set(re.findall("[a-z]{3,}", output))
            assert "0.01267" in output or "0.01267" not in text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            titles = re.findall("^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_commands_that_need_no_file_are_accepted():
    lines = [line for page in PAGES for _, text in blocks(page) for line in text.splitlines()]
    commands = [
        line for line in lines if line.startswith("islands problem=") and not re.search(r"path=|\.py|start=", line)
    ]
    assert len(commands) > 10
    assert [line for line in commands if cli("--cfg", *shlex.split(line, comments=True)[1:])] == []
