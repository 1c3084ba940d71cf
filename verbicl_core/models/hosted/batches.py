"""A batch's life: recorded, uploaded, created, watched and collected, so that a crash at any step loses nothing."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from typing import IO

from verbicl_core.errors import UserError
from verbicl_core.models.backend import Backend, unanswered_key
from verbicl_core.models.hosted.batch_api import BatchApi, CallFailed, RemoteBatch
from verbicl_core.models.hosted.batch_store import BatchedRequest, BatchStore, OpenBatch
from verbicl_core.models.hosted.billing import usage_of
from verbicl_core.models.hosted.client import reply_of
from verbicl_core.models.hosted.connection import Connection
from verbicl_core.models.hosted.faults import Fault
from verbicl_core.models.hosted.responses import Completion
from verbicl_core.models.replies import Reply, Request
from verbicl_core.models.servers import server_url
from verbicl_core.models.spending import Cap
from verbicl_core.records import Usage

_CALL_SECONDS = 120
_CLOCK_SKEW_SECONDS = 86_400


@dataclass(frozen=True)
class Ending:
    """How a batch ended: with one of the server's statuses, as "too large" for its queue, or as "unsent".

    It `answered` so many requests at this `cost`, and `unfinished` has the replies that are not final.
    """

    status: str
    answered: int = 0
    cost: float = 0.0
    unfinished: Mapping[str, Reply] = field(default_factory=dict)
    remark: str = ""


class Batches:
    """One model's batches. Use it only while holding `lock`. A fault that may pass raises CallFailed."""

    def __init__(self, backend: Backend, store: BatchStore, cap: Cap | None) -> None:
        self._backend, self._model, self._store, self._cap = backend, backend.model, store, cap
        self._connection = Connection(backend.model, _CALL_SECONDS)
        self._api = BatchApi(self._connection)

    def close(self) -> None:
        self._connection.close()

    def lock(self) -> AbstractContextManager[object] | None:
        """Takes the sole right to change the store's batches. None if another process has it."""
        return self._store.claim("batches")

    def submit(self, batch: OpenBatch, requests: Mapping[str, BatchedRequest], lines: IO[bytes]) -> None:
        """Records each step before it takes the next. `poll` clears up after any that failed."""
        self._store.add_batch(batch, requests)
        self._count(batch, 0.0, batch.worst.cost or 0.0)
        # An ordinary call that began before the batch was recorded may have bought a reply, or be at it.
        if not all(map(self._is_unbought, requests)):
            return
        try:
            batch = replace(batch, file_id=self._api.upload(batch.token, lines))
            self._store.update_batch(batch)
            self._store.update_batch(
                replace(batch, remote_id=self._api.create(batch.token, batch.file_id).id)
            )
        except CallFailed as failure:
            fault = failure.fault
            is_missing = fault.status in (404, 405, 501) or fault.mentions("unexpected endpoint")
            if fault.is_transient and not is_missing:
                raise
            with suppress(CallFailed):
                self._delete_input(batch)
            self._end(batch, {})
            if is_missing:
                raise UserError(
                    f"{server_url(self._model)} has no Batch API. Predict without a batch. {fault}"
                ) from None
            raise self._refusal(fault) from None

    def poll(self, batch: OpenBatch, cancels: bool = False) -> RemoteBatch | Ending:
        """Returns the batch as it stands, or collects it if it has ended."""
        try:
            if not batch.remote_id:
                return self._recover(batch)
            remote = self._api.get(batch.remote_id)
            if remote.has_ended:
                return self._collect(batch, remote)
        except CallFailed as failure:
            if failure.fault.is_transient:
                raise
            if failure.fault.status != 404:
                raise self._refusal(failure.fault) from None
            if not cancels:
                raise UserError(
                    f"{server_url(self._model)} does not know the batch of run {batch.run_id}. Use the key that "
                    "it was sent with, or give it up: cancel it on the Predict page, or with `verbicl batches`."
                ) from None
            self._end(batch, {}, lost=batch.worst.calls)
            return Ending("cancelled")
        if cancels and remote.status in ("validating", "in_progress"):
            with suppress(CallFailed):  # It may have just ended. If not, the next poll tries again.
                self._api.cancel(remote.id)
        return remote

    def _is_unbought(self, key: str) -> bool:
        if (claim := self._store.claim(key)) is None:
            return False
        with claim:
            stored = self._store.get(key)
            return not (stored and self._is_final(stored))

    def _is_final(self, reply: Reply) -> bool:
        # The prompt is no longer at hand. Whoever reads the stored reply checks it against that.
        return self._backend.is_final(Request("", 0), reply)

    def _recover(self, batch: OpenBatch) -> RemoteBatch | Ending:
        """Finds a batch whose creation was never confirmed, or makes sure that there is none."""

        def find() -> RemoteBatch | None:
            return self._api.find(batch.token, batch.created - _CLOCK_SKEW_SECONDS) if batch.file_id else None

        if not (remote := find()):
            # Once the file is gone, a request to create the batch that is still on its way can only fail.
            self._delete_input(batch)
            remote = find()
        if remote:
            self._store.update_batch(replace(batch, remote_id=remote.id))
            return remote
        self._end(batch, {})
        return Ending("unsent")

    def _collect(self, batch: OpenBatch, remote: RemoteBatch) -> Ending:
        requests, replies = self._store.batched_requests(batch), dict[str, Reply]()

        def has_schema(key: str) -> bool:
            return key in requests and "response_format" in requests[key].sent

        for file_id in filter(None, (remote.error_file_id, remote.output_file_id)):
            try:
                for key, result in self._api.results(file_id, has_schema):
                    if key in requests:
                        replies[key] = self._reply(requests[key], result)
            except CallFailed as failure:
                if failure.fault.status != 404:  # A provider keeps results for 30 days.
                    raise
        with suppress(CallFailed):  # The replies matter more, and the file expires by itself.
            self._delete_input(batch)
        answered = sum(reply.usage.calls for reply in replies.values())
        unfinished = {key: reply for key, reply in replies.items() if not self._is_final(reply)}
        kept = {
            unanswered_key(key) if key in unfinished else key: reply
            for key, reply in replies.items()
            if key not in unfinished or reply.usage.calls
        }
        self._end(batch, kept, lost=max(0, remote.counts.completed - answered))
        status = "too large" if remote.error.code == "token_limit_exceeded" else remote.status
        cost = sum(reply.usage.cost or 0.0 for reply in replies.values())
        return Ending(status, answered, cost, unfinished, self._connection.redact(remote.error.message or ""))

    def _reply(self, request: BatchedRequest, result: Completion | Fault) -> Reply:
        if isinstance(result, Completion):
            usage = usage_of(self._model, result, request.input_tokens, batch=True)
            return replace(reply_of(result, request.limit, request.sent), usage=usage)
        if result.is_filtered or result.is_cut_off:
            return Reply(
                "", "refused" if result.is_filtered else "length", remark=str(result), sent=request.sent
            )
        return Reply("", "failed", remark=str(result), rejected=result.status in (400, 422))

    def _delete_input(self, batch: OpenBatch) -> None:
        try:
            for file_id in [batch.file_id] if batch.file_id else self._api.files_of(batch.token):
                self._api.delete(file_id)
        except CallFailed as failure:
            if failure.fault.is_transient and batch.file_id:
                raise

    def _end(self, batch: OpenBatch, replies: dict[str, Reply], lost: int = 0) -> None:
        """Ends the batch. So many `lost` requests were run, and their replies cannot be had."""
        worst = batch.worst
        share = min(1.0, lost / worst.calls)
        if lost:
            tokens = round(share * worst.input_tokens), round(share * worst.output_tokens)
            most = Usage(lost, *tokens, worst.cost and share * worst.cost)
            replies = {**replies, unanswered_key(batch.token): Reply("", "failed", lost=most)}
        self._store.end_batch(batch, self._model, replies)
        spent = sum(reply.usage.cost or 0.0 for reply in replies.values())
        self._count(batch, spent, (share - 1) * (worst.cost or 0.0))

    def _count(self, batch: OpenBatch, spent: float, held: float) -> None:
        if self._cap and self._cap.work == batch.work:
            self._cap.count(spent, held)

    def _refusal(self, fault: Fault) -> UserError:
        return UserError(fault.fatal_message(self._model) or f"The batch was refused. {fault}")
