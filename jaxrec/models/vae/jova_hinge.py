"""JoVA-Hinge, from Askari, Szlichta and Salehi-Abari (2020): JoVA's two VAEs and a hinge.

    loss = JoVA's + beta sum over likes i and sampled j of max(0, R^_uj - R^_ui + lambda)

This is equation 7. A step applies the hinge where its block of users crosses its block of items.

    beta    hinge_weight
    lambda  margin
"""

from typing import Annotated, ClassVar

from jax import Array

from jaxrec.base.config import Range, Space, option
from jaxrec.blocks import JointBlock
from jaxrec.models.joint import block_hinge
from jaxrec.models.vae.jova import Jova
from jaxrec.training.steps import Terms


class JovaHinge(Jova):
    """JoVA with a hinge loss that ranks each like above a sampled negative."""

    search_space: ClassVar[Space] = {**Jova.search_space, "hinge_weight": Range(0.1, 10)}

    hinge_weight: Annotated[
        float, option("weight of the hinge, the paper's beta", above=0, static=False)
    ] = 1.0
    margin: Annotated[
        float, option("the hinge's margin, the paper's lambda", above=0, static=False)
    ] = 0.15

    def ranking_terms(
        self, batch: JointBlock, user_logits: Array, item_logits: Array, key: Array
    ) -> Terms:
        vae = self.vae
        user_offsets = vae.offset(user_logits, batch.users.lengths)
        item_offsets = vae.offset(item_logits, batch.items.lengths)

        def predict(users: Array, items: Array) -> Array:
            by_user = user_logits[users, batch.items.numbers[items]], user_offsets[users]
            by_item = item_logits[items, batch.users.numbers[users]], item_offsets[items]
            return self.average(vae.probability(*by_user), vae.probability(*by_item))

        return {"hinge": self.hinge_weight * block_hinge(key, batch, predict, self.margin)}
