"""The routes."""

import asyncio
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, ConfigDict, Field
from starlette.middleware.trustedhost import TrustedHostMiddleware

from qa_lightning import __version__
from qa_lightning.documents.collection import Documents
from qa_lightning.errors import QAError
from qa_lightning.inference.engine import Engine
from qa_lightning.inference.excerpts import PARAGRAPH_END, around
from qa_lightning.serving.admission import Admission

EXCERPT = 1000  # characters on each side of an answer, at most
PAGE = Path(__file__).with_name("page.html")
POLICY = "default-src 'none'; connect-src 'self'; img-src data:; " + "; ".join(
    f"{kind}-src 'unsafe-inline'" for kind in ("script", "style")
)


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    question: str
    context: str | None = Field(None, description="Without it, the server's documents are read.")
    top: int = Field(1, ge=1, le=100, description="How many answers to give.")
    min_score: float | None = Field(None, ge=0, le=1, description="The lowest probability.")
    distinct: bool = Field(False, description="Answers that do not overlap.")
    excerpts: bool = Field(False, description="Add the text around each answer.")


class Answer(BaseModel):
    text: str = Field(description="Empty if there is no answer.")
    start: int = Field(description="In Unicode code points, as is `end`.")
    end: int
    score: float
    source: str | None = Field(None, description="The file, for an answer from documents.")
    page: int | None = None


class Excerpt(BaseModel):
    before: str
    after: str


class Answers(BaseModel):
    answers: list[Answer]
    excerpts: list[Excerpt] | None = None


class Refusal(BaseModel):
    detail: str


class _Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()  # escaped, since half an emoji has no UTF-8


def build_app(
    engine: Engine, documents: Documents | None, passages: int | None, hosts: Sequence[str] = ()
) -> FastAPI:
    """`hosts` are the accepted values of the Host header. If it is empty, any is accepted."""
    app = FastAPI(title="qa-lightning", version=__version__, redoc_url=None, max_body_size=10**6)
    app.add_middleware(Admission)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts or None)
    # One question at a time, on all the cores: no answer depends on who else is asking.
    worker, page = ThreadPoolExecutor(1), PAGE.read_text("utf-8")

    def reply(asked: Question) -> _Json:
        if (read := documents if asked.context is None else asked.context) is None:
            raise QAError("context: is needed, as this server has no documents")
        count = passages if read is documents else None
        answers = engine.ask(
            asked.question,
            read,
            top=asked.top,
            distinct=asked.distinct,
            min_score=asked.min_score,
            passages=count,
        )
        found = {"answers": list(map(asdict, answers))}
        if asked.excerpts:
            sides = (
                around(a, read, PARAGRAPH_END, EXCERPT) if a.text else ("", "") for a in answers
            )
            found["excerpts"] = [{"before": before, "after": after} for before, after in sides]
        return _Json(found)

    refusals: Any = {status: {"model": Refusal} for status in (400, 408, 422, 503)}
    refusals[413] = {"description": "The body is larger than 1 MB."}

    @app.post("/answer", response_model=Answers, responses=refusals)
    async def answer(asked: Question) -> _Json:
        return await asyncio.wrap_future(worker.submit(reply, asked))

    @app.get("/health")
    async def health() -> dict[str, str | bool]:
        return {"status": "ok", "documents": documents is not None}

    @app.get("/", include_in_schema=False)
    async def home() -> HTMLResponse:
        return HTMLResponse(page, headers={"Content-Security-Policy": POLICY})

    @app.exception_handler(QAError)
    async def unusable(request: Request, error: QAError) -> _Json:
        return _Json({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> _Json:
        first = error.errors()[0]
        if first["type"] == "json_invalid" or len(first["loc"]) < 2:
            cause = "the body must be a JSON object, sent as application/json"
            return _Json({"detail": cause}, 422)
        return _Json({"detail": f"{str(first['loc'][1])[:100]}: {first['msg']}"}, 422)

    return app
