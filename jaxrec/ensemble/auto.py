"""How `auto` scores. `jaxrec.selection` chooses its members and fits them."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, Self

import jax.numpy as jnp
from jax import Array

from jaxrec.base.model import Model, State
from jaxrec.base.registry import MODELS
from jaxrec.blocks import Block
from jaxrec.ensemble import reranker
from jaxrec.ensemble.plan import Member, parse_plan, plan_text
from jaxrec.errors import InputError
from jaxrec.models.parts import or_popular
from jaxrec.options import option


@dataclasses.dataclass(frozen=True)
class Auto(Model):
    """A learned blend of other models, chosen and tuned on validation within a time budget."""

    plan: Annotated[str, option("the members, such as ials(latent=64)+ease; empty searches")] = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        # In full, so that a saved plan outlives a change to some member's defaults.
        object.__setattr__(self, "plan", plan_text(self.members, in_full=True))

    @classmethod
    def from_options(cls, options: Mapping[str, Any], of: str) -> Self:
        for name in options.keys() - {"plan"}:
            if owner := next((n for n, m in MODELS.items() if name in m.declarations()), 0):
                raise InputError(
                    f"auto chooses its own settings. To set {name}, name a model, such as {owner}."
                )
        return super().from_options(options, of)

    @property
    def members(self) -> tuple[Member, ...]:
        """The first is the lead, whose best items the blend re-ranks."""
        return parse_plan(self.plan)

    @property
    def reads_text(self) -> bool:
        return not self.members or any(member.model.reads_text for member in self.members)

    def score(self, state: State, queries: Block, key: Array) -> Array:
        opinions = [
            member.model.score(state.get(f"member_{number}", {}), queries, key)
            for number, member in enumerate(self.members)
        ]
        if len(opinions) == 1:
            return opinions[0]
        scores = or_popular(_blended(state, opinions, queries), queries, state["shares"])
        for member, by_text in zip(self.members, opinions, strict=True):
            if member.model.reads_text:
                only_words = (queries.lengths == 0) & (queries.side.reviews > 0)
                scores = jnp.where(only_words[:, None], by_text, scores)
        return scores


def _blended(state: State, opinions: list[Array], queries: Block) -> Array:
    """The blend's logits for the candidates. The lead places the rest, and the user's own likes."""
    lead = opinions[0]
    chosen = reranker.candidates(lead, queries)
    features = [reranker.member_feature(scores, chosen) for scores in opinions]
    features += reranker.context(state["log_likes"], queries, chosen)
    best = chosen.centred(reranker.logits(state["blend"], jnp.stack(features, axis=-1)))
    first = chosen.of(lead)[:, :1]
    last = jnp.where(chosen.valid, chosen.of(lead), first).min(axis=1, keepdims=True)
    place = (lead - last) / (abs(first - last) + 1e-12)
    floor, top = best.min(axis=1, keepdims=True), best.max(axis=1, keepdims=True)
    rest = floor - 1 + (top - floor + 1) * place
    columns = jnp.where(chosen.valid, chosen.items, lead.shape[1])
    return rest.at[jnp.arange(len(lead))[:, None], columns].set(best, mode="drop")
