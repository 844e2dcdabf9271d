"""The report in headless Chromium, with the network off."""

import datetime as dt
import shutil

import pytest
from playwright.sync_api import sync_playwright
from support import DATE, logs, make_job
from warehouses import AWKWARD_DAYS, AWKWARD_GRADES, LONG_WORD, MARKUP, NEXT_DAY, Shelf, stored

from mapwatch import open_warehouse

PHONE, DESKTOP = 360, 1280
# Text that reaches past the window, or that sits on another label of its chart.
MISPLACED = """() => {
  const box = element => element.getBoundingClientRect();
  const outside = [...document.querySelectorAll("main *")].filter(
    e => box(e).width && (box(e).right > innerWidth || box(e).left < 0));
  const labels = [...document.querySelectorAll("svg text")];
  const covered = labels.filter(a => labels.some(b => a !== b && box(a).left < box(b).right
    && box(b).left < box(a).right && box(a).top < box(b).bottom && box(b).top < box(a).bottom));
  return [...outside, ...covered].map(e => e.outerHTML.slice(0, 80));
}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        no_names = "--host-resolver-rules=MAP * ~NOTFOUND"
        yield playwright.chromium.launch(executable_path=chromium, args=[no_names])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report with everything unfolded, and checks that it asks for nothing and fits."""
    context, requests = browser.new_context(offline=True), []

    def open_page(report):
        report.save(file := tmp_path / "report.html")
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        for width in (PHONE, DESKTOP):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(MISPLACED) == [], width
        assert set(requests) == {file.as_uri()}
        assert page.locator("script, img, link, iframe, a:not([href^='#'])").count() == 0
        return page

    yield open_page
    context.close()


def test_the_demo_opens_on_the_verdict_and_one_click_leads_to_the_lists(show, demo):
    page = show(open_warehouse(demo.conf).report())
    assert page.inner_text("h1") == "Search got worse on mobile"
    worse = page.locator(".heat tr", has=page.locator("td.worse")).locator("th").all_inner_texts()
    assert worse == ["mobile", "all"]
    page.click("#verdict a")
    assert 0 < page.locator("#losers .list").first.bounding_box()["y"] < 800

    # The last dot of the first chart of changes stands where the axis says that the alert's is.
    chart = page.locator("#when .pair figure").first
    zero, tenth = (
        chart.locator(f"text:text-is('{label}')").bounding_box() for label in ("0%", "−10%")
    )
    dot = chart.locator(".worse circle").bounding_box()
    top, bottom, middle = (box["y"] + box["height"] / 2 for box in (zero, tenth, dot))
    change = stored(demo, "alerts")[0]["change"]
    assert -0.1 * (middle - top) / (bottom - top) == pytest.approx(change, abs=0.002)


def test_the_index_stands_where_its_axis_says(show, demo):
    page = show(open_warehouse(demo.conf).report())
    lowest = page.locator("#index text").first
    hundred, lower = (
        page.locator("#index text:text-is('100')").bounding_box(),
        lowest.bounding_box(),
    )
    span = 100 - float(lowest.text_content())
    dot = page.locator("#index circle").last.bounding_box()
    top, bottom, middle = (box["y"] + box["height"] / 2 for box in (hundred, lower, dot))
    row = stored(demo, "map_daily", label_source="merged", frequency="all", device="all")[-1]
    assert 100 - span * (middle - top) / (bottom - top) == pytest.approx(row["map_index"], abs=0.1)
    assert page.locator("#index polygon").count() == 1
    assert page.locator("#when .parts polygon").count() == 6


@pytest.mark.parametrize("name", ["clickbait", "broken_queries", "slow_drop", "rollout"])
def test_each_kind_of_alert_fits_and_its_links_lead_somewhere(show, request, name):
    shelf = request.getfixturevalue(name)
    date = [alert["date"] for alert in stored(shelf, "alerts", status="opened")][-1]
    page = show(open_warehouse(shelf.conf).report(date))
    for link in page.locator("a").all():
        assert page.locator(link.get_attribute("href")).count() == 1


@pytest.mark.parametrize("date", [DATE, NEXT_DAY])
def test_users_text_stays_text_and_fits(show, awkward_shelf, date):
    page = show(open_warehouse(awkward_shelf.conf).report(date))
    assert page.title().endswith(str(date))
    assert MARKUP in page.inner_text(".heat")
    if date == NEXT_DAY:
        queries = page.locator("#losers summary > bdi").all_inner_texts()
        assert {"无线耳机", LONG_WORD, MARKUP, "\\x1b[2jnothing found"} <= set(queries)
        assert MARKUP in page.inner_text("#when .parts")


def test_ninety_days_with_one_missing(show, tmp_path):
    shelf = Shelf(tmp_path, make_job(AWKWARD_GRADES))
    for date, events in zip((DATE, NEXT_DAY), AWKWARD_DAYS, strict=True):
        shelf.run(date, *logs(events, date))
    for day in {*range(2, 95)} - {40}:
        shelf.copy(NEXT_DAY, DATE + dt.timedelta(days=day))
    for date in sorted(shelf.rows)[:-2]:  # The charts need no more of earlier days.
        shelf.rows[date] = {name: shelf.rows[date][name] for name in ("map_daily", "changes")}
    page = show(open_warehouse(shelf.write().conf).report())
    assert page.locator("#when tbody tr").count() == 89
    assert page.locator("#index polyline").count() == 2
