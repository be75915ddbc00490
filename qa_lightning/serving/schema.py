"""What the routes take and give."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

EXAMPLE: dict[str, Any] = {
    "question": "When did the bridge open?",
    "context": "The bridge was designed by Ada Moreno. It opened in 1932, after six years of work.",
}


class Question(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, json_schema_extra={"examples": [EXAMPLE]}
    )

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
    source: str | None = Field(None, description="The file's path inside its folder.")
    page: int | None = None


class Excerpt(BaseModel):
    before: str = ""
    after: str = ""
    earlier: str = Field(default="", description="More of the text, which precedes `before`.")
    later: str = Field(default="", description="More of the text, which follows `after`.")
    more_earlier: bool = Field(default=False, description="The section begins before `earlier`.")
    more_later: bool = Field(default=False, description="The section goes on after `later`.")
    is_log: bool = Field(default=False, description="Each line is a record of its own.")
    headings: list[str] = Field(default=[], description="Those above it, the highest first.")
    name: str | None = Field(default=None, description="The file's path inside its folder.")


class Answers(BaseModel):
    answers: list[Answer]
    excerpts: list[Excerpt] | None = None


class Skipped(BaseModel):
    name: str
    cause: str


class Listing(BaseModel):
    read: list[str] = Field(description="Paths inside the folder.")
    skipped: list[Skipped]


class About(BaseModel):
    abstains: bool = Field(description="Whether a question can get no answer.")
    documents: Listing | None


class Refusal(BaseModel):
    detail: str
