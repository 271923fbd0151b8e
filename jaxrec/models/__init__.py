"""The registry of models. A new model is one file and one line here."""

from collections.abc import Mapping
from typing import Any

from jaxrec.errors import unknown
from jaxrec.models.base import DirectModel, GradientModel, Model, State
from jaxrec.models.bpr import Bpr
from jaxrec.models.cdae import Cdae
from jaxrec.models.ease import Ease
from jaxrec.models.fawmf import Fawmf
from jaxrec.models.ials import Ials
from jaxrec.models.jca import Jca
from jaxrec.models.jova import Jova, JovaHinge
from jaxrec.models.mf import Mf
from jaxrec.models.mult_dae import MultDae
from jaxrec.models.mult_vae import MultVae
from jaxrec.models.ncf import Ncf
from jaxrec.models.popular import Popular
from jaxrec.models.random import Random
from jaxrec.models.text_knn import TextKnn
from jaxrec.models.vae_hprior import VaeHPrior
from jaxrec.models.vae_rp import VaeRp
from jaxrec.models.vae_tr import VaeTr

__all__ = ["DEFAULT_MODEL", "MODELS", "DirectModel", "GradientModel", "Model", "State", "configure"]

MODELS: dict[str, type[Model]] = {
    "jova_hinge": JovaHinge,
    "jova": Jova,
    "vae_hprior": VaeHPrior,
    "vae_rp": VaeRp,
    "vae_tr": VaeTr,
    "mult_vae": MultVae,
    "mult_dae": MultDae,
    "text_knn": TextKnn,
    "ease": Ease,
    "ials": Ials,
    "mf": Mf,
    "bpr": Bpr,
    "ncf": Ncf,
    "cdae": Cdae,
    "jca": Jca,
    "fawmf": Fawmf,
    "popular": Popular,
    "random": Random,
}
DEFAULT_MODEL = "jova_hinge"


def configure(name: str, options: Mapping[str, Any]) -> Model:
    """The model of that name, with `options`, as values or as text, in place of its defaults."""
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    return MODELS[name].from_options(options, of=name)
