"""What a column's name says about it, in any case or spacing."""

import re
from collections.abc import Iterable
from typing import Literal

Kind = Literal["rating", "count", "unnamed"]

_NOUNS = {
    "user": "user customer reviewer member visitor client shopper buyer listener reader player",
    "item": "item movie product business book track song artist film game article video anime "
    "recipe hotel restaurant place venue poi app news post course job album content listing show "
    "series podcast beer wine joke paper repo",
}
_CODES = {"user": "uid", "item": "iid asin isbn sku stockcode"}
# What stands for the user or the item where nothing surer does, the best first.
_STAND_INS = {
    "user": [
        r"(user|customer|buyer|contact|billing)?e?mail(address)?|(person|account|household)id",
        r"userpseudoid|anonymousid|fullvisitorid|distinctid|(device|cookie)id",
        r"(user|ga)?session(id)?|visitid",
    ],
    "item": [r"title"],
}
STAND_IN, SESSION = 4, 6
"""The ranks of the first of those, and of a session's id."""
OWN_TITLE = 0, 1
_PLAIN_RATINGS = {"rating", "ratings", "stars", "star", "overall", "score"}
_OPINIONS = _PLAIN_RATINGS | set(
    "liked like label feedback grade relevance preference sentiment opinion thumb thumbs voted "
    "recommended recommend loved favorite favourite clicked purchased bought watched viewed "
    "listened converted reward reaction verdict".split()
)
_REVERSED = set("disliked dislike hated skipped returned refunded cancelled canceled".split())
_COUNTS = set(
    "play click quantity qty count view listen weight purchase visit scrobble frequency freq unit "
    "strength confidence playcount clickcount viewcount playtime watchtime dwelltime".split()
) | {"hours", "minutes"}
_BESIDE_COUNTS = set("user my value num n number of total played ordered times".split())
# A name with one of these is about many people's opinions, or about something else.
_NOT_FEEDBACK = set(
    "avg average mean median num n number total count counts max min date time timestamp at id "
    "text title helpful helpfulness useful funny imdb critic predicted credit mpaa type".split()
)
_CONTEXT = _NOT_FEEDBACK | set(
    "hour day weekday dow week month year position rank order index page price cost discount age "
    "gender sex split fold verified device platform size category genre season episode step "
    "session version group cluster spoiler cool votes reordered unnamed country".split()
)
_OTHER_IDS = set(
    "review order session invoice transaction event row record category genre brand store seller "
    "shop request basket cart country device rating interaction".split()
)
_TEXTS = ["reviewtext", "review", "text", "reviewbody", "comment", "reviews", "comments"]
_TIMES = ["timestamp", "unixreviewtime", "datetime", "time", "date", "reviewtime", "createdat"]
_CREATED = "created", "createdon"
_TIME_WORDS = {"date", "time", "timestamp", "datetime", "ts", "dat", "dt", "at", "when", "epoch"}
_WHEN_IT_HAPPENED = set(
    "event order ordered invoice purchase purchased created review transaction rating rated".split()
)
_DATED = set(
    "added created updated modified published released release launched launch listed joined "
    "registered signup expires expiry since until day".split()
)
_EVENTS = set(
    "event eventtype eventname eventkind action actiontype behavior behaviour behaviortype "
    "behaviourtype feedbacktype interactiontype activity activitytype".split()
)


def key_of(name: str) -> str:
    """A name in lower case, without spaces, punctuation or a RecBole type."""
    return re.sub(r"[\W_]", "", _untyped(name).casefold())


def id_rank(name: str, role: str) -> tuple[float, str] | None:
    """How surely a name means the role's id, 0 being surest, and the noun in it."""
    ranks = (_own_id_rank(key_of(each), role) for each in _readings(name))
    return next(((r[0] + 0.5 * bool(n), r[1]) for n, r in enumerate(ranks) if r), None)


def _own_id_rank(key: str, role: str) -> tuple[float, str] | None:
    if key == f"{role}id":
        return 0, role
    if key in _CODES[role].split():
        return 1, role
    if role == "item" and key == "parentasin":
        return 2, role
    for rank, pattern in enumerate(_STAND_INS[role], STAND_IN):
        if re.fullmatch(pattern, key):
            return rank, role
    endings = {"id": 1, "idx": 1, "ids": 1, "code": 1, "": 2, "s": 2, "list": 2, "idlist": 2}
    endings |= {"name": 3, "title": 3} | ({"uniqueid": 1} if role == "user" else {})
    for noun in _NOUNS[role].split():
        ending = endings.get(key.removeprefix(noun))
        if key.startswith(noun) and ending and not (role == "user" and key.endswith("s")):
            return 1 if key == role else ending, noun
    return None


def is_order(name: str) -> bool:
    """Whether it names an order's id."""
    noun = "(order|invoice|transaction|receipt|amazonorder)"
    return any(re.fullmatch(f"{noun}(id|no|nr|number|name)?", key_of(n)) for n in _readings(name))


def has_order_lines(names: Iterable[str]) -> bool:
    """Whether they are those of an export that, like Shopify's, lists each order's lines."""
    return any(key_of(name).startswith("lineitem") for name in names)


def is_status(name: str) -> bool:
    """Whether it names what became of an order, or of its payment."""
    of = "(order|financial|payment|transaction|invoice|sale|purchase|item|line|post)"
    return any(re.fullmatch(f"{of}*(status|state)", key_of(each)) for each in _readings(name)[:2])


def is_outcome(name: str) -> bool:
    """Whether it may stand in for an order's status, where there is none."""
    of = "(fulfill?ment|shipping|shipment|delivery|booking|reservation)"
    return bool(re.fullmatch(f"{of}(status|state)|(order|payment)?(result|outcome)", key_of(name)))


def is_cancel_time(name: str) -> bool:
    """Whether it names when an order was called off."""
    what = "(cancell?(ed|ation)?|refund(ed)?|void(ed)?|deleted)"
    return bool(re.fullmatch(f"(order)?{what}(at|on|date)", key_of(name)))


def is_clock(name: str) -> bool:
    """Whether it names how far into its day something happened."""
    return bool(re.fullmatch(r"time(frame|offset|ofday)|offset(ms|s|seconds)?", key_of(name)))


def is_code(name: str) -> bool:
    """Whether it names something that is written in digits and is no amount."""
    codes = "id ids code sku zip postcode isbn ean gtin upc barcode mpn version phone"
    return not _words(_readings(name)[-1]).isdisjoint(codes.split())


def is_amount(name: str) -> bool:
    amounts = "price cost amount weight rating score stock quantity qty discount margin length"
    return not (_words(name).isdisjoint(amounts.split()) or is_code(name))


def is_stock(name: str) -> bool:
    """Whether a yes or a number above 0 in it would mean that an item can be bought."""
    core = set("stock instock available isavailable availability active isactive inventory".split())
    core |= {"quantity", "qty"}
    beside = set("in is status level on hand units count variant total".split())
    return bool(_words(name) & core) and _words(name) <= core | beside


def title_rank(name: str) -> int | None:
    """How surely a name means an item's title. Past `OWN_TITLE`, it may name something else."""
    key, (rank, _) = key_of(_readings(name)[-1]), id_rank(name, "item") or (0, "")
    if key_of(name) == "title" or int(rank) == 3:
        return 0
    if key_of(name) == "name" or re.search(r"(?i)^properties\.(products\.)?(name|title)$", name):
        return 1
    if re.search(r"(?i)page|event|campaign|user|customer|billing|shipping|context", name):
        return None
    return next(
        (n for n, end in enumerate(["title", "description", "name"], 2) if key.endswith(end)), None
    )


def is_other_id(name: str) -> bool:
    """Whether it names the id of something that could be an item."""
    words = _words(name)
    known = id_rank(name, "user") or words & _OTHER_IDS
    return "id" in words and len(words) > 1 and not known


def is_plural(name: str) -> bool:
    return name.endswith("_seq") or bool(
        re.search(r"(list|(?<!s)(?<!new)(?<!serie)s)$", key_of(name))
    )


def feedback_rank(name: str) -> int | None:
    """0 for a plain name of ratings, 1 for another of opinions, and 2 for one of counts."""
    words, own = _words(name), key_of(_readings(name)[-1])
    if key_of(name) in _PLAIN_RATINGS:
        return 0
    if own in ("quantity", "qty"):
        return 2
    if words & _OPINIONS or ("is" in words and words & _COUNTS) or key_of(name) == "value":
        return None if words & _NOT_FEEDBACK else 1
    if key_of(name) in _COUNTS:
        return 2
    counted = {
        word if word in _COUNTS else word.removesuffix("s") for word in words - _BESIDE_COUNTS
    }
    return 2 if counted and counted <= _COUNTS else None


def rating_kind(name: str) -> Kind:
    """What a column's name says about its numbers."""
    words = _words(name)
    if words & _OPINIONS:
        return "rating"
    return (
        "count"
        if (words | {key_of(name), *(word.removesuffix("s") for word in words)}) & _COUNTS
        else "unnamed"
    )


def is_quantity(name: str) -> bool:
    """Whether it counts the units in an order."""
    return bool(_words(name) & {"quantity", "qty", "units"})


def is_reversed(name: str) -> bool:
    """Whether a yes in it would mean a dislike."""
    return bool(_words(name) & _REVERSED) and not _words(name) & _NOT_FEEDBACK


def is_context(name: str) -> bool:
    """Whether it names something that small numbers often stand for, other than feedback."""
    return not key_of(name) or bool(_words(name) & _CONTEXT)


def is_engagement(name: str) -> bool:
    """Whether it names how much of an item was taken in, of which little may be no like."""
    return bool(_words(name) & {"watch", "dwell", "completion", "progress", "engagement"})


def is_event(name: str) -> bool:
    return key_of(name) in _EVENTS


def text_rank(name: str) -> int | None:
    return _TEXTS.index(key_of(name)) if key_of(name) in _TEXTS else None


def time_rank(name: str) -> int | None:
    """Below `USUAL_TIMES` for a usual name, and higher for one that may mean some other time."""
    key, words = key_of(name), _words(name)
    if key in _TIMES:
        return _TIMES.index(key)
    if not (words & _TIME_WORDS or key.endswith(("date", "timestamp")) or key in _CREATED):
        return None
    return USUAL_TIMES + (2 if not words & _WHEN_IT_HAPPENED else len(words) > 2)


USUAL_TIMES = len(_TIMES)


def is_date(name: str) -> bool:
    """Whether a column of a table is named for a day, as `added` or `release_date` is."""
    return time_rank(name) is not None or bool(_words(name) & _DATED)


def usual_names(role: Literal["text", "time"]) -> str:
    """The names that a column is found by, for a message."""
    return ", ".join(map(repr, _TEXTS if role == "text" else _TIMES))


def _readings(name: str) -> list[str]:
    """The name, and then shorter ones for a nested field or for a line of an order."""
    shorter = [".".join(name.split(".")[-count:]) for count in (2, 1)]
    if of_line := re.fullmatch(r"(?i)(?:line[ _]?items?|variant)[ _.](.+)", name):
        shorter = [f"item {of_line[1]}", of_line[1]]
    return list(dict.fromkeys([name, *shorter]))


def _untyped(name: str) -> str:
    return re.sub(r":(token|float)(_seq)?$", "", name)


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", _untyped(name))}
