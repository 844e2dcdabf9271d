from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
SHOWS = {
    "1-morning-review": "Search got worse on mobile",
    "2-cause-of-a-regression": "After, 8 Mar",
    "3-candidate-ranker": "better",
}


def test_notebooks_store_no_output():
    books = {file.stem: nbformat.read(file, 4) for file in NOTEBOOKS.glob("*.ipynb")}
    assert books.keys() == SHOWS.keys()
    assert not [cell for book in books.values() for cell in book.cells if cell.get("outputs")]


@pytest.mark.parametrize("name", SHOWS)
def test_a_notebook_runs_on_the_demo(demo, tmp_path, name):
    (tmp_path / "mapwatch-demo").symlink_to(demo.folder)
    (tmp_path / "notebooks").mkdir()
    book = nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4)
    NotebookClient(book, timeout=120).execute(cwd=str(tmp_path / "notebooks"))
    shown = [
        out.data["text/html"]
        for cell in book.cells
        for out in cell.get("outputs", [])
        if "text/html" in out.get("data", {})
    ]
    assert SHOWS[name] in "".join(shown)
    assert name != "1-morning-review" or "<th>map_index</th>" in "".join(shown)
