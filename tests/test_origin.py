"""Which configurations may write to one warehouse."""

import json

import pytest
from small_site import SETTINGS, on

from mapwatch import ConfigError, load_config, parse_config
from mapwatch.origin import require_owner
from mapwatch.publish import recorded_settings

ELSEWHERE = {"impressions": {"path": "other/{date}"}}


def recorded(folder, file="a.yaml", **settings):
    config = parse_config(SETTINGS | settings, folder)
    if file:
        folder.mkdir(exist_ok=True)
        (folder / file).write_text(json.dumps(SETTINGS | settings))
        config = load_config(folder / file)
    return recorded_settings(config)


def follow(before, now, day=0):
    require_owner(now, before, [on(day)], [on(0)])


@pytest.mark.parametrize(
    ("file", "settings", "day"),
    [
        ("a.yaml", {"k": 5}, 0),
        ("a.yaml", ELSEWHERE, 0),
        ("b.yaml", {"late_days": 1}, 0),
        (None, {"k": 5}, 0),
    ],
)
def test_a_configuration_may_change(tmp_path, file, settings, day):
    assert follow(recorded(tmp_path, name="de"), recorded(tmp_path, file, **settings), day) is None


def test_a_whole_site_or_its_warehouse_alone_may_move(tmp_path):
    before = recorded(tmp_path / "old")
    assert follow(before, recorded(tmp_path / "new")) is None
    assert follow(before, recorded(tmp_path / "old", None, warehouse="far/away")) is None


@pytest.mark.parametrize(
    ("file", "settings", "words"),
    [
        ("b.yaml", ELSEWHERE, "impressions from somewhere else"),
        (None, ELSEWHERE, "impressions from somewhere else"),
        ("b.yaml", {"k": 5}, "differs in k"),
        (
            "b.yaml",
            {"impressions": SETTINGS["impressions"] | {"devices": {"a": "b"}}},
            "in impressions",
        ),
        ("b.yaml", {"qrels": {"path": "other.csv"}}, "differs in clicks or qrels"),
        ("a.yaml", {"name": "uk"}, "is named 'de'"),
    ],
)
def test_another_configuration_is_refused(tmp_path, file, settings, words):
    with pytest.raises(ConfigError, match=words):
        follow(recorded(tmp_path, name="de"), recorded(tmp_path, file, **settings), day=1)


def test_one_file_that_serves_two_sites_is_two_configurations(tmp_path, monkeypatch):
    def site(name):
        monkeypatch.setenv("SITE", name)
        return recorded(tmp_path, impressions={"path": "${SITE}/{date}"})

    with pytest.raises(ConfigError, match="somewhere else"):
        follow(site("de"), site("uk"))


def test_no_path_or_secret_is_recorded(tmp_path):
    source = {"path": "s3a://key:s3cret@bucket/{date}", "options": {"password": "s3cret"}}
    source["shared_user_ids"] = ["s3cret"]
    text = json.dumps(recorded(tmp_path, impressions=source))
    assert not any(word in text for word in ("s3cret", "bucket", tmp_path.name, "qrels.csv"))


def test_a_new_deployment_may_change_settings_but_replace_no_date(tmp_path):
    paths = {name: {"path": f"/{name}"} for name in ("impressions", "clicks", "qrels")}
    before, now = (recorded(tmp_path / f"v{k}", k=k, warehouse="/w", **paths) for k in (10, 5))
    assert follow(before, now, day=1) is None
    with pytest.raises(ConfigError, match="differs in k"):
        follow(before, now, day=0)
