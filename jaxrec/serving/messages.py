"""The bodies of requests and answers, with their limits."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from jaxrec.base.query import USUAL_CAPACITY

MOST_BYTES = 1 << 20
MOST_K, MOST_HISTORY, MOST_FILTERED = 1000, USUAL_CAPACITY, 50_000
MOST_EXPLAINED = 50
_MOST_LETTERS, _MOST_COLUMNS = 20_000, 32

Id = Annotated[str, Field(max_length=1000)] | int
K = Annotated[int, Field(ge=1, le=MOST_K)]
Items = Annotated[list[Id] | None, Field(max_length=MOST_FILTERED)]
Words = Annotated[str, Field(max_length=_MOST_LETTERS)]
ByColumn = Annotated[dict[str, Any] | None, Field(max_length=_MOST_COLUMNS)]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _AboutSomeone(_Request):
    user: Id | None = Field(None, description="A user whom the model knows.")
    items: list[Id] | None = Field(
        None, max_length=MOST_HISTORY, description="A visitor's likes, the oldest first."
    )
    text: Words | Annotated[list[Words], Field(max_length=100)] | None = Field(
        None, description="A visitor's words."
    )
    profile: ByColumn = Field(None, description="A visitor's features, by column.")


class _Filtered(_Request):
    k: K = 10
    only: Items = Field(None, description="The items to choose from.")
    exclude: Items = Field(None, description="Items never to list.")
    where: ByColumn = Field(None, description="Conditions on the item table.")


class Recommend(_AboutSomeone, _Filtered):
    max_per: ByColumn = Field(None, description="The most items that share a column's value.")
    allow_seen: bool = False


class Similar(_Filtered):
    item: Id


class Explain(_AboutSomeone):
    item: Id
    k: Annotated[int, Field(ge=1, le=MOST_EXPLAINED)] = 3


class Line(BaseModel):
    item: str | int
    score: float = Field(description="For /explain, how far the score falls without this like.")
    title: str | None = Field(None, description="Only if the model has titles.")


class Lines(BaseModel):
    items: list[Line]
    notes: list[str] = Field([], description="Only if there are any, as when no item has a value.")


class Refusal(BaseModel):
    field: str = Field(description="The part of the request that is at fault.")
    detail: str
