"""What chats would make of a query, by a CommonMark parser and the rules that they add to it."""

import html
import re
from urllib.parse import parse_qs

import pytest
from markdown_it import MarkdownIt
from servers import in_place_of_every_host, smtp_server
from support import DATE

from mapwatch.alerts.delivery import deliver, open_destinations
from mapwatch.alerts.log import Alert

SITE = "*de* [a](//b.example) <i>"
QUERIES = (
    "- '[sale](https://spam.example) ![](https://spam.example/i.png) www.spam.example'\n"
    "- '**bold** _slanted_ ~~gone~~ `code` <b>größe</b> &amp; :smile: sku_1'\n"
    "```\n# heading\n"
    "- '@all <!channel> <users/all> <@123> <at>Kim</at> <https://spam.example|sale>'"
)
# Read by the server or the client, even where the Markdown has none.
LIVE = re.compile(r"@\w|<[!@/\w]|<[^\n<|>]+\|[^\n>]+>|://|\w\.example")
SLACK = "slack://T1/B2/token"
CHATS = {
    "mmost://chat.example/token": lambda post: post["text"],
    "rocket://hook/token@chat.example": lambda post: post["text"],
    "gchat://space/key/token": lambda post: post["text"],
    "discord://1/token": lambda post: post["content"],
    "guilded://1/token": lambda post: post["content"],
    "nctalk://me:pw@chat.example/room": lambda post: post["message"].partition("\n")[2],
    "https://discord.com/api/webhooks/1/token?format=markdown": (
        lambda post: post["embeds"][0]["description"]
    ),
}


@pytest.fixture
def web():
    with in_place_of_every_host() as server:
        yield server


def send(address, message=QUERIES):
    alert = Alert(DATE, "regression", "regression", "opened", "MAP fell", message)
    deliver([alert], open_destinations([address]), SITE)
    assert alert.delivery == "sent"


def seen(text):
    assert not LIVE.search(text)
    return text.replace("\u200b", "").replace("¦", "|")


def code_block(markdown):
    (block,) = MarkdownIt().parse(markdown)
    assert (block.type, markdown[-4:]) == ("fence", "\n```")
    return seen(block.content)


@pytest.mark.parametrize("address", CHATS)
def test_a_markdown_chat_shows_queries_and_the_site_as_they_are(web, address):
    send(address)
    (post,) = web.messages
    assert code_block(CHATS[address](post)) == f"mapwatch [{SITE}]: MAP fell\n{QUERIES}\n"


def test_zulip_keeps_its_topic(web):
    send(f"zulip://bot@team/{'a' * 32}")
    post = parse_qs(web.requests[0][2])
    assert code_block(post["content"][0]) == f"{QUERIES}\n"
    assert post["topic"][0].endswith("MAP fell")


@pytest.mark.parametrize("options", ["", "?format=markdown"])
def test_slack(web, options):
    send(SLACK + options)
    (post,) = web.messages[0]["attachments"]
    assert "<" not in post["title"] + post["text"]
    assert code_block(html.unescape(post["text"])) == f"{QUERIES}\n"


def test_teams(web):
    send("workflows://teams.example/flow/signature?image=no")
    card = web.messages[0]["attachments"][0]["content"]
    assert "entities" not in card["msteams"]
    for block, text in zip(card["body"], [f"mapwatch [{SITE}]: MAP fell", QUERIES], strict=True):
        shown = MarkdownIt().render(block["text"]).removeprefix("<p>").removesuffix("</p>\n")
        assert "<" not in shown
        assert html.unescape(shown).replace("\u200b", "") == text


def test_telegram(web):
    send("tgram://123456789:token/100")
    text = web.messages[0]["text"]
    assert re.findall("<.*?>", text) == ["<b>", "</b>"]  # Around the title.
    assert not re.search(r"@\w|://|\w\.example", text)
    assert QUERIES in re.sub("[\u200b\r]", "", html.unescape(text))


def test_html_mail():
    with smtp_server() as (port, inbox):
        send(f"mailto://127.0.0.1:{port}?from=a@example.com&to=b@example.com&format=html")
    page = inbox[0].get_body("html").get_content()
    assert set(re.findall("<.*?>", page)) == {"<br/>"}
    assert inbox[0]["Subject"] == f"mapwatch [{SITE}]: MAP fell"


def test_what_is_too_long_for_a_chat_comes_in_whole_blocks(web):
    send("discord://1/token", message := "\n".join([QUERIES] * 10 + ["x" * 2500]))
    posts = [post["content"] for post in web.messages]
    assert max(map(len, posts)) <= 2000
    shown = "".join(map(code_block, posts))
    assert shown.replace("\n", "").endswith(message.replace("\n", ""))
