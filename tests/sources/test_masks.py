"""The card numbers here are those that payment processors publish for testing."""

import random
import time

import pytest
from qrels_files import refusal
from support import click, overall, rows, run_night, search

from mapwatch.sources.text import normalize_query

CARDS = [
    *("4111111111111111", "4222222222222", "5555555555554444", "2223003122003222"),
    *("378282246310005", "6011111111111117", "30569309025904", "3530111333300000"),
    *("6200000000000005", "6205500000000000004", "4111 1111 1111 1111", "3782-822463-10005"),
    *(
        "４１１１　１１１１－１１１１　１１１１",
        "4111\u20131111\u20131111\u20131111",
        "٤" + "١" * 15,
    ),
    *("4111+1111+1111+1111", "4111%201111%201111%201111", "4111 - 1111 - 1111 - 1111"),
    *("4012/8888/8888/1881", "4012,8888,8888,1881", "4012\u200b8888\u200b8888\u200b1881"),
    *("52 00 82 82 82 82 82 10", " ".join("4111111111111111"), "51051051051051001228"),
]
ADDRESSES = [
    *("Ann.Lee@Example.com", "ann+shop@mail.example.co.uk", "o'lee_1@163.com", "ann@gmail"),
    *("ann%40example.com", "ann%2540example%2Ecom", "ａｎｎ＠ｅｘａｍｐｌｅ．ｃｏｍ"),
    *("zoë@bücher.example", "анна@пример.рф", "ann @ gmail.com", "4111111111111111@example.com"),
    *("ann@ example.com", "ann@example,com"),
]


@pytest.mark.parametrize(
    ("secret", "masked"),
    [*((card, "[card]") for card in CARDS), *((address, "[email]") for address in ADDRESSES)],
)
def test_a_secret_is_masked_alone_and_among_words(secret, masked):
    for frame in ("{}", "my order {} is late", "({}), {}.", "2024 {} 12/27"):
        assert normalize_query(frame.format(secret, secret)) == frame.format(masked, masked)


@pytest.mark.parametrize(
    "text",
    [
        *("@home", "size 10@2x", "logo@2x.png", "2@9.99", "react@18.2.0", "tv @ shop.com", "50%40"),
        *("9780306406157", "978-0-306-40615-7", "036000291452", "4 006381 333931"),
        *("4111111111111112", "1111111111111117", "411111111111111", "490154203237518"),
        *("sizes 40 41 42 43 44 45 46 48", "mz-v8p1t0bw 0 281 002 757", "+49 30 1234 5678 901"),
    ],
)
def test_an_ordinary_search_stays(text):
    assert normalize_query(text) == text


def test_no_barcode_is_taken_for_a_card():
    rng = random.Random(1)
    for start in ("40", "45", "49", "50", "300", "360"):
        for _ in range(300):
            body = start + "".join(rng.choices("0123456789", k=10))
            weighted = sum(int(d) * (1, 3)[i % 2] for i, d in enumerate(reversed(body), 1))
            text = f"{body}{-weighted % 10} {rng.randrange(100, 1000)} ml"
            assert normalize_query(text) == text


def test_masking_twice_changes_nothing():
    parts = [*"@@.. -+%ae1[]", "%40", "%20", "b.co", "gmail", "2x.png", "\u0301", "4111", "1111"]
    rng, parts = random.Random(1), parts + CARDS[:2]
    for _ in range(20_000):
        once = normalize_query("".join(rng.choices(parts, k=rng.randrange(12))))
        assert normalize_query(once) == once


@pytest.mark.parametrize(
    "unit", ["a", "@", "a@", "a.", "@a.1", "a@b.co", "%40", "4", "4111 ", "1 x "]
)
def test_the_time_is_linear(unit):
    text, started = "x@" + unit * (100_000 // len(unit)) + "@", time.process_time()
    normalize_query(text)
    assert time.process_time() - started < 2  # A quadratic pass takes minutes.


ADDRESS, CARD = "ann.lee@example.com", "4111 1111 1111 1111"


def leaks(*things):
    return [secret for secret in ("ann.lee", "1111 1111") if secret in repr(things)]


def test_nothing_that_a_night_stores_holds_a_secret_and_qrels_still_match():
    events = [
        search(f"refund {ADDRESS}", "a* b", times=20, device=ADDRESS, arm=CARD, shop=ADDRESS),
        search(CARD, "b a", search_id="s", shop="Ｋöln"),
        click("s", ADDRESS),
        click("s", "a", action=ADDRESS),
    ]
    night = run_night(events, {"Refund bo@example.org": {"a": 1}}, segments=["shop"])
    stored = [piece.table for piece in night.results.evidence.pieces + night.results.scored.pieces]
    stored += [*night.results.tables.values(), *night.gate_tables.values()]
    assert not leaks([table.to_pylist() for table in stored], night.counts, night.results.profile)
    assert overall(night, "editorial")["map"] == 1
    assert {row["query"] for row in rows(night, "labels")} == {"refund [email]", "[card]"}
    assert "Ｋöln" in repr(rows(night, "map_by_segment"))


def test_the_gates_message_holds_no_secret():
    (message,) = run_night([search(ADDRESS, "a")], {f"pay {CARD}": {"a": 1}}).failures
    assert "'[email]'" in message
    assert not leaks(message)


def test_an_error_that_quotes_a_cell_masks_it():
    assert "'[email]' is not a grade" in refusal("query,doc_id,grade\norder,d,ann@example.com")
