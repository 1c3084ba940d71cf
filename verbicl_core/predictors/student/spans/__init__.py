"""The student for entities and events: kernel ridge scores each word, and a span head chooses the spans."""

from verbicl_core.predictors.student.spans.student import SpanStudent

__all__ = ["SpanStudent"]
