"""What the server takes and gives: the shapes of its requests and replies, its limits, and its refusals."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from verbicl_core.predictors.base import AnsweredBy
from verbicl_core.records import Status

# Each reason for a refusal has its HTTP status and its meaning.
ERRORS = {
    "not_json": (400, "The body is not JSON in UTF-8."),
    "no_token": (401, "The token is missing or wrong."),
    "cap_reached": (402, "The next call could cost more than the spending cap has left."),
    "forbidden": (403, "The request came from another site, or from another machine with no token."),
    "not_found": (404, "There is nothing at this path."),
    "wrong_method": (405, "This path takes another method."),
    "too_slow": (408, "The body took too long to arrive."),
    "too_large": (413, "The body, the number of texts or one text is over its limit."),
    "wrong_shape": (422, "The JSON is not as described."),
    "wrong_config": (422, "Label Studio's labelling config cannot show this labeller's predictions."),
    "failed": (500, "The server failed."),
    "model_failed": (502, "The language model cannot be used."),
    "busy": (503, "Too many texts are waiting."),
    "stopping": (503, "The server is stopping."),
}


class Refusal(Exception):
    """Ends a request with one of `ERRORS`."""

    def __init__(self, code: str, message: str = "", headers: Mapping[str, str] | None = None) -> None:
        super().__init__(code)
        self.status, meaning = ERRORS[code]
        self.code, self.message, self.headers = code, message or meaning, headers


@dataclass(frozen=True)
class Limits:
    """The most that one request may hold. `characters` is for each text, with its context."""

    texts: int = 1_000
    characters: int = 100_000
    megabytes: int = 8


class TextInContext(BaseModel):
    """A text with its context columns, for a labeller whose project had some."""

    model_config = ConfigDict(extra="forbid")

    text: str
    context: dict[str, str] = Field(default_factory=dict)


class LabelRequest(BaseModel):
    """The texts to label."""

    model_config = ConfigDict(extra="forbid")

    texts: list[str | TextInContext] = Field(fail_fast=True)


class Prediction(BaseModel):
    """One text's prediction."""

    label: Any
    status: Status = Field(description='Only "ok" comes with a label.')
    confidence: float | None = Field(description="From 0 to 1. Higher is likelier to be right.")
    answered_by: AnsweredBy | None
    remark: str = Field(description="Why there is no label, or a warning. It is usually empty.")


class LabelResponse(BaseModel):
    """A prediction for each text, in order."""

    predictions: list[Prediction]
    model_version: str = Field(description="It changes with the labeller.")


class About(BaseModel):
    """What is being served."""

    task: str
    labels: list[str]
    context: list[str] = Field(description="The context columns to send with each text.")
    model: str | None = Field(description="The language model, or null for a student.")
    model_version: str
    limits: Limits
    cap: float | None = Field(description="The spending cap, in US dollars.")
    spent: float | None = Field(
        description="US dollars since the server started, or null if the price is unknown."
    )


class Health(BaseModel):
    """The server is ready."""

    status: Literal["UP"]


class Reason(BaseModel):
    """A word for programs, and a sentence for people."""

    code: str = Field(json_schema_extra={"enum": list(ERRORS)})
    message: str


class Error(BaseModel):
    """Why a request was refused."""

    error: Reason
