"""The licences of other people's code and fonts, which may be passed on only with these texts."""

import re
import sys
import sysconfig
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from book.python.downloads import PYODIDE, WHEELS, wheel_files

LICENCE_NAME = re.compile(r"LICEN[CS]E|COPYING")
# Sphinx copies scripts and style sheets of these packages into the site.
PAGE_PACKAGES = ("sphinx", "furo", "sphinx-basic-ng", "sphinx-copybutton")

INTRODUCTION = f"""\
minillm is under the MIT licence. This site also holds the work of other projects.
These parts come without a licence file:

Pyodide {PYODIDE}: Mozilla Public License 2.0, https://mozilla.org/MPL/2.0/
    Its source code: https://github.com/pyodide/pyodide
Python, in Pyodide: Python Software Foundation License, https://docs.python.org/3/license.html
    This site leaves out some standard modules, and has the others as bytecode.
Emscripten's runtime, in Pyodide: MIT licence, https://github.com/emscripten-core/emscripten
clipboard.js, Gumshoe and normalize.css, in the pages: MIT licence
    Their notices are in the files under _static/.

The licence files of the other parts follow.
"""

Licence = tuple[str, bytes]  # a heading, and the text


def write_licences(target: Path, node_modules: Path, downloads: Path) -> None:
    licences = [*_of_python(), *_of_wheels(downloads), *_of_pages(), *_of_scripts(node_modules)]
    parts = [f"==== {name}\n\n{text.decode(errors='replace')}" for name, text in licences]
    # Without a byte order mark, a browser may guess another encoding for a plain text file.
    target.write_text("\n".join([INTRODUCTION, *parts]), encoding="utf-8-sig")


def _of_python() -> Iterator[Licence]:
    """Pyodide has no copy of Python's licence, but most installations of Python have one."""
    for folder in (sysconfig.get_path("stdlib"), sys.base_prefix):
        if (path := Path(folder, "LICENSE.txt")).is_file():
            yield "Python (the text from the Python that built this site)", path.read_bytes()
            return


def _of_wheels(downloads: Path) -> Iterator[Licence]:
    for wheel in WHEELS:
        for path, text in wheel_files(wheel, downloads).items():
            if ".dist-info/" in path and LICENCE_NAME.search(path):
                yield f"{wheel}: {path}", text


def _of_pages() -> Iterator[Licence]:
    for package in PAGE_PACKAGES:
        for path in metadata.files(package) or ():
            if LICENCE_NAME.match(path.name):
                yield f"{package}: {path.name}", path.read_binary()


def _of_scripts(node_modules: Path) -> Iterator[Licence]:
    for path in sorted(node_modules.glob("**/LICENSE*")):
        if path.is_file():
            yield path.relative_to(node_modules).as_posix(), path.read_bytes()
