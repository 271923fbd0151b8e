"""The one registry of models. A new model is one file and one line here."""

from collections.abc import Iterator, Mapping
from importlib.metadata import EntryPoint
from typing import Any

from jaxrec.base.model import Model
from jaxrec.errors import unknown

DEFAULT_MODEL = "auto"
_GROUP = "jaxrec.models"
_BUILT_IN = {
    "auto": "jaxrec.ensemble.auto:Auto",
    "jova_hinge": "jaxrec.models.vae.jova:JovaHinge",
    "jova": "jaxrec.models.vae.jova:Jova",
    "vae_hprior": "jaxrec.models.vae.vae_hprior:VaeHPrior",
    "vae_rp": "jaxrec.models.vae.vae_rp:VaeRp",
    "vae_tr": "jaxrec.models.vae.vae_tr:VaeTr",
    "mult_vae": "jaxrec.models.vae.mult_vae:MultVae",
    "mult_dae": "jaxrec.models.vae.mult_dae:MultDae",
    "text_knn": "jaxrec.models.baselines.text_knn:TextKnn",
    "ease": "jaxrec.models.linear.ease:Ease",
    "ials": "jaxrec.models.factorization.ials:Ials",
    "item_knn": "jaxrec.models.linear.item_knn:ItemKnn",
    "svd": "jaxrec.models.linear.svd:Svd",
    "mf": "jaxrec.models.factorization.mf:Mf",
    "bpr": "jaxrec.models.factorization.bpr:Bpr",
    "ncf": "jaxrec.models.factorization.ncf:Ncf",
    "cdae": "jaxrec.models.factorization.cdae:Cdae",
    "jca": "jaxrec.models.baselines.jca:Jca",
    "fawmf": "jaxrec.models.factorization.fawmf:Fawmf",
    "popular": "jaxrec.models.baselines.popular:Popular",
    "random": "jaxrec.models.baselines.random:Random",
}


class _Registry(Mapping[str, type[Model]]):
    """Model classes by name. A model's module is imported when it is first asked for."""

    def __getitem__(self, name: str) -> type[Model]:
        return EntryPoint(name, _BUILT_IN[name], _GROUP).load()

    def __iter__(self) -> Iterator[str]:
        return iter(_BUILT_IN)

    def __len__(self) -> int:
        return len(_BUILT_IN)


MODELS = _Registry()


def configure(name: str, options: Mapping[str, Any]) -> Model:
    """The model of that name, with `options`, as values or as text, in place of its defaults."""
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    return MODELS[name].from_options(options, of=name)
