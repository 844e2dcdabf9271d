"""The lease that object stores use, tried here on a folder through the same Hadoop calls."""

import uuid

import pytest

from mapwatch import BusyError
from mapwatch.spark.storage import Place
from mapwatch.warehouse import lock


@pytest.fixture
def folder(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.4)
    return Place(spark, str(tmp_path))


def test_a_live_holder_keeps_others_out_until_it_is_done(folder):
    with lock.lease(folder) as check:
        with pytest.raises(BusyError, match="Another mapwatch process"), lock.lease(folder):
            pass
        check()
    assert folder.names() == []


def test_a_dead_holders_lease_is_taken_over(folder):
    killed = f"{uuid.uuid4().hex}-3"
    (folder / killed).touch()
    with lock.lease(folder):
        assert killed not in folder.names()


def test_somebody_elses_file_is_no_lease(folder):
    (folder / "notes-1").touch()
    with lock.lease(folder):
        pass
    assert folder.names() == ["notes-1"]


def test_a_holder_that_was_taken_for_dead_commits_no_more(folder, monkeypatch):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 60)
    with lock.lease(folder) as check:
        (folder / folder.names()[0]).delete()
        with pytest.raises(BusyError, match="taken over"):
            check()
