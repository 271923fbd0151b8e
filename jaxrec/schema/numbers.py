"""From text to numbers, as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections import Counter
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute

from jaxrec.io.cells import matching

Decimal = Literal["", ".", ",", "both"]
"""A column's decimal mark. It settles only a cell such as 1,299, which either mark could explain.
With none known, 1.299 is read as a program would have written it."""

_PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?"
_MAY_BE_AMOUNT = r"\PN{0,7}\pN[^\pL]*([eE][^\pL]+)?[\pL$.]{0,8}\)?"
_THREE_DECIMALS = r"[-+]?[1-9]\d{0,2}\.\d{3}"
_SYMBOLS = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR"}
_CURRENCY = (
    r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|kr\.?|zł|Kč|USD|EUR|GBP|JPY|INR|CAD|AUD|NZD|CHF|CNY|HKD|SGD|KRW|SEK|"
    "NOK|DKK|PLN|CZK|HUF|RON|TRY|RUB|UAH|BRL|MXN|ARS|CLP|COP|ZAR|AED|SAR|ILS|THB|IDR|MYR|PHP|VND"
)
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>(?:{_CURRENCY})?) ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]{0,40}\d)?)(?P<power>[eE][-+]?\d{1,3})?"
    rf" ?(?P<after>{_CURRENCY}|%|[^\W\d_]{{0,8}})",
    re.ASCII,
)
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}([{group}' ]\d{{2,3}})*[{group}' ]\d{{3}})([{mark}]\d+)?"
    )
    for mark, group in (".,", ",.")
}
_MOST_JUDGED = 20_000


class _Amount(NamedTuple):
    readings: dict[str, float]
    """By each decimal mark that explains it."""
    unit: str


def to_numbers(texts: pa.Array, decimal: Decimal = "", unit: str = "") -> np.ndarray:
    """NaN for a null, for what is no amount or could be two, and for an amount in another unit.

    >>> to_numbers(pa.array(["1.299,00 €", "4,5", "1,299", "$3", "10+"]), unit="EUR").tolist()
    [1299.0, 4.5, nan, nan, nan]
    """
    numbers, is_plain = np.full(len(texts), np.nan), matching(texts, _PLAIN)
    if decimal in (",", "both"):
        is_plain &= ~matching(texts, _THREE_DECIMALS)
    if _may_be_left_out(unit):
        numbers[is_plain] = compute.filter(texts, is_plain).cast(pa.float64()).to_numpy()
    rest = _other_amounts(texts, is_plain)
    numbers[rest] = [
        _value(text, decimal, unit) for text in compute.filter(texts, rest).to_pylist()
    ]
    return np.where(np.isfinite(numbers), numbers, np.nan)


def notation_of(texts: pa.Array) -> tuple[Decimal, str]:
    """The decimal mark and the unit that a column's distinct texts show, as far as they do."""
    is_plain = matching(texts, _PLAIN)
    written = compute.filter(texts, _other_amounts(texts, is_plain))[:_MOST_JUDGED].to_pylist()
    amounts = [amount for amount in map(_amount, written) if amount]
    marks = {mark for each in amounts if len(each.readings) == 1 for mark in each.readings}
    if (is_plain & matching(texts, r".*\..*") & ~matching(texts, _THREE_DECIMALS)).any():
        marks.add(".")
    unit, uses = next(iter(Counter(a.unit for a in amounts if a.unit).most_common(1)), ("", 0))
    unit = unit if _may_be_left_out(unit) or uses > is_plain.sum() else ""
    # Beside 999, or in dollars or pounds, 1,299 is over a thousand.
    if not marks and (unit in ("USD", "GBP") or matching(texts, r"[1-9]\d\d").any()):
        return ("." if any("," in text for text in written) else ""), unit
    return ("both" if len(marks) > 1 else "." if "." in marks else "," if marks else ""), unit


def may_have_thousands(texts: pa.Array) -> bool:
    """Whether any is like 1.299."""
    return bool(matching(texts, _THREE_DECIMALS).any())


def are_amounts(texts: pa.Array, unit: str = "") -> np.ndarray:
    """Which are numbers by one decimal mark or by the other."""
    return ~np.isnan(np.fmax(to_numbers(texts, ".", unit), to_numbers(texts, ",", unit)))


def _other_amounts(texts: pa.Array, is_plain: np.ndarray) -> np.ndarray:
    """Which may be amounts that are not plain."""
    # Compiling the pattern takes milliseconds, which a rule's plain number should not wait for.
    return ~is_plain if is_plain.all() else ~is_plain & matching(texts, _MAY_BE_AMOUNT)


def _value(text: str, decimal: Decimal, unit: str) -> float:
    amount = _amount(text)
    if not amount or not (amount.unit == unit or (not amount.unit and _may_be_left_out(unit))):
        return math.nan
    if len(values := set(amount.readings.values())) == 1:
        return values.pop()
    return amount.readings.get(decimal or ("." if "." in text else ""), math.nan)


def _amount(text: str) -> _Amount | None:
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
    text = re.sub(r"^\((.*)\)$", r"-\1", text)  # As accountants write a negative amount.
    if not (parts := _AMOUNT.fullmatch(text)):
        return None
    sign, readings = -1 if "-" in (parts["sign"], parts["inner_sign"]) else 1, {}
    for mark, pattern in _DIGITS.items():
        if pattern.fullmatch(parts["digits"]):
            digits = re.sub(rf"[^\d{mark}]", "", parts["digits"]).replace(",", ".")
            readings[mark] = sign * float(digits + (parts["power"] or ""))
    unit = parts["after"] or parts["before"]
    unit = _SYMBOLS.get(unit, unit if re.fullmatch(_CURRENCY, unit) else unit.lower())
    return _Amount(readings, unit) if readings else None


def _may_be_left_out(unit: str) -> bool:
    """A price may lack its currency, but 2 beside 500 g could be grams or kilograms."""
    return bool(re.fullmatch(f"|%|{_CURRENCY}", unit))
