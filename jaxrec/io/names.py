"""What a column's name says about it, in any case or spacing."""

import re
from typing import Literal

Kind = Literal["rating", "count", "unnamed"]

_NOUNS = {
    "user": "user customer reviewer member visitor client shopper buyer listener reader player",
    "item": "item movie product business book track song artist film game article video anime "
    "recipe hotel restaurant place venue poi app news post course job album content listing show "
    "series podcast beer wine joke paper repo",
}
_CODES = {"user": "uid", "item": "iid asin isbn sku stockcode"}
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
_TIME_WORDS = {"date", "time", "timestamp", "datetime", "ts", "dat", "dt", "at", "when", "epoch"}
_WHEN_IT_HAPPENED = set(
    "event order ordered invoice purchase purchased created review transaction rating rated".split()
)
_EVENTS = set(
    "event eventtype eventname eventkind action actiontype behavior behaviour behaviortype "
    "behaviourtype feedbacktype interactiontype activity activitytype".split()
)


def key_of(name: str) -> str:
    """A name in lower case, without spaces, punctuation or a RecBole type."""
    return re.sub(r"[\W_]", "", _untyped(name).casefold())


def id_rank(name: str, role: str) -> tuple[int, str] | None:
    """How surely a name means the role's id, 0 being surest, and the noun in it."""
    key = key_of(name)
    if key == f"{role}id":
        return 0, role
    if key in _CODES[role].split():
        return 1, role
    if role == "item" and key in ("parentasin", "title"):
        return 2 if key == "parentasin" else 4, role
    endings = {"id": 1, "idx": 1, "ids": 1, "code": 1, "": 2, "s": 2, "list": 2, "idlist": 2}
    for noun in _NOUNS[role].split():
        rank = (endings | {"name": 3, "title": 3}).get(key.removeprefix(noun))
        if key.startswith(noun) and rank and not (role == "user" and key.endswith("s")):
            return 1 if key == role else rank, noun
    return None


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
    words = _words(name)
    if key_of(name) in _PLAIN_RATINGS:
        return 0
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
    if not (words & _TIME_WORDS or key.endswith(("date", "timestamp"))):
        return None
    return USUAL_TIMES + (not words & _WHEN_IT_HAPPENED)


USUAL_TIMES = len(_TIMES)


def usual_names(role: Literal["text", "time"]) -> str:
    """The names that a column is found by, for a message."""
    return ", ".join(map(repr, _TEXTS if role == "text" else _TIMES))


def _untyped(name: str) -> str:
    return re.sub(r":(token|float)(_seq)?$", "", name)


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", _untyped(name))}
