"""Qrels that name their queries by id."""

import pytest
from qrels_files import read, refusal, xlsx

HEADER = "query,doc_id,grade\n"

TOPICS = {
    "queries.tsv": "301\tred shoes, size: 9\n302\tR&D\n999\tunjudged\n",
    "colons.txt": "# 2024\n301:red shoes, size: 9\n302:R&D\n",
    "spaces.txt": "301 red shoes, size: 9\n302 R&D\n",
    "header.tsv": "query\tqid\nred shoes, size: 9\t301\nR&D\t302\n",
    "topics.csv": 'id,title\n301,"red shoes, size: 9"\n302,R&D\n,\n',
    "topics.xlsx": xlsx([["Query ID", "Query"], [301, "red shoes, size: 9"], [302, "R&D"]]),
    "queries.jsonl": '{"_id": "301", "text": "red shoes, size: 9", "metadata": {}}\n'
    '{"_id": "302", "text": "R&D"}',
    "topics.301-350": "<top>\n<num> Number: 301\n<title> red shoes,\nsize: 9\n\n"
    "<desc> Description:\nShoes.\n</top>\n<top><num>302</num><title>Topic: R&D</title></top>",
    "topics.xml": '<topics><topic number="301" type="x"><query>red shoes, size: 9</query>'
    '</topic>\n<topic number="302"><query>R&amp;D</query><desc>?</desc></topic></topics>',
}
BY_ID = {"qrels.txt": "301 0 a 1\n302 0 b 2\n"}


@pytest.mark.parametrize("name", TOPICS)
def test_a_topics_file_gives_ids_their_text(name):
    assert read(BY_ID, topics={name: TOPICS[name]}) == {
        ("red shoes, size: 9", "a"): 1,
        ("r&d", "b"): 2,
    }


def test_a_topic_keeps_text_that_only_looks_like_markup():
    topics = {"t.txt": "<top><num>301<title>cut&copy</top><top><num>302<title>b</top>"}
    assert ("cut&copy", "a") in read(BY_ID, topics=topics)


def test_only_files_that_hold_ids_are_looked_up():
    files = {"ids.csv": f"{HEADER}301,a,1", "texts.csv": f"{HEADER}301,b,1\nsocks,b,1"}
    found = read(files, topics={"t.tsv": "301\tshoes"}, updates=f"{HEADER}301,c,1")
    assert found.keys() == {("shoes", "a"), ("301", "b"), ("socks", "b"), ("301", "c")}


@pytest.mark.parametrize(
    ("topics", "words"),
    [
        ("301\tshoes", "qrels.txt, line 2: '302' is not the id of any topic"),
        (
            "301\tshoes\n302\thats\n301\tsocks",
            "t.tsv, line 3: '301' is the id of two different queries",
        ),
        ("301\tshoes\n302", "t.tsv, line 2: '302' is not an id, a tab and a query"),
        ("<top><num>301</top>", "t.tsv, topic 1: it needs a number, and a title"),
    ],
)
def test_faulty_topics_are_named(topics, words):
    assert words in refusal(BY_ID, topics={"t.tsv": topics})


def test_one_unknown_id_does_not_turn_the_others_into_queries():
    rows = f"{HEADER}301,a,1\n302,a,1\n303,a,1"
    assert "line 4: '303' is not the id" in refusal(rows, topics={"t.tsv": "301\tx\n302\ty"})
