"""The steps of a build, each of which is one tool's work."""

import shutil
import subprocess
import sys
from pathlib import Path

from book.licences import write_licences
from book.pages import write_pages
from book.python.build import build_runtime
from minillm.course.catalog import read_course
from minillm.errors import MinillmError
from minillm.optional import require

BOOK = Path(__file__).parent
BUILD = BOOK / "build"
PAGES, SITE, DOWNLOADS = BUILD / "pages", BUILD / "site", BUILD / "downloads"

# A search must not give away an answer, so it does not see folded text, hints or source files.
NOT_SEARCHED = "details, [class^=workbench], .source-file, .local-note, .block-tools, .headerlink"


def build_site(repository: str | None = None) -> None:
    npm = shutil.which("npm")
    if npm is None:
        raise MinillmError("The book needs Node.js 20 or newer, with npm on the PATH.")
    require("book")
    for folder in (PAGES, SITE):
        shutil.rmtree(folder, ignore_errors=True)

    _run("Installing the JavaScript packages", npm, "install", "--no-audit", "--no-fund")
    write_pages(read_course(BOOK.parent), PAGES)
    _run(
        "Making the pages",
        *(sys.executable, "-m", "sphinx", "--builder=dirhtml", "--quiet", "--fail-on-warning"),
        *("--conf-dir", BOOK, "--doctree-dir", PAGES / ".doctrees"),
        f"--html-define=repository={repository or ''}",
        *(PAGES, SITE),
    )
    _run("Bundling the scripts, styles and fonts", npm, "run", "bundle")
    _run("Indexing for search", npm, "run", "index", "--", f"--exclude-selectors={NOT_SEARCHED}")
    print("Adding Python and NumPy, for the exercises", flush=True)
    build_runtime(SITE / "python", DOWNLOADS)
    write_licences(SITE / "bundle" / "licences.txt", BOOK / "node_modules", DOWNLOADS)


def _run(step: str, *command: str | Path) -> None:
    print(step, flush=True)
    result = subprocess.run(
        command, cwd=BOOK, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
    if result.returncode:
        raise MinillmError(f"{result.stdout.strip()}\n\n{step} failed, for the reason above.")
