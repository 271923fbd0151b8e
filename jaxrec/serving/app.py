"""The routes."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import prometheus_client as prometheus
from fastapi import FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from jaxrec.errors import InputError, without_suggestions
from jaxrec.recommender.notes import collecting_notes
from jaxrec.recommender.recommender import Recommender
from jaxrec.serving.guard import Guard, refusal
from jaxrec.serving.live import LiveModel
from jaxrec.serving.messages import Explain, Lines, Recommend, Refusal, Similar
from jaxrec.version import __version__

_PAGE = Path(__file__).with_name("page")
_TIMED_PATHS = "/recommend", "/similar", "/explain", "/search", "/health"
_SECONDS = 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.5, 2
_LISTING: dict[str, Any] = {"response_model": Lines, "responses": {"4XX": {"model": Refusal}}}
_MATCHES = 20


def application(live: LiveModel, token: str | None = None) -> FastAPI:
    """A request reads `live.current` once, and so is answered by one model throughout."""
    # FastAPI's own pages of documentation load scripts from the network.
    app = FastAPI(title="jaxrec", version=__version__, docs_url=None, redoc_url=None)

    @app.post("/recommend", **_LISTING)
    async def recommend(request: Recommend) -> Response:
        """The best items for a known user, or for a visitor."""
        with collecting_notes() as notes:
            pairs = await run_in_threadpool((model := live.current).recommend_one, **vars(request))
        return _lines(model, pairs, notes)

    @app.post("/similar", **_LISTING)
    def similar(request: Similar) -> Response:
        """The items that are most like one."""
        with without_suggestions(), collecting_notes() as notes:
            table = (model := live.current).similar(**vars(request))
        return _lines(model, zip(table["item"], table["score"], strict=True), notes)

    @app.post("/explain", **_LISTING)
    def explain(request: Explain) -> Response:
        """The likes that do most to recommend an item to a user or a visitor."""
        with without_suggestions(), collecting_notes() as notes:
            table = (model := live.current).explain(**vars(request))
        return _lines(model, zip(table["item"], table["effect"], strict=True), notes)

    @app.get("/search", **_LISTING)
    def search(q: Annotated[str, Query(max_length=200)] = "") -> Response:
        """Items whose title or id has all the words. The score is their number of likes."""
        model, words = live.current, q.casefold().split()
        ids, likes = model.item_ids.listed, model.histories.like_counts
        titles = model.titles.values if model.titles else [""] * len(ids)
        names = ((n, f"{ids[n]} {titles[n]}".casefold()) for n in (-likes).argsort(kind="stable"))
        found = (n for n, name in names if all(word in name for word in words))
        return _lines(model, ((ids[n], likes[n]) for n in itertools.islice(found, _MATCHES)))

    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> dict[str, Any]:
        """What is being served. The status is `stale` if newer files could not be loaded."""
        model = live.current
        return {
            "status": "stale" if live.stale else "ok",
            "stale": sorted(live.stale),
            "model": model.name,
            "users": len(model.user_ids),
            "items": len(model.item_ids),
            "reads_text": bool(model.histories.reader),
            "refit_is_due": model.refit_is_due,
            "swaps": live.swaps,
        }

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_PAGE / "index.html")

    @app.exception_handler(InputError)
    async def wrong_value(_: Request, error: InputError) -> Response:
        return refusal(422, error.argument or "body", str(error))

    @app.exception_handler(UnicodeError)
    async def wrong_text(_: Request, error: UnicodeError) -> Response:
        return refusal(422, "body", "The body has text that is not valid Unicode.")

    @app.exception_handler(RequestValidationError)
    async def wrong_form(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        field = next((part for part in first["loc"][1:] if isinstance(part, str)), "body")
        hint = " Send a JSON object, as application/json." * (field == "body")
        return refusal(422, field, f"{field}: {first['msg']}.{hint}")

    app.mount("/page", StaticFiles(directory=_PAGE))
    app.add_middleware(Guard, token=token, record=_with_metrics(app, live))
    return app


def _lines(
    model: Recommender, pairs: Iterable[tuple[Any, Any]], notes: Sequence[str] = ()
) -> Response:
    lines = [{"item": item, "score": float(score)} for item, score in pairs]
    if model.titles:
        titles = model.titles.values[model.item_ids.find(line["item"] for line in lines)]
        lines = [line | {"title": title} for line, title in zip(lines, titles, strict=True)]
    return JSONResponse({"items": lines, "notes": notes} if notes else {"items": lines})


@dataclasses.dataclass(eq=False)
class _Swaps(Collector):
    live: LiveModel

    def collect(self) -> Iterable[CounterMetricFamily]:
        yield CounterMetricFamily(
            "jaxrec_swaps", "New models or tables taken into service.", self.live.swaps
        )
        yield CounterMetricFamily(
            "jaxrec_failed_swaps", "Those that could not be loaded.", self.live.failures
        )


def _with_metrics(app: FastAPI, live: LiveModel) -> Any:
    """Adds `/metrics`, and returns what records a request."""
    registry = prometheus.CollectorRegistry()
    prometheus.ProcessCollector(registry=registry)
    seconds = prometheus.Histogram(
        "jaxrec_request_seconds",
        "The time taken to answer.",
        ["path", "status"],
        buckets=_SECONDS,
        registry=registry,
    )
    registry.register(_Swaps(live))

    @app.get("/metrics")
    def metrics() -> Response:
        """Requests, their times and the process's memory, for Prometheus."""
        content = prometheus.generate_latest(registry)
        return Response(content, media_type=prometheus.CONTENT_TYPE_LATEST)

    def record(path: str, status: int, taken: float) -> None:
        seconds.labels(path if path in _TIMED_PATHS else "other", status).observe(taken)

    return record
