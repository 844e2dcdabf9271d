"""E-mail addresses and payment card numbers, replaced wherever a user may have typed one."""

import re
import unicodedata
from collections.abc import Iterator

EMAIL = "[email]"
CARD = "[card]"

_AT = r"(?:@|%40|%2540)"
_DOT = r"(?:[.\u3002]|%2e)"
_PROVIDERS = "gmail|googlemail|hotmail|outlook|yahoo|icloud|aol|gmx|protonmail"
# An address is found by its domain, so that no stretch of the text is read twice. Only with a mail
# provider's name may it have spaces or lack its ending: "tv @ shop.com" is a search.
_DOMAIN = re.compile(
    rf"{_AT}(?![\d.]{{1,4}}x\.(?:png|jpe?g|gif|webp|svg))(?:[\w-]++{_DOT})+[^\W\d_]{{2}}[\w-]*+"
    rf"|(?<=\w){_AT}(?: (?:[\w-]++\.)+|[\w-]++,)(?:com|org|net|edu)\b"  # A slip of the thumb.
    rf"| ?{_AT} ?(?:{_PROVIDERS})(?![^\W\d])(?:{_DOT}[\w-]++)*+",
    re.IGNORECASE,
)
_MAILBOX = re.compile(r'[^\s@,;:<>()\[\]"/=?&]*')

_ENOUGH_DIGITS = re.compile(r"\d(?:\D{0,3}\d){12}")
_DIGITS = re.compile(r"%20|(\d+)")
_GAP = re.compile(r"[ +.,/_\-\u200b\u2010-\u2015\u2212\u30fc]{1,3}|%20")
_MOST_GROUPS, _EXPIRY = 19, re.compile(r"(?:0[1-9]|1[0-2])\d\d(?:\d{3})?")
# Each issuer's leading digits, and the lengths of its numbers.
_ISSUED = re.compile(
    r"4(?:\d{12}|\d{15}|\d{18})"  # Visa
    r"|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}"  # Mastercard
    r"|3[47]\d{13}"  # American Express
    r"|3(?:0[0-59]|[689]\d)(?:\d{11}|\d{13})"  # Diners Club
    r"|(?:352[89]|35[3-8]\d|220[0-4])\d{12,15}"  # JCB and Mir
    r"|(?:5[06-8]|6\d|8[12])\d{14,17}"  # Maestro, Discover, UnionPay and RuPay
)


def mask(text: str) -> str:
    """For text in NFKC. Masking twice changes nothing more."""
    if "@" in text or "%" in text:
        text = _replaced(text, _addresses(text), EMAIL)
    if len(text) >= 13 and _ENOUGH_DIGITS.search(text):
        text = _replaced(text, _card_numbers(text), CARD)
    return text


def mask_as_written(text: str) -> str:
    """For any text. With nothing to hide, it keeps its spelling."""
    plain = unicodedata.normalize("NFKC", text)
    return text if (masked := mask(plain)) == plain else masked


def _replaced(text: str, spans: Iterator[tuple[int, int]], placeholder: str) -> str:
    """The spans come in the order of their starts. Those that overlap are replaced as one."""
    parts, done = [], 0
    for start, end in spans:
        if start >= done:
            parts += [text[done:start], placeholder]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def _addresses(text: str) -> Iterator[tuple[int, int]]:
    done = 0
    for domain in _DOMAIN.finditer(text):
        mailbox = _MAILBOX.match(text[done : domain.start()][::-1])
        if mailbox and mailbox[0]:
            yield domain.start() - mailbox.end(), domain.end()
        done = domain.end()


def _card_numbers(text: str) -> Iterator[tuple[int, int]]:
    """A number may be typed in groups, and have an expiry date or another number beside it."""
    groups = [found for found in _DIGITS.finditer(text) if found[1]]
    for place, first in enumerate(groups):
        digits, end = first[1], first.end()
        if _EXPIRY.fullmatch(digits, 16) and _is_card(digits[:16]):
            yield first.span()
        if len(digits) > 19:
            continue
        if _is_card(digits) and not _is_gtin(digits):
            yield first.span()
        for group in groups[place + 1 : place + _MOST_GROUPS]:
            is_whole_code = max(len(first[1]), len(group[1])) >= 13
            if is_whole_code or not _GAP.fullmatch(text, end, group.start()):
                break
            digits, end = digits + group[1], group.end()
            # Any list of sizes has short groups, so they count only if they are even and make 16.
            is_short = len(first[1]) < 4
            if len(digits) > 19 or (is_short and len(group[1]) != len(first[1])):
                break
            if (len(digits) == 16 or not is_short) and _is_card(digits):
                yield first.start(), end


def _is_card(digits: str) -> bool:
    if len(digits) < 13:
        return False
    numbers = [int(digit) for digit in digits]  # Of any script.
    luhn = sum(numbers[::-2]) + sum(sum(divmod(2 * n, 10)) for n in numbers[-2::-2])
    return luhn % 10 == 0 and _ISSUED.fullmatch("".join(map(str, numbers))) is not None


def _is_gtin(digits: str) -> bool:
    """A barcode has its own check digit, and one in ten passes Luhn's too."""
    weighted = sum(map(int, digits[::-2])) + 3 * sum(map(int, digits[-2::-2]))
    return len(digits) in (13, 14) and weighted % 10 == 0
