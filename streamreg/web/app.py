"""The routes. Only /predict touches the model; the rest read what the loop has published."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import lru_cache

from prometheus_client.exposition import generate_latest
from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from streamreg.web import prometheus
from streamreg.web.answers import HEADERS, HttpError, json_answer
from streamreg.web.monitor import Monitor
from streamreg.web.predict import Busy, Predictor

MAX_BODY_BYTES = 4 << 20
MAX_WAITING_BYTES = 8 * MAX_BODY_BYTES
# A request this light is answered on the spot, as passing it to the worker would cost more.
_LIGHT_BYTES, _LIGHT_SECONDS = 32 << 10, 0.002


def make_app(monitor: Monitor, worker: Executor, dashboard: Sequence[Route]) -> Starlette:
    engine = monitor.engine
    predictor, exporter = Predictor(engine), prometheus.Exporter(monitor)
    waiting_bytes = with_worker = 0

    async def answer(body: bytes, query: Mapping[str, str]) -> Response:
        nonlocal with_worker
        if not with_worker and len(body) <= _LIGHT_BYTES and predictor.seconds < _LIGHT_SECONDS:
            with suppress(Busy):
                return json_answer(predictor.answer(body, query, wait=False))
        with_worker += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(
                worker, lambda: json_answer(predictor.answer(body, query))
            )
        finally:
            with_worker -= 1

    async def predict(request: Request) -> Response:
        nonlocal waiting_bytes
        _check_size(int(request.headers.get("content-length", 0)))
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                waiting_bytes += len(chunk)
                _check_size(len(body))
                if waiting_bytes > MAX_WAITING_BYTES:
                    raise HttpError(503, "too many large requests are waiting; try again shortly")
            with engine.requests.one():
                return await answer(bytes(body), _query(request.scope["query_string"]))
        finally:
            waiting_bytes -= len(body)

    async def snapshot(request: Request) -> Response:
        return json_answer(engine.snapshot)

    async def metrics(request: Request) -> Response:
        return Response(generate_latest(exporter), 200, HEADERS, prometheus.CONTENT_TYPE)

    return Starlette(
        routes=[
            Route("/predict", predict, methods=["POST"]),
            Route("/healthz", _probe("healthy", monitor.problem)),
            Route("/livez", _probe("live", monitor.stall)),
            Route("/readyz", _probe("ready", monitor.unready)),
            Route("/snapshot", snapshot),
            Route("/metrics", metrics),
            *dashboard,
        ],
        exception_handlers=dict.fromkeys(
            (HttpError, HTTPException, ClientDisconnect, Exception), _explain
        ),
    )


@lru_cache(maxsize=16)
def _query(text: bytes) -> Mapping[str, str]:
    return dict(QueryParams(text))


def _probe(
    quality: str, find_problem: Callable[[], str | None]
) -> Callable[[Request], Awaitable[Response]]:
    async def answer(request: Request) -> Response:
        if not (problem := find_problem()):
            return json_answer({quality: True})
        reason = {"problem": problem} if request.scope["trusted"] else {}
        return json_answer({quality: False, **reason}, 503)

    return answer


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HttpError(
            413, f"the body is over {MAX_BODY_BYTES:,} bytes; send fewer rows at a time"
        )


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HttpError):
        return error.answer()
    if isinstance(error, ClientDisconnect):
        return Response(status_code=400)
    if isinstance(error, HTTPException):
        known = "GET /, /metrics, /snapshot, /livez, /readyz or /healthz, or POST /predict"
        answer = HttpError(error.status_code, f"{error.detail.lower()}; expected {known}").answer()
        answer.headers.update(error.headers or {})
        return answer
    return HttpError(500, "streamreg failed to answer; its log has the cause").answer()
