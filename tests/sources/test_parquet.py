import pyarrow as pa
import pytest
from qrels_files import parquet

from mapwatch.sources.allowance import Allowance, Refused
from mapwatch.sources.parquet import read_pieces

ENCODINGS = {
    "dictionary": {},
    "plain": {"use_dictionary": False},
    "prefixes": {"use_dictionary": False, "column_encoding": {"doc.id": "DELTA_BYTE_ARRAY"}},
}


def pieces(ids, max_bytes=2**30, **settings):
    docs = pa.StructArray.from_arrays([ids, pa.repeat(["x"], len(ids))], ["id", "tags"])
    file = pa.BufferReader(parquet({"doc": docs}, compression="zstd", **settings))
    return read_pieces(file, ["doc.id"], {}, Allowance(max_bytes, 10**6, ""))


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.binary()])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_pieces_of_a_large_file_are_its_rows(encoding, kind):
    ids = pa.array([None, *(f"doc-{n % 9000}" for n in range(30_000))]).cast(kind)
    table = pa.concat_tables(pieces(ids, row_group_size=20_000, **ENCODINGS[encoding]))
    assert table.flatten().to_pydict() == {"doc.id": ids.to_pylist()}


@pytest.mark.parametrize(
    ("encoding", "first"),
    [("dictionary", None), ("prefixes", "a" * 10**5)],
    ids=["dictionary", "prefixes"],
)
def test_long_values_that_are_stored_once_come_a_few_at_a_time(encoding, first):
    ids, sizes = pa.array([first, *["a" * 10**5] * 3000]), []
    with pytest.raises(Refused, match="limit of 256 MB"):
        sizes.extend(piece.nbytes for piece in pieces(ids, 2**28, **ENCODINGS[encoding]))
    assert 0 < max(sizes) < 2**27 * 1.01
