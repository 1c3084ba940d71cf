"""Running the server: the port, the start and the stop."""

import asyncio
import errno
import gc
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from ipaddress import ip_address

import uvicorn

from verbicl_core.errors import UserError
from verbicl_core.models import CONCURRENCY, RunContext
from verbicl_core.models.servers import key_source, provider_of
from verbicl_core.predictors.base import Predictor
from verbicl_core.records import Progress, Usage, silent
from verbicl_core.server.access import HOW_TO_SET
from verbicl_core.server.app import Service
from verbicl_core.server.batcher import Batcher
from verbicl_core.server.messages import Limits
from verbicl_core.workflow.applying.prediction import check_models

# Once it is told to stop, the requests in flight have this long to finish. Docker waits ten seconds.
GRACE_SECONDS = 5


@dataclass(frozen=True)
class Ready:
    """A server that is warm and listening. Any thread may call `stop`."""

    url: str
    model_version: str
    is_loopback: bool
    stop: Callable[[], None]


def serve(
    predictor: Predictor,
    host: str,
    port: int,
    on_ready: Callable[[Ready], None],
    *,
    token: str | None = None,
    limits: Limits | None = None,
    cap: float | None = None,
    concurrency: int = CONCURRENCY,
    progress: Progress = silent,
) -> Usage:
    """Serves until it is stopped or interrupted, and returns what its calls used. The `port` 0 is any free one.

    Raises UserError if the model or the address cannot be used, or if that is not loopback and there is no `token`.
    """
    check_models(predictor, cap)
    for model in predictor.models:
        # Warming up makes no call, so this would otherwise show only at the first request.
        if not model.is_local and (provider := provider_of(model)) and not key_source(model):
            raise UserError(f"{provider.title} needs a key. Set {provider.key}, and start the server again.")
    with _explaining(host, port):
        # Of a name's addresses, IPv4 comes first, since every client can reach it.
        family, kind, protocol, _, address = min(socket.getaddrinfo(host, port, 0, socket.SOCK_STREAM))
    is_loopback = ip_address(address[0]).is_loopback
    if not (is_loopback or token):
        raise UserError(f"Other machines could reach {host}, so the server needs a token. {HOW_TO_SET}")
    batcher = Batcher(predictor.identify(RunContext()), limits or Limits(), cap, concurrency)
    # The protocol is named because only then does asyncio turn off the delay on small packets.
    with socket.socket(family, kind, protocol) as listener, closing(batcher):
        # A busy port shows before the slow start, and nobody can connect until that is over.
        with _explaining(host, port):
            if os.name == "posix":  # On Windows, this would share a port that is in use.
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
        batcher.start(progress)
        service = Service(batcher, token)
        server = _Server(service, batcher)
        with _explaining(host, port):
            listener.listen()
        name, port = listener.getsockname()[:2]
        url = f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"
        gc.freeze()  # A collection that walked every loaded module would hold up a request.
        # Once it has shut down, uvicorn raises again the signal that stopped it.
        with suppress(KeyboardInterrupt):
            on_ready(Ready(url, service.model_version, is_loopback, server.stop))
            server.run([listener])
        gc.unfreeze()
    return batcher.usage


class _Server(uvicorn.Server):
    def __init__(self, service: Service, batcher: Batcher) -> None:
        config = uvicorn.Config(
            service.app,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # A query may hold anything.
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=GRACE_SECONDS + 3,
        )
        config.load()
        super().__init__(config)
        self._batcher = batcher

    def stop(self) -> None:
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Gives the requests that outlast the grace a clear refusal, before uvicorn would cut them off."""
        asyncio.get_running_loop().call_later(GRACE_SECONDS, self._batcher.stop)
        await super().shutdown(sockets)


@contextmanager
def _explaining(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise UserError(
                f"Port {port} is in use. Stop what is using it, or choose another with --port."
            ) from None
        raise UserError(
            f"The server cannot listen at {host} on port {port} ({error}). Check --host and --port."
        ) from None
