"""The routes."""

import json
import threading
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.middleware.trustedhost import TrustedHostMiddleware

from qa_lightning import __version__
from qa_lightning.documents.collection import Documents
from qa_lightning.errors import QAError
from qa_lightning.inference.engine import Engine
from qa_lightning.serving.admission import QUEUE, Admission, while_wanted
from qa_lightning.serving.following import Followed
from qa_lightning.serving.schema import About, Answers, Question, Refusal
from qa_lightning.serving.shown import excerpt, listing, with_inner_path
from qa_lightning.serving.turns import Turns

LARGEST_BODY = 10**6  # bytes
PAGE = Path(__file__).with_name("page.html")
POLICY = "default-src 'none'; connect-src 'self'; img-src data:; " + "; ".join(
    f"{kind}-src 'unsafe-inline'" for kind in ("script", "style")
)


class _Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()  # escaped, since half an emoji has no UTF-8


def build_app(
    engine: Engine, documents: Followed | None, passages: int | None, hosts: Sequence[str] = ()
) -> FastAPI:
    """`hosts` are the accepted values of the Host header. If it is empty, any is accepted.

    Setting the event `app.state.stopping` ends the requests under way.
    """
    app = FastAPIOffline(
        title="qa-lightning", version=__version__, redoc_url=None, max_body_size=LARGEST_BODY
    )
    app.state.stopping = threading.Event()
    app.add_middleware(Admission, stopping=app.state.stopping)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts or None)
    turns, script = Turns(QUEUE), PAGE.with_suffix(".js").read_text("utf-8")
    page = PAGE.read_text("utf-8").replace("<script></script>", f"<script>\n{script}</script>")

    def reply(asked: Question) -> _Json:
        read: str | Documents
        if asked.context is not None:
            read, count = asked.context, None
        elif documents:
            read, count = documents.now, passages
        else:
            raise QAError("context: is needed, as this server has no documents")
        answers = engine.ask(
            asked.question,
            read,
            top=asked.top,
            distinct=asked.distinct,
            min_score=asked.min_score,
            passages=count,
        )
        found = {"answers": [asdict(with_inner_path(each, read)) for each in answers]}
        if asked.excerpts:
            found["excerpts"] = [excerpt(each, read).model_dump() for each in answers]
        return _Json(found)

    refusals: Any = {status: {"model": Refusal} for status in (400, 408, 422, 503)}
    refusals[413] = {"description": "The body is larger than 1 MB."}

    @app.post("/answer", response_model=Answers, responses=refusals)
    async def answer(asked: Question, request: Request) -> _Json:
        """Answer a question about `context`, or from the server's documents."""
        return await while_wanted(request, turns.run(lambda: reply(asked)))

    @app.get("/about", response_model=About)
    def about() -> _Json:
        """Whether the model can abstain, and which documents the server has."""
        listed = listing(documents.now) if documents else None
        abstains = engine.abstains or bool(engine.min_score)
        return _Json(About(abstains=abstains, documents=listed).model_dump())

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
