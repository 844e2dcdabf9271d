import random
from collections import Counter

import pytest
from logbook import configure, page, read, write
from support import click, overall, rows, run_night, search

from mapwatch.sources.floods import MAX_CLICKS_PER_SEARCH

GRADES = {"q": {"a": 1}}
PEOPLE = [search("q", "a* x", user_id=name) for name in ("ann", "bo", "cy")]


@pytest.mark.parametrize("shards", [1, 4])
def test_a_user_far_above_human_rates_is_left_out_and_counted(shards):
    night = run_night(
        [*PEOPLE, search("q", "x* a", times=5000, user_id="bot")], GRADES, shards=shards
    )
    assert (overall(night)["total_searches"], overall(night)["map"]) == (3, 1)
    counts = night.counts
    assert (counts["bots.users"], counts["bots.searches"]) == (1, 5000)
    assert (counts["impressions.rejected.bot"], counts["impressions.read"]) == (5000, 5003)
    assert (counts["clicks.rejected.bot"], counts["clicks.read"]) == (5000, 5003)


@pytest.mark.parametrize(("searches", "kept"), [(20, 23), (21, 3)])
def test_the_limit_counts_searches_over_all_queries_and_not_pages(searches, kept):
    busy = [
        search(f"query {number}", "a", search_id=f"s{number}", offset=offset, user_id="busy")
        for number in range(searches)
        for offset in (0, 10, 20)
    ]
    night = run_night([*PEOPLE, *busy], GRADES, shards=5, impressions={"max_searches_per_user": 20})
    assert overall(night)["total_searches"] == kept


def test_searches_without_a_user_are_nobodys():
    night = run_night([*PEOPLE, search("q", "a", times=2000)], GRADES)
    assert overall(night)["total_searches"] == 2003


def test_a_declared_crawler_is_left_out_at_any_rate():
    agent = "Mozilla/5.0 (compatible; Googlebot/2.1)"
    night = run_night([*PEOPLE, search("q", "x", device="mobile", user_agent=agent)], GRADES)
    assert (overall(night)["total_searches"], night.counts["bots.searches"]) == (3, 1)


def test_a_day_of_nothing_but_a_bot_is_stopped():
    night = run_night([search("q", "a", times=1001, user_id="bot")], GRADES)
    assert "bot 1,001" in night.failures[0]


def test_a_searchs_latest_clicks_past_the_limit_are_rejected():
    flood = [click("s", "a", at="12:01")] * MAX_CLICKS_PER_SEARCH
    events = [search("q", "x a", search_id="s"), click("s", "x", at="12:02"), *flood]
    night = run_night(events, GRADES)
    assert night.counts["clicks.rejected.clicks_past_limit"] == 1
    assert overall(night)["first_click_rank"] == 2
    assert night.counts["clicks.used"] == MAX_CLICKS_PER_SEARCH


def crowd(size, seed, click_rate=0.5, queries=200, **columns):
    """Searches for many queries. A column's value may be a function of the search's number."""
    rng = random.Random(seed)
    return [
        search(
            f"q{rng.randrange(queries)}",
            "a* x" if rng.random() < click_rate else "a x",
            **{name: value(n) if callable(value) else value for name, value in columns.items()},
        )
        for n in range(size)
    ]


def visit(number):
    return f"visit {number // 3}"


def either_device(number):
    return ("mobile", "desktop")[number % 2]


SIGNED_IN = crowd(100, 1, user_id=str, session_id=visit)
CROWD_GRADES = {f"q{number}": {"a": 1} for number in range(200)}


def tonight(*events, **settings):
    return run_night([*SIGNED_IN, *events], CROWD_GRADES, **settings)


def figures(night):
    return [sorted(map(repr, rows(night, name))) for name in ("map_daily", "labels")]


@pytest.mark.parametrize(
    ("size", "shards"), [(1900, 3), (400, 1)], ids=["past the limit", "under it"]
)
@pytest.mark.parametrize(
    "columns",
    [{}, {"session_id": "the back end's"}, {"device": either_device}],
    ids=["alone", "one session", "devices"],
)
def test_searches_under_a_back_ends_id_are_those_of_unknown_users(columns, size, shards):
    night = tonight(*crowd(size, 2, user_id="backend", **columns), shards=shards)
    unknown = tonight(*crowd(size, 2, **columns | {"session_id": None}))
    assert overall(night)["total_searches"] == size + 100
    assert figures(night) == figures(unknown)
    assert (night.counts["shared_ids"], night.gate.warnings) == (1, [])


def test_under_a_shared_id_each_session_has_one_voice():
    again = [search("fad", "a* x", times=30, user_id="backend", session_id="fan")]
    apart = crowd(30, 3, 1, 1, user_id="backend", session_id=str)
    apart = [event | {"query": "trend"} for event in apart]
    night = tonight(*crowd(1900, 2, user_id="backend", session_id=visit), *again, *apart)
    voices = Counter()
    for row in night.results.evidence.table("searches").to_pylist():
        voices[row["query"]] += row["searches"] * row["counted"]
    assert (voices["fad"], voices["trend"], overall(night)["total_searches"]) == (1, 30, 2060)


def test_sessions_tell_people_apart_without_a_click_log():
    night = tonight(*crowd(1900, 2, user_id="backend", session_id=visit), has_clicks=False)
    assert overall(night)["total_searches"] == 2000


def test_a_back_end_that_is_the_whole_log():
    night = run_night(crowd(1500, 2, user_id="backend"), CROWD_GRADES)
    assert overall(night)["total_searches"] == 1500


@pytest.mark.parametrize("shards", [1, 3])
def test_a_bot_behind_the_back_end_is_known_by_its_session(shards):
    people = crowd(1200, 2, user_id="backend", session_id=visit)
    night = tonight(*people, *crowd(9000, 3, 0, user_id="backend", session_id="b"), shards=shards)
    assert (overall(night)["total_searches"], night.counts["bots.searches"]) == (1300, 9000)


@pytest.mark.parametrize(
    "habits",
    [
        {"click_rate": 0},
        {"click_rate": 0, "session_id": str},
        {"click_rate": 0, "device": either_device},
        {"click_rate": 1},
        {"queries": 2, "session_id": str},
    ],
    ids=["scraper", "without cookies", "in disguises", "clicks every time", "probe"],
)
def test_a_large_bot_is_left_out_with_a_warning(habits):
    people = crowd(200, 4)
    night = tonight(*people, *crowd(1700, 2, user_id="bot", **habits))
    assert figures(night) == figures(tonight(*people))
    (warning,) = night.gate.warnings
    assert "85.0% of searches were left out" in warning


@pytest.mark.parametrize("habits", [{"session_id": str}, {"device": either_device}])
def test_without_a_click_log_a_scraper_does_not_pass_for_people(habits):
    night = tonight(*crowd(2000, 4), *crowd(1100, 2, user_id="who", **habits), has_clicks=False)
    assert "impressions.shared_user_ids" in night.failures[0]


@pytest.mark.parametrize(
    ("habits", "settings"),
    [
        ({"click_rate": 0.1}, {}),
        ({"click_rate": 0, "session_id": visit}, {}),
        ({"click_rate": 0, "device": either_device}, {}),
        ({}, {"has_clicks": False}),
    ],
    ids=["few clicks", "an app that logs no clicks", "nor sessions", "nothing to go by"],
)
def test_a_doubtful_id_with_much_of_the_day_blocks_it_until_it_is_settled(habits, settings):
    busy = crowd(1900, 2, user_id="who", **habits)
    (message,) = tonight(*busy, **settings).failures
    assert "95.0% of searches" in message
    assert "impressions.shared_user_ids" in message
    for ids, kept in ((["who"], 2000), ([], 100)):
        night = tonight(*busy, impressions={"shared_user_ids": ids}, **settings)
        assert overall(night)["total_searches"] == kept


def test_a_doubtful_id_with_little_of_the_day_is_left_out():
    events = [*crowd(1000, 2), *crowd(60, 3, user_id="kiosk")]
    night = tonight(*events, impressions={"max_searches_per_user": 50})
    assert (overall(night)["total_searches"], night.gate.warnings) == (1100, [])


WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko)"
CLIENTS = [
    *("Java/17", "Java/1.8.0_292", "Apache-HttpClient/4.5.13 (Java/17)", "okhttp/4.9.0"),
    *("python-requests/2.31.0", "Python-urllib/3.11", "Go-http-client/1.1", "curl/8.1.2"),
    *("axios/1.6.0", "node-fetch/1.0 (+https://github.com/bitinn/node-fetch)"),
    *("Google-HTTP-Java-Client/1.42 (gzip)", "WordPress/6.4; https://shop.example"),
    "Mozilla/4.0 (compatible; Win32; WinHttp.WinHttpRequest.5)",
    "Dalvik/2.1.0 (Linux; U; Android 13; CUBOT X30 Build/TP1A)",
    *("Abbott/5.1 CFNetwork/1410.0.3 Darwin/22.6.0", "Sabots/5.1 okhttp/4.9.0"),
]
CRAWLERS = [
    "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
    "Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)",
    f"Mozilla/5.0 {WEBKIT}; compatible; GPTBot/1.2; +https://openai.com/gptbot",
    f"Mozilla/5.0 (Linux; Android 5.0) {WEBKIT} Mobile Safari/537.36 (compatible; Bytespider)",
    "LinkedInBot/1.0 (compatible; Mozilla/5.0; Apache-HttpClient +http://www.linkedin.com)",
    *("Googlebot-Image/1.0", "Scrapy/2.11", "price-crawler Java/17"),
]


def test_http_clients_stay_and_crawlers_go():
    agents = [*CLIENTS, *CRAWLERS]
    events = [search(f"q{number}", "a", user_agent=name) for number, name in enumerate(agents)]
    kept = rows(run_night(events, CROWD_GRADES), "query_ap", label_source="merged")
    assert {agents[int(row["query"][1:])] for row in kept} == set(CLIENTS)


@pytest.mark.parametrize(("agent", "click_rate"), [(CRAWLERS[0], 0.5), ("PriceBot/1.0", 0)])
def test_a_crawler_with_most_of_the_day_is_left_out_with_a_warning(agent, click_rate):
    night = tonight(*crowd(400, 2, click_rate, user_agent=agent))
    assert overall(night)["total_searches"] == 100
    assert "80.0% for their user agent" in night.gate.warnings[0]


def test_an_agent_named_like_a_crawler_that_clicks_like_people_blocks_until_it_is_settled():
    app = crowd(400, 2, user_agent="ShopBot/1.0")
    assert "impressions.client_agents" in tonight(*app).failures[0]
    for names, kept in (("shopbot", 500), ([], 100)):
        night = tonight(*app, impressions={"client_agents": names})
        assert overall(night)["total_searches"] == kept


def test_shared_ids_in_files(spark, tmp_path):
    ids = [("backend", f"visit {n}") for n in range(60)] + [("backend", "b")] * 30 + [(7, "s")] * 30
    pages = [
        page(f"s{n}", f"q{n}" if n < 60 else session, ["a"], user_id=user, session_id=session)
        for n, (user, session) in enumerate(ids)
    ]
    source = {"path": write(tmp_path / "i.csv", pages), "max_searches_per_user": 20}
    for told in ({}, {"shared_user_ids": ["backend"]}):
        _, counts = read(spark, configure(tmp_path, source | told))
        assert (counts["searches"], counts["bots.searches"]) == (60, 60)
