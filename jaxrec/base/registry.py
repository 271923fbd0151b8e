"""The one registry of models. A new model is one file and one line here."""

import sys
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal, TypeAlias

from jaxrec.base.model import Model
from jaxrec.errors import InputError, unknown
from jaxrec.options import checked

DEFAULT_MODEL = "auto"
_GROUP = "jaxrec.models"
_BUILT_IN = {
    "auto": "jaxrec.ensemble.auto:Auto",
    "jova_hinge": "jaxrec.models.vae.jova_hinge:JovaHinge",
    "jova": "jaxrec.models.vae.jova:Jova",
    "jova_ridge": "jaxrec.ensemble.jova_ridge:JovaRidge",
    "vae_hprior": "jaxrec.models.vae.vae_hprior:VaeHPrior",
    "sequence_vae": "jaxrec.models.vae.sequence_vae:SequenceVae",
    "vae_rp": "jaxrec.models.vae.vae_rp:VaeRp",
    "vae_tr": "jaxrec.models.vae.vae_tr:VaeTr",
    "mult_vae": "jaxrec.models.vae.mult_vae:MultVae",
    "mult_dae": "jaxrec.models.vae.mult_dae:MultDae",
    "text_knn": "jaxrec.models.baselines.text_knn:TextKnn",
    "ease": "jaxrec.models.linear.ease:Ease",
    "sparse_ease": "jaxrec.models.linear.sparse_ease:SparseEase",
    "graph_filter": "jaxrec.models.linear.graph_filter:GraphFilter",
    "next_item": "jaxrec.models.linear.next_item:NextItem",
    "feature_ridge": "jaxrec.models.linear.feature_ridge:FeatureRidge",
    "ials": "jaxrec.models.factorization.ials:Ials",
    "item_knn": "jaxrec.models.linear.item_knn:ItemKnn",
    "svd": "jaxrec.models.linear.svd:Svd",
    "mf": "jaxrec.models.factorization.mf:Mf",
    "bpr": "jaxrec.models.factorization.bpr:Bpr",
    "ncf": "jaxrec.models.factorization.ncf:Ncf",
    "cdae": "jaxrec.models.factorization.cdae:Cdae",
    "jca": "jaxrec.models.baselines.jca:Jca",
    "fawmf": "jaxrec.models.factorization.fawmf:Fawmf",
    "trending": "jaxrec.models.baselines.trending:Trending",
    "buy_again": "jaxrec.models.baselines.buy_again:BuyAgain",
    "popular": "jaxrec.models.baselines.popular:Popular",
    "random": "jaxrec.models.baselines.random:Random",
}


class _Registry(Mapping[str, type[Model]]):
    """Model classes by name: ours, those of installed packages, and those given to `register`.

    A model's module is imported when the model is first asked for.
    """

    @cached_property
    def entries(self) -> dict[str, EntryPoint | type[Model]]:
        ours = {name: EntryPoint(name, path, _GROUP) for name, path in _BUILT_IN.items()}
        theirs = {entry.name: entry for entry in entry_points(group=_GROUP)}
        return {**ours, **theirs, **ours}

    def __getitem__(self, name: str) -> type[Model]:
        entry = self.entries[name]
        return _checked_class(entry.load()) if isinstance(entry, EntryPoint) else entry

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        return f"<models: {', '.join(self)}>"


MODELS = _Registry()
ModelLike: TypeAlias = str | Model | type[Model]
"""A name that `jaxrec models` lists, a model object, or a model class."""


def register(name: str, model: type[Model]) -> None:
    """Gives a model class a name, by which it can be fitted, put in a plan, saved and loaded.

    A package can do the same with an entry point in the group `jaxrec.models`. Registering a name
    again replaces the class, unless the name is one of jaxrec's own.
    """
    if not (isinstance(name, str) and name.isidentifier()):
        raise InputError(f"A model's name must be letters, digits and underscores, not {name!r}.")
    if name in _BUILT_IN:
        raise InputError(f"{name} is one of jaxrec's own models. Choose another name.")
    MODELS.entries[name] = _checked_class(model)


def configure(model: ModelLike, options: Mapping[str, Any]) -> Model:
    """The model with `options`, as values or as text, in place of those that it has.

    The option `preset="paper"` stands for the paper's values of all that are not given.
    """
    if "preset" in options:
        options = dict(options)
        options = {**preset_options(model, options.pop("preset")), **options}
    if isinstance(model, str):
        if model not in MODELS:
            raise unknown("model", model, MODELS)
        return MODELS[model].from_options(options, of=model)
    if isinstance(model, Model) and not options:
        return model
    model = model if isinstance(model, Model) else _checked_class(model)()
    return model.from_options({**model.options, **options}, of=name_of(model))


def preset_options(model: ModelLike, preset: str | None) -> Mapping[str, Any]:
    if checked("preset", preset, Literal["paper"] | None) is None:
        return {}
    if (options := configure(model, {}).paper_options()) is None:
        having = ", ".join(
            name for name, each in MODELS.items() if each.paper_options() is not None
        )
        raise InputError(f"{name_of(model)} has no paper preset. These have one: {having}.")
    return options


def name_of(model: ModelLike) -> str:
    """The name that a model is registered under or, if there is none, that of its class."""
    if isinstance(model, str):
        return model
    kind = model if isinstance(model, type) else type(model)
    for name, entry in MODELS.entries.items():
        # A class cannot come from a module that was never imported.
        imported = not isinstance(entry, EntryPoint) or entry.module in sys.modules
        if imported and MODELS[name] is kind:
            return name
    # A folder saved under a name that is taken would load as some other model.
    return f"{kind.__name__}_unregistered" if kind.__name__ in MODELS else kind.__name__


def _checked_class(model: Any) -> type[Model]:
    if not (isinstance(model, type) and issubclass(model, Model)):
        raise InputError(
            f"{model!r} is not a model class. Subclass jaxrec.GradientModel or jaxrec.DirectModel."
        )
    try:
        model()
    except TypeError as error:
        raise InputError(
            f"{model.__name__} needs a default for each option, and all its methods: {error}."
        ) from None
    return model
