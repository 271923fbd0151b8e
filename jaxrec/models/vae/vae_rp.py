"""VAE-RP, the control of Karamanolakis et al. (2018): priors that differ but mean nothing."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from jaxrec.data.interactions import Interactions
from jaxrec.errors import InputError
from jaxrec.models.vae.mult_vae import MultVae
from jaxrec.models.vae.options import HPRIOR_NETWORK
from jaxrec.side import SideFeatures
from jaxrec.text.profiles import Profiles


class VaeRp(MultVae):
    """Mult-VAE with a random prior for each user."""

    paper: ClassVar[Mapping[str, Any]] = HPRIOR_NETWORK

    latent: int = 300
    kl_weight: float = 0.02

    def side_features(self, data: Interactions, given: SideFeatures) -> SideFeatures:
        if given.users or given.items:
            raise InputError("vae_rp draws its priors at random. To give your own, try vae_hprior.")
        mean = np.random.default_rng(0).standard_normal((data.shape[0], self.latent), np.float32)
        return SideFeatures(Profiles(mean, np.zeros_like(mean), np.ones(len(mean), np.float32)))
