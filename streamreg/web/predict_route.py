"""POST /predict over ASGI: takes in a body within its limits, and picks the thread to answer it."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from concurrent.futures import Executor
from functools import lru_cache

from starlette.datastructures import QueryParams
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from streamreg.engine.loop import Engine
from streamreg.web.answers import HttpError, failure, json_answer
from streamreg.web.predict import Busy, Predictor

MAX_BODY_BYTES = 4 << 20
MAX_WAITING_BYTES = 8 * MAX_BODY_BYTES
# A request this light is answered on the spot, as passing it to the worker would cost more.
_LIGHT_BYTES, _LIGHT_SECONDS = 32 << 10, 0.002


class PredictRoute:
    def __init__(self, engine: Engine, worker: Executor) -> None:
        self._requests, self._predictor, self._worker = engine.requests, Predictor(engine), worker
        self._waiting_bytes = self._with_worker = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            answer = await self._receive_and_answer(scope, receive)
        except HttpError as error:
            answer = error.answer()
        except Exception:
            await failure()(scope, receive, send)
            raise  # for uvicorn to log
        await answer(scope, receive, send)

    async def _receive_and_answer(self, scope: Scope, receive: Receive) -> Response:
        for name, value in scope["headers"]:
            if name == b"content-length":
                _check_size(int(value))
        body, more = bytearray(), True
        try:
            while more:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise HttpError(400, "the connection ended before the body did")
                chunk, more = message["body"], message["more_body"]
                body += chunk
                self._waiting_bytes += len(chunk)
                _check_size(len(body))
                if self._waiting_bytes > MAX_WAITING_BYTES:
                    raise HttpError(503, "too many large requests are waiting; try again shortly")
            with self._requests:
                asked = bytes(body), _query(scope["query_string"])
                return self._on_the_spot(*asked) or await self._by_the_worker(*asked)
        finally:
            self._waiting_bytes -= len(body)

    def _on_the_spot(self, body: bytes, query: Mapping[str, str]) -> Response | None:
        predictor = self._predictor
        if self._with_worker or len(body) > _LIGHT_BYTES or predictor.seconds >= _LIGHT_SECONDS:
            return None
        try:
            return json_answer(predictor.answer(body, query, wait=False))
        except Busy:
            return None

    async def _by_the_worker(self, body: bytes, query: Mapping[str, str]) -> Response:
        self._with_worker += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(
                self._worker, lambda: json_answer(self._predictor.answer(body, query))
            )
        finally:
            self._with_worker -= 1


@lru_cache(maxsize=16)
def _query(text: bytes) -> Mapping[str, str]:
    return dict(QueryParams(text))


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HttpError(
            413, f"the body is over {MAX_BODY_BYTES:,} bytes; send fewer rows at a time"
        )
