"""The registry of models. A new model is one file and one line here."""

from jaxrec.models.base import Model
from jaxrec.models.bpr import Bpr
from jaxrec.models.cdae import Cdae
from jaxrec.models.ease import Ease
from jaxrec.models.fawmf import Fawmf
from jaxrec.models.ials import Ials
from jaxrec.models.item_knn import ItemKnn
from jaxrec.models.jca import Jca
from jaxrec.models.jova import Jova, JovaHinge
from jaxrec.models.mf import Mf
from jaxrec.models.mult_dae import MultDae
from jaxrec.models.mult_vae import MultVae
from jaxrec.models.ncf import Ncf
from jaxrec.models.popular import Popular
from jaxrec.models.random import Random
from jaxrec.models.svd import Svd
from jaxrec.models.text_knn import TextKnn
from jaxrec.models.vae_hprior import VaeHPrior
from jaxrec.models.vae_rp import VaeRp
from jaxrec.models.vae_tr import VaeTr

SINGLE_MODELS: dict[str, type[Model]] = {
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
    "item_knn": ItemKnn,
    "svd": Svd,
    "mf": Mf,
    "bpr": Bpr,
    "ncf": Ncf,
    "cdae": Cdae,
    "jca": Jca,
    "fawmf": Fawmf,
    "popular": Popular,
    "random": Random,
}
