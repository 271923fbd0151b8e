"""The options that several autoencoders have, as types. Each model gives its own defaults."""

from typing import Annotated, Literal

from jaxrec.base.config import option

Hidden = Annotated[
    tuple[int, ...] | None,
    option("widths of the encoder's layers, which the decoder mirrors; None picks", least=1),
]
Latent = Annotated[int, option("width of the code", least=1)]
Dropout = Annotated[float, option("share of the input dropped", least=0, below=1, static=False)]
Normalize = Annotated[bool, option("scale each input row to unit length")]
Likelihood = Annotated[Literal["multinomial", "logistic"], option("multinomial or logistic")]
PopularityBias = Annotated[bool, option("start the output bias at popularity, not zero")]
Precision = Annotated[
    Literal["float32", "bfloat16"], option("of the matrix products: float32 or bfloat16")
]
KlWeight = Annotated[float, option("weight of the KL term", least=0, static=False)]
KlByLength = Annotated[
    bool, option("scale it by a row's likes over the batch's mean, as RecVAE does")
]
KlAnnealSteps = Annotated[
    int, option("steps over which that weight rises from zero", least=0, static=False)
]
SampleZ = Annotated[bool, option("rank from a sample of the code, not its mean")]
SampledItems = Annotated[
    int | None, option("items drawn in a step; 0 scores them all, and None picks by size", least=0)
]

HPRIOR_NETWORK = {
    "hidden": 600,
    "latent": 300,
    "learning_rate": 1e-3,
    "kl_weight": 1,
    "sample_z": True,
    "popularity_bias": False,
    "sampled_items": 0,
}
"""What the VAEs of Karamanolakis et al. share. They give no KL weight and no learning rate."""
