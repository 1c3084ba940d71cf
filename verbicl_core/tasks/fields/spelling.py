"""Numbers, dates and times, in the many ways that people and programs write them.

Each reader returns None for words that do not spell its kind of value. The editor's field_values.js reads the
commonest of these spellings too, so that a person sees at once what they entered.
"""

import datetime as dt
import math
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: n for n, word in enumerate(_SMALL.split())} | {
    word: 10 * n for n, word in enumerate(_TENS.split(), 2)
}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SHORT_SCALES = {"k": 10**3, "mn": 10**6, "mio": 10**6, "bn": 10**9}
# These count only in capitals or after a currency, since a bare "m" is metres or minutes.
_MONEY_SCALES = {"m": 10**6, "b": 10**9}
# Accounts put a negative amount in brackets, or its sign last, and write a dash for 0.
_DEBIT, _NIL = re.compile(r"(?:¤ ?)?\((.+)\)|(.*\d)-"), re.compile("¤ ?-|- ?¤")
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", re.IGNORECASE)
# A sign and a currency may come in either order, and a unit may follow.
_AMOUNT = re.compile(
    r"(?P<sign>[-+]?)(?P<currency>[A-Z]{0,3}¤ ?|[A-Z]{3} ?|(?:kr|Rs|Fr)\.? ?)?(?P<late_sign>[-+]?)"
    r"(?P<digits>\d[\d.,' ]*\d|\d|[.,]\d+)(?:[.,]-)?(?: ?(?P<unit>¤|%|°?[^\W\d_]+\.?)(?: (?P<second>¤|[^\W\d_]+))?)?"
)
_GROUPED = r"[1-9]\d{0,2}(?:%s\d{3})+"
_INDIAN = re.compile(r"[1-9]\d?(,\d\d)+,\d{3}")
_LONGEST = 400

# These are the months in English, German, French, Spanish, Italian, Portuguese and Dutch, without accents.
_MONTHS = (
    "january januar janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+")
_FILLERS = {"st", "nd", "rd", "th", "of", "the", "de", "del", "er", "年", "月", "日"}
_CLOCK = re.compile(r"(\d{1,2})(?:[:.h](\d\d)(?::(\d\d))?)? ?(?:([ap])\.?m\.?)?", re.IGNORECASE)
_WITH_CLOCK = re.compile(
    r"(.+?)(?:T|,? (?:at )?)(\d{1,2}:\d\d(?::\d\d)?(?: ?[ap]\.?m\.?)?|\d{1,2} ?[ap]\.?m\.?)", re.IGNORECASE
)
_NAMED_TIMES = {"noon": dt.time(12), "midday": dt.time(12), "midnight": dt.time(0)}
# Spreadsheets count days from here. The range runs from 1954 to 2119.
_DAY_ZERO, _SERIAL_DAYS = dt.datetime.fromisoformat("1899-12-30"), range(20_000, 80_000)
_CENTURY_FROM = 69


def _tidy(words: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", words[:_LONGEST]).split()) if len(words) <= _LONGEST else ""


def plain_number(number: int | float | Decimal) -> int | float | None:
    """Returns a whole number as an int, so that 2 and 2.0 are stored alike, and None for infinity or NaN."""
    if isinstance(number, int):
        return number
    if not math.isfinite(number):
        return None
    is_whole = number == int(number) and (isinstance(number, Decimal) or abs(number) < 2**53)
    return int(number) if is_whole and abs(float(number)) < 1e21 else float(number)


def read_number(words: str, decimal_comma: bool = False, *, whole: bool = False) -> int | float | None:
    """Reads `1,234.5`, `1.234,5`, `€ 12`, `(40)`, `15%`, `3 nights`, `2k` or `twenty-one`.

    `1,234` and `1.234` could be either, and go by `decimal_comma`, unless the number must be `whole`.
    """
    words = re.sub("[−–]", "-", _tidy(words)).replace("’", "'")
    if _PLAIN_NUMBER.fullmatch(words) and not re.fullmatch(_GROUPED % r"\.", words.lstrip("+-")):
        return plain_number(Decimal(words))
    if _NIL.fullmatch(words := _with_one_currency(words)):
        return 0
    debit = _DEBIT.fullmatch(words)
    amount = _AMOUNT.fullmatch((debit[1] or debit[2]).strip() if debit else words)
    if not amount:
        return _number_in_words(words)
    if (number := _digits(amount["digits"], decimal_comma, whole)) is None:
        return None
    unit = (amount["unit"] or "").rstrip(".")
    scales = SCALES | _SHORT_SCALES | (_MONEY_SCALES if amount["currency"] or unit.isupper() else {})
    scale = scales.get(unit.lower(), 1)
    is_negative = debit or "-" in (amount["sign"], amount["late_sign"])
    return plain_number(number * scale * (-1 if is_negative else 1))


def _with_one_currency(words: str) -> str:
    return "".join("¤" if unicodedata.category(each) == "Sc" else each for each in words)


def _digits(digits: str, decimal_comma: bool, whole: bool) -> Decimal | None:
    """Reads digits with separators. Of the two ways, the one that groups them in threes is right."""
    readings = []
    for point, group in ((",", "."), (".", ",")) if decimal_comma else ((".", ","), (",", ".")):
        before, _, after = digits.partition(point)
        is_grouped = re.fullmatch(_GROUPED % f"[{group}' ]", before) or _INDIAN.fullmatch(before)
        if (is_grouped or before.isdecimal() or not before) and (after.isdecimal() or not after):
            readings.append((bool(after), Decimal(f"{re.sub(r'[^0-9]', '', before) or 0}.{after or 0}")))
    if whole:
        readings.sort(key=lambda reading: reading[0])
    return readings[0][1] if readings else None


def _number_in_words(words: str) -> int | None:
    total, group, last = 0, 0, math.inf
    parts = [part for part in re.split(r"[ -]", words.lower()) if part != "and"]
    for part in ["one", *parts[1:]] if parts[:1] == ["a"] and parts[1:] else parts:
        if part in SCALES:
            group, last = (group or 1) * SCALES[part], math.inf
            if SCALES[part] >= 1_000:
                total, group = total + group, 0
        elif part in NUMBER_WORDS and (last == math.inf or (last >= 20 and NUMBER_WORDS[part] < 10)):
            group, last = group + NUMBER_WORDS[part], NUMBER_WORDS[part]
        else:
            return None
    return total + group if parts else None


def uses_decimal_comma(words: str) -> bool | None:
    """Returns which mark a number takes for its decimals, or None if it does not show."""
    digits = re.search(r"\d[\d.,]*\d", words[:_LONGEST])
    if not digits or re.fullmatch(r"\d+|[1-9]\d{0,2}[.,]\d{3}", digits[0]):
        return None
    last = max(".,", key=digits[0].rfind)
    return (last == ",") == (digits[0].count(last) == 1 and not _INDIAN.fullmatch(digits[0]))


def read_dates(words: str, year: int | None = None) -> list[dt.date]:
    """Returns the date that the words spell, or two if the day could be first or second, with day first first.

    A time of day is passed over. A date with no year takes the given one.
    """
    words = _tidy(words)
    if moment := _machine_moment(words):
        return [moment.date()]
    if with_clock := _WITH_CLOCK.fullmatch(words):
        words = with_clock[1]
    plain = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFD", words.lower()))
    parts = [part for part in re.findall(r"\d+|[^\W\d_]+", _WEEKDAY.sub("", plain)) if part not in _FILLERS]
    numbers = [part for part in parts if part.isdecimal()]
    months = [_month(part) for part in parts if not part.isdecimal()]
    if year and len(parts) == 2:
        numbers.append(str(year))
    orders: list[tuple[str, int, str]] = []
    match numbers, months:
        case [first, second], [int(month)]:
            orders = [(first, month, second) if len(first) == 4 else (second, month, first)]
        case [first, second, third], [] if len(first) == 4:
            orders = [(first, int(second), third)]
        case [first, second, third], []:
            # Nobody who writes dots puts the month first.
            orders = [(third, int(second), first), *([] if "." in words else [(third, int(first), second)])]
    return list(dict.fromkeys(filter(None, (_date(*order) for order in orders))))


def _machine_moment(words: str) -> dt.datetime | None:
    """Reads ISO 8601 as databases write it, or a spreadsheet's count of days."""
    if re.fullmatch(r"\d{5}([.,]\d+)?", words) and int(words[:5]) in _SERIAL_DAYS:
        return _DAY_ZERO + dt.timedelta(seconds=round(float(words.replace(",", ".")) * 24 * 60 * 60))
    with suppress(ValueError):
        return dt.datetime.fromisoformat(words.replace(" UTC", "Z"))
    return None


def _month(word: str) -> int | None:
    found = [n for n, names in enumerate(_MONTHS, 1) if len(word) > 2 and f" {word}" in f" {names}"]
    return found[0] if len(found) == 1 else None


def _date(year: str, month: int, day: str) -> dt.date | None:
    century = 0 if len(year) == 4 else 1900 if int(year) >= _CENTURY_FROM else 2000
    try:
        return dt.date(century + int(year), month, int(day)) if len(year) in (2, 4) else None
    except (ValueError, OverflowError):
        return None


def puts_day_first(words: str) -> bool | None:
    """Returns whether a date in figures has its day before its month, or None if it does not show."""
    figures = re.match(r"\s*(\d{1,2})[-/ ](\d{1,2})[-/ ]\d", words)
    if not figures or (int(figures[1]) > 12) == (int(figures[2]) > 12):
        return None
    return int(figures[1]) > 12


def read_time(words: str) -> dt.time | None:
    """Reads `14:30`, `2.30 pm`, `2pm` or `noon`."""
    words = _tidy(words)
    if clock := _CLOCK.fullmatch(words):
        hour, half = int(clock[1]), (clock[4] or "").lower()
        if (half and not 1 <= hour <= 12) or not (half or clock[2]):
            return None
        hour = hour % 12 + 12 * (half == "p") if half else hour
        words = f"{hour:02}:{clock[2] or '00'}:{clock[3] or '00'}"
    with suppress(ValueError):
        return dt.time.fromisoformat(words) if ":" in words else _NAMED_TIMES.get(words.lower())
    return None


def read_moments(words: str, year: int | None = None) -> list[dt.datetime]:
    """Reads a date with its time, as `read_dates` does. With no time, it is midnight."""
    words = _tidy(words)
    if moment := _machine_moment(words):
        return [moment]
    with_clock = _WITH_CLOCK.fullmatch(words)
    time = read_time(with_clock[2]) if with_clock else dt.time()
    return [] if time is None else [dt.datetime.combine(date, time) for date in read_dates(words, year)]
