"""The book: a static site made from the course's own Markdown and notebooks. See docs/book.md.

| File | Its job |
|---|---|
| `__main__.py`, `serving.py` | The command |
| `site.py` | Runs the tools in order: npm, Sphinx, esbuild and Pagefind |
| `contents.py` | Which pages there are, and their order |
| `pages.py` | Writes each page as Markdown for Sphinx, with links that work on the site |
| `lessons.py`, `notebooks.py` | What a lesson's page gains, and a notebook as Markdown |
| `markup.py` | Helpers that write Markdown and HTML |
| `licences.py` | Collects the licences of the code and fonts that the site holds |
| `conf.py`, `templates/`, `styles/` | Sphinx's settings, and the look |
| `page/` | The JavaScript: the editor, the results, the hints and the saved work |
| `python/` | Python in the browser |
"""
