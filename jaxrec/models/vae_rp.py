"""VAE-RP, the control of Karamanolakis et al. (2018): priors that differ but mean nothing."""

import dataclasses

import numpy as np

from jaxrec.data import Interactions
from jaxrec.models.mult_vae import MultVae
from jaxrec.text import Profiles, Side


@dataclasses.dataclass(frozen=True)
class VaeRp(MultVae):
    """Mult-VAE with a random prior for each user."""

    latent: int = 300
    kl_weight: float = 0.02

    def side(self, data: Interactions, given: Side) -> Side:
        super().side(data, given)
        mean = np.random.default_rng(0).standard_normal((data.shape[0], self.latent), np.float32)
        return Side(Profiles(mean, np.zeros_like(mean), np.ones(len(mean), np.float32)))
