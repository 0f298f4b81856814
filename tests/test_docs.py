"""Every `python` and `bash` example runs, page by page, in a folder where the demo has run.

Examples on files that only a user has are marked `py`, `sh` or `text`.
"""

import os
import re
import shlex
from dataclasses import fields
from pathlib import Path

import pytest

from dgl_fair.options import Options
from tests.helpers import COMMAND, cli, process

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
EXAMPLE = re.compile(r"^```(python|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    done = process(*COMMAND, "demo", cwd=folder)
    assert "Warning" not in done.stderr
    assert "Parity gap" in done.stdout
    return folder / "demo"


@pytest.mark.filterwarnings("ignore:.*Dataloader CPU affinity")
@pytest.mark.parametrize(
    "page", [name for name in PAGES if EXAMPLE.search(PAGES[name].read_text())]
)
def test_examples(page, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.symlink(demo, "demo")
    names = {}
    for language, code in EXAMPLE.findall(PAGES[page].read_text()):
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "dgl-fair"
            cli(*arguments)


@pytest.mark.parametrize("page", PAGES)
def test_links_and_paths_lead_somewhere(page):
    text = PAGES[page].read_text()
    targets = [PAGES[page].parent / link for link in re.findall(r"\]\(([^)#]+)", text)]
    targets += [
        ROOT / path for path in re.findall(r"`((?:dgl_fair|kernels|bench|tests)/[\w/.]*)`", text)
    ]
    assert [target for target in targets if not target.exists()] == []


def test_the_reference_has_every_option_with_its_default():
    text = PAGES["reference.md"].read_text()
    for option in fields(Options):
        assert f"| `{option.name}` | {str(option.default).lower()} |" in text
