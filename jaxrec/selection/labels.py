"""The models of a comparison, each with its label and its options."""

from collections.abc import Mapping, Sequence
from typing import Any

from jaxrec.base.model import Model
from jaxrec.base.registry import ModelLike, configure, name_of, preset_options
from jaxrec.ensemble.plan import member, named_parts, settings_of
from jaxrec.errors import InputError, unknown


def labelled(
    models: Sequence[ModelLike] | Mapping[str, ModelLike],
    options: Mapping[str, Mapping[str, Any]],
    simple: Sequence[str] = (),
    preset: str | None = None,
) -> dict[str, tuple[Model, dict[str, Any]]]:
    """Each distinct model and the options chosen for it, once all are known to be valid.

    `options` are by label, or by name for every setting of one model.
    """
    models = models if isinstance(models, Mapping) else _by_label(models)
    if not models:
        raise InputError("Name at least one model to compare.")
    parsed = {
        label: _parsed(m)
        for label, m in {**dict(zip(simple, simple, strict=True)), **models}.items()
    }
    names = {name_of(model) for model, _ in parsed.values()}
    if strangers := options.keys() - parsed.keys() - names:
        raise unknown("model", min(strangers), parsed, of="this comparison")
    given = {}
    for label in dict.fromkeys([*models, *simple]):
        model, own = parsed[label]
        has_preset = preset != "paper" or configure(model, {}).paper_options() is not None
        chosen = {**options.get(name_of(model), {}), **own, **options.get(label, {})}
        chosen = {
            **preset_options(model, chosen.pop("preset", preset if has_preset else None)),
            **chosen,
        }
        config = configure(model, chosen)
        given[label] = config, config.changed_options | chosen
    return given


def _by_label(models: Sequence[ModelLike]) -> dict[str, ModelLike]:
    listed: list[ModelLike] = []
    for each in [models] if isinstance(models, str) else models:
        if isinstance(each, str):
            listed += [f"{n}({s.strip()})" if s.strip() else n for n, s in named_parts(each)]
        else:
            listed.append(each)
    names = [name_of(model) for model in dict.fromkeys(listed)]
    return {
        name if names.count(name) == 1 else member(model).text(): model
        for name, model in zip(names, dict.fromkeys(listed), strict=True)
    }


def _parsed(model: ModelLike) -> tuple[ModelLike, dict[str, str]]:
    if not (isinstance(model, str) and "(" in model):
        return model, {}
    name, settings = next(named_parts(model))
    return name, settings_of(settings)
