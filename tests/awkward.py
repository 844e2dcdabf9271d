"""Seeded searches with gaps, repeats and empty lists, and the paged, untidy logs of them."""

import datetime as dt

from oracle import Search
from support import DATE, Logs, click, logs, moment, search, table

DOCS = [f"d{number}" for number in range(14)]


def random_slots(rng):
    slots = rng.sample(DOCS, rng.choice([0, 1, 3, 8, 12, 14]))
    for index in range(len(slots) - 1):  # No log can show a gap after the last result.
        if rng.random() < 0.15:
            slots[index] = rng.choice([None, rng.choice(DOCS)])
    return slots


def random_grades(rng):
    scale = rng.choice([(-2, 0, 0, 1, 2, 3), (-2, 0, 0, 1, 2, 3), (0, 1), (0,), (1, 2)])
    return {doc: rng.choice(scale) for doc in rng.sample([*DOCS, "unseen"], rng.randint(1, 15))}


def is_favoured(doc, number):
    return doc in DOCS and (DOCS.index(doc) + number) % 5 == 0


def grades_like_users(rng, number):
    """Editors mostly agree with the users of this query, so that clicks pass their test."""
    return {
        doc: grade if rng.random() < 0.2 else 3 if is_favoured(doc, number) else min(grade, 0)
        for doc, grade in random_grades(rng).items()
    }


def random_searches(rng, count, queries=60):
    """Query q0 is the most popular. Users favour a few documents for each query."""
    found = []
    for number in rng.choices(range(queries), [n**-1.3 for n in range(1, queries + 1)], k=count):
        slots = random_slots(rng)
        clicks = [
            (doc, rng.choice([None, 2, 9.9, 10, 80, 200] + [200] * 4 * is_good))
            for doc in filter(None, slots)
            for is_good in [is_favoured(doc, number)]
            if rng.random() < (0.7 if is_good else 0.02)
        ]
        rng.shuffle(clicks)
        device, user_type = rng.choice(["mobile", "desktop", "unknown"]), rng.choice(["new", "old"])
        found.append(Search(f"q {number}", slots, clicks, device, user_type))
    return found


def render(rng, searches, date=DATE):
    """A row for each page, in random order, with some delivered twice."""
    events = []
    for number, s in enumerate(searches):
        search_id, size = f"{date}/{number}", rng.choice([4, 10, 20])
        start = moment("00:00", date) + dt.timedelta(seconds=rng.randrange(86_400))
        for offset in range(0, max(len(s.slots), 1), size):
            page = search(
                rng.choice([s.query, s.query.upper(), f" {s.query} ".replace(" ", "  ")]),
                [doc or "_" for doc in s.slots[offset : offset + size]],
                at=start + dt.timedelta(seconds=offset),
                search_id=search_id,
                offset=offset,
                device=None if s.device == "unknown" else rng.choice([s.device, s.device.title()]),
                user_type=s.user_type,
            )
            events += [page] * rng.choice([1] * 9 + [2])
        events += [
            click(search_id, doc, at=start + dt.timedelta(seconds=30 + turn), dwell_seconds=dwell)
            for turn, (doc, dwell) in enumerate(s.clicks)
        ]
    rng.shuffle(events)
    return logs(events, date)


def by_result(pages):
    """The same logs with a row for each result. An empty list is a row with no document."""
    rows = []
    for page in pages.impressions.to_pylist():
        docs = page.pop("doc_ids")
        shown = [{"doc_id": doc, "position": rank} for rank, doc in enumerate(docs, 1) if doc]
        rows += [{**page, **result} for result in shown or [{}]]
    return Logs(table(rows, "doc_id", "position"), pages.clicks)


def shuffled(rng, both):
    return Logs(*(log.take(rng.sample(range(len(log)), len(log))) for log in both))
