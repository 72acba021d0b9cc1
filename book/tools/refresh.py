"""Rerun chapters and store their outputs: `python -m book.tools.refresh [NOTEBOOK ...]`."""

import argparse
import base64
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from book.tools.chapters import chapter_paths, read_notebook
from book.tools.data import ROOT
from book.tools.gluing import store_quotations, stored_results

HEADLINE_CHAPTER = ROOT / "book/theory/not-enough.ipynb"
HEADLINE_PICTURE = ROOT / "book/figures/headline.png"
HEADLINE_FIGURE = "fig-not-enough-headline"

# A reader may hold nothing but the notebook. The site itself leaves this cell out.
HOW_TO_RUN = """\
**To run this chapter** you need Python 3.15 or later, and the book's code and data. Download the
source archive from the book's *Start here* page and unpack it, or take a clone. In that folder, run

```sh
python -m pip install -e ".[chapters]"
```

Then start `jupyter lab`, open this file from any folder, and choose *Run > Run All Cells*."""

# The same on every machine, unlike the metadata that a kernel reports.
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def refresh(path: Path) -> None:
    """Run a notebook in place. Its warnings and progress bars go to the terminal, not the file."""
    notebook = read_notebook(path)
    NotebookClient(notebook, record_timing=False, coalesce_streams=True).execute(cwd=path.parent)
    for cell in notebook.cells:
        for output in list(cell.get("outputs", [])):
            if output.get("name") == "stderr":
                sys.stderr.write(output.text)
                cell.outputs.remove(output)
    prepare_for_readers(notebook)
    nbformat.write(notebook, path)


def prepare_for_readers(notebook: nbformat.NotebookNode) -> None:
    """Open a notebook with the way to run it, and store the values that its prose quotes."""
    opening = nbformat.v4.new_markdown_cell(HOW_TO_RUN, id="how-to-run")
    opening.metadata.tags = ["remove-cell"]
    notebook.cells = [opening, *(cell for cell in notebook.cells if cell.id != opening.id)]
    notebook.metadata = nbformat.from_dict(METADATA)
    store_quotations(notebook)


def stored_figure(path: Path, name: str) -> bytes:
    """The PNG that a notebook has glued under this name."""
    return base64.b64decode(stored_results(read_notebook(path))[name]["image/png"])


def main() -> None:
    """Refresh the notebooks named on the command line, or all, and the README's picture."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="default: every chapter")
    # One at a time, since each chapter uses every core.
    for path in parser.parse_args().notebooks or chapter_paths():
        print(f"Running {path.name}", flush=True)
        refresh(path)
        if path.resolve() == HEADLINE_CHAPTER:
            HEADLINE_PICTURE.parent.mkdir(exist_ok=True)
            HEADLINE_PICTURE.write_bytes(stored_figure(path, HEADLINE_FIGURE))


if __name__ == "__main__":
    main()
