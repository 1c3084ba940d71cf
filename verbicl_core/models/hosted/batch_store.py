"""What is kept of a batch from before it is sent until its replies are stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from verbicl_core.models.replies import Reply, SharedStore
from verbicl_core.records import Json, ModelSettings, Usage


@dataclass(frozen=True)
class OpenBatch:
    """A batch whose replies are still to be collected. `token` is our name for it, and `remote_id` the server's.

    `worst` is the most that its requests can take, and counts against the `cap` on `work`, if there was one.
    """

    token: str
    run_id: int
    worst: Usage
    work: str | None
    created: float
    file_id: str = ""
    remote_id: str = ""
    cap: float | None = None


@dataclass(frozen=True)
class BatchedRequest:
    """What reading a request's reply takes: the parameters `sent`, and an estimate in case it gives no count."""

    sent: dict[str, Json]
    limit: int
    input_tokens: int


@runtime_checkable
class BatchStore(SharedStore, Protocol):
    """A reply store that also knows which requests are in a batch. Each method is one transaction."""

    def open_batches(self) -> list[OpenBatch]: ...

    def batch_with(self, key: str) -> str | None:
        """Returns the token of the open batch that holds this request."""

    def batched_requests(self, batch: OpenBatch) -> dict[str, BatchedRequest]: ...

    def add_batch(self, batch: OpenBatch, requests: Mapping[str, BatchedRequest]) -> None:
        """Records the batch, and sets its worst case aside."""

    def update_batch(self, batch: OpenBatch) -> None: ...

    def end_batch(self, batch: OpenBatch, model: ModelSettings, bought: Mapping[str, Reply]) -> None:
        """Stores the replies and forgets the batch. What they cost or may have cost takes its worst case's place."""
