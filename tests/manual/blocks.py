"""The code blocks of the README and of docs/, and running them as a reader would."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*) ?(.*)\n((?:.*\n)*?)```$", re.MULTILINE)
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": ["python", "-c"]}


class Block(NamedTuple):
    language: str
    tag: str  # which test runs it or, in any other language, the name of the file that it is
    text: str


def blocks(page):
    return [Block(*match) for match in FENCED.findall(page.read_text())]


def pages_with(tag):
    return [page for page in PAGES if any(block.language in RUNNERS and block.tag == tag for block in blocks(page))]


def follow(page, tag, folder, environment=None, after=lambda: None):
    """Run the page's blocks with this tag in `folder`, in order. Returns all that they printed."""
    printed = ""
    for block in blocks(page):
        if block.language not in RUNNERS:
            (folder / block.tag).write_text(block.text)
        elif block.tag == tag:
            command = [*RUNNERS[block.language], block.text]
            done = subprocess.run(
                command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
            )
            print(block.text, done.stdout, sep="\n")
            assert done.returncode == 0, f"{page.name}:\n{block.text}\n{done.stdout[-3000:]}"
            printed += done.stdout
            after()
    return printed
