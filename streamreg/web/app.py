"""The routes. Only /predict touches the model; the rest read what the loop has published."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Executor

from prometheus_client.exposition import generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from streamreg.web import prometheus
from streamreg.web.answers import HEADERS, HttpError, failure, json_answer
from streamreg.web.monitor import Monitor
from streamreg.web.predict_route import PredictRoute


def make_app(monitor: Monitor, worker: Executor, dashboard: Sequence[Route]) -> ASGIApp:
    engine = monitor.engine
    predict, exporter = PredictRoute(engine, worker), prometheus.Exporter(monitor)

    async def snapshot(request: Request) -> Response:
        return json_answer(engine.snapshot)

    async def metrics(request: Request) -> Response:
        return Response(generate_latest(exporter), 200, HEADERS, prometheus.CONTENT_TYPE)

    routed = Starlette(
        routes=[
            Route("/predict", predict, methods=["POST"]),
            Route("/healthz", _probe("healthy", monitor.problem)),
            Route("/livez", _probe("live", monitor.stall)),
            Route("/readyz", _probe("ready", monitor.unready)),
            Route("/snapshot", snapshot),
            Route("/metrics", metrics),
            *dashboard,
        ],
        exception_handlers=dict.fromkeys((HttpError, HTTPException, Exception), _explain),
    )

    def app(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        # Starlette's layers would take about as long as the prediction.
        predicts = scope["path"] == "/predict" and scope["method"] == "POST"
        return (predict if predicts else routed)(scope, receive, send)

    return app


def _probe(
    quality: str, find_problem: Callable[[], str | None]
) -> Callable[[Request], Awaitable[Response]]:
    async def answer(request: Request) -> Response:
        if not (problem := find_problem()):
            return json_answer({quality: True})
        reason = {"problem": problem} if request.scope["trusted"] else {}
        return json_answer({quality: False, **reason}, 503)

    return answer


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HttpError):
        return error.answer()
    if isinstance(error, HTTPException):
        known = "GET /, /metrics, /snapshot, /livez, /readyz or /healthz, or POST /predict"
        answer = HttpError(error.status_code, f"{error.detail.lower()}; expected {known}").answer()
        answer.headers.update(error.headers or {})
        return answer
    return failure()
