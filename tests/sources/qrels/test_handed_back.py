from qrels_files import read
from support import search
from warehouses import mapwatch, shelve, stored


def test_an_exported_queue_comes_back_with_its_text_intact_and_replaces_old_grades(tmp_path):
    queries = ["=1+1", "-5 coupon", "'til dawn", "'=x", '12" pan, café', "null", "#name?"]
    docs = ["007", "123456789012345", "1E+10"]
    events = [search(query, [*docs, "known*"], times=3) for query in queries]
    shelf = shelve(tmp_path, [events], {query: {"known": 1} for query in queries})
    mapwatch("export", shelf, "queue", "--out", tmp_path / "sheet.csv")

    filled_in = (tmp_path / "sheet.csv").read_bytes().replace(b",\r\n", b",3\r\n")
    found = read("query,doc_id,grade\nnull,007,0\nnull,007,0", updates=filled_in)
    assert found == {(query, doc): 3 for query in queries for doc in docs}


def test_a_pair_that_was_asked_for_again_takes_its_new_grade_under_path_too(demo, tmp_path):
    queue = stored(demo, "judging_queue", date=max(demo.rows), grade=0)
    pair = query, doc = queue[0]["query"], queue[0]["doc_id"]
    mapwatch("export", demo, "queue", "--out", tmp_path / "sheet.csv")

    sheet = (tmp_path / "sheet.csv").read_text("utf-8")
    sheet = sheet.replace(f"\n{query},{doc},", f"\n{query},{doc},3")
    assert read({"old.csv": (demo.folder / "qrels.csv").read_bytes(), "new.csv": sheet})[pair] == 3
    later = f"query,doc_id,grade,judged_at\n{query},{doc},1,2024-04-01"
    assert read({"later.csv": later, "new.csv": sheet}) == {pair: 1}
