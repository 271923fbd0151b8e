"""JoVA-Hinge, from Askari, Szlichta and Salehi-Abari (2020): JoVA's two VAEs and a hinge.

    loss = JoVA's + beta sum over likes i and sampled j of max(0, R^_uj - R^_ui + lambda)

This is equation 7. A step applies the hinge where its block of users crosses its block of items.

    beta    hinge_weight
    lambda  margin

The authors' released code averages each VAE's loss over its batch but sums the hinge over the
block, so the same beta weighs hundreds of times more there. That is `loss_scale="released"`.
"""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar

import jax.numpy as jnp
from jax import Array

from jaxrec.base.config import Range, Space, option
from jaxrec.base.model import Params
from jaxrec.blocks import Block, JointBlock
from jaxrec.models.joint import block_hinge
from jaxrec.models.vae.jova import Jova
from jaxrec.models.vae.mult_vae import MultVae, Reconstruction
from jaxrec.networks import product
from jaxrec.training.trainable import Terms


class JovaHinge(Jova):
    """JoVA with a hinge loss that ranks each like above a sampled negative."""

    paper: ClassVar[Mapping[str, Any]] = {**Jova.paper, "hinge_weight": 0.01}
    search_space: ClassVar[Space] = {**Jova.search_space, "hinge_weight": Range(0.1, 10)}

    hinge_weight: Annotated[
        float, option("weight of the hinge, the paper's beta", above=0, static=False)
    ] = 1.0
    margin: Annotated[
        float, option("the hinge's margin, the paper's lambda", above=0, static=False)
    ] = 0.15

    table_rows = Jova.table_rows  # The hinge, too, needs only those.

    def ranking_terms(
        self,
        params: Params,
        batch: JointBlock,
        users: Reconstruction,
        items: Reconstruction,
        key: Array,
    ) -> Terms:
        by_user = self._crossing(self.user_vae, params["user"], users, batch.users, batch.items)
        by_item = self._crossing(self.item_vae, params["item"], items, batch.items, batch.users)

        def predict(rows: Array, columns: Array) -> Array:
            return self.average(by_user(rows, columns), by_item(columns, rows))

        hinge = block_hinge(key, batch, predict, self.margin)
        if self.loss_scale == "released":  # From one user's whole hinge to the block's sum.
            hinge *= batch.mask.sum() / batch.users.nonzeros.shape[1]
        return {"hinge": self.hinge_weight * hinge}

    def _crossing(
        self, vae: MultVae, params: Params, rebuilt: Reconstruction, own: Block, other: Block
    ) -> Callable[[Array, Array], Array]:
        """One VAE's probabilities for pairs from its own block and the other's."""
        logits, places = rebuilt.logits, other.numbers
        offsets = vae.offset(logits, own.lengths)
        if vae.sampled_items:
            output, features = params["decoder"]["output"], vae.features(params, rebuilt.z)
            logits = product(features, output["kernel"].crossed.T, vae.precision)
            logits, places = logits + output["bias"].crossed, jnp.arange(len(places))
        return lambda rows, columns: vae.probability(logits[rows, places[columns]], offsets[rows])
