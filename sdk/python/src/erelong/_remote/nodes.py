"""The addresses of one store, and a single try of a request on one of them."""

import asyncio
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from io import BytesIO
from time import monotonic
from typing import Generic, NoReturn, TypeVar

import aiohttp
from msgspec import DecodeError
from yarl import URL

from .._errors import ErelongError, error_of
from .._replies import Problem, read
from .._waiting import first
from .config import Config

T = TypeVar("T")

REQUESTS_MAX = 256
# Shorter than servers and proxies keep an idle connection, so that a request does not cross their closing it.
IDLE_MAX = 5
# For a reply that is not Erelong's. A 404 is not `not_found`, which would say that a queue or message is missing.
FOREIGN_CODES = {401: "unauthenticated", 403: "forbidden", 408: "unavailable", 413: "too_large", 429: "overloaded"}


@dataclass(slots=True)
class Request(Generic[T]):
    method: str
    path: str
    reply: type[T]
    body: bytes | None = None
    idempotency_key: str | None = None
    extra_seconds: float = 0
    """How much longer than usual a healthy server may take."""
    is_repeatable: bool = True
    """Whether it may be sent again when it may already have been applied."""


@dataclass
class Failure(Exception):
    """Why one try failed."""

    code: str
    detail: str
    is_from_server: bool = False
    retry_after: float = 0

    @property
    def blames_the_node(self) -> bool:
        return self.code in ("unavailable", "unknown_outcome")

    def error(self) -> ErelongError:
        return error_of(self.code, self.detail)


async def _never_repeat(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp would repeat a PUT or DELETE by itself, and so hide that its first try may have been applied."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as cause:
        raise aiohttp.ClientError(str(cause)) from cause


class Nodes:
    """Belongs to the event loop that made it."""

    def __init__(self, config: Config) -> None:
        self.config = config
        # Every call goes to this one until it fails, so that connections are reused.
        self.current = config.urls[0]
        self._turns = asyncio.Semaphore(REQUESTS_MAX)
        self._health: dict[str, tuple[float, asyncio.Task[bool]]] = {}
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_MAX, ssl=config.tls),
            headers={"Authorization": f"Bearer {config.key}", "Content-Type": "application/json"},
            middlewares=[_never_repeat],
        )

    async def close(self) -> None:
        await self._http.close()

    async def ask(self, node: str, request: Request[T]) -> T:
        """Tries a request once. If `node` cannot serve it, later tries go to another."""
        try:
            if len(self.config.urls) > 1 and request.is_repeatable:
                return await first(self._exchange(node, request), self._leave_if_hung(node))
            return await self._exchange(node, request)
        except Failure as failure:
            # Of the calls that fail together, only the first moves.
            if failure.blames_the_node and self.current == node:
                self.current = next(iter(self._others(node)), node)
            raise

    async def _exchange(self, node: str, request: Request[T]) -> T:
        limit = self.config.request_timeout + request.extra_seconds
        try:
            # A call that waits by design must not keep others from their turn.
            async with nullcontext() if request.extra_seconds else self._turns:
                if self._http.closed:
                    raise Failure("invalid_request", "this client is closed; make a new one")
                async with self._http.request(
                    request.method,
                    URL(node + request.path, encoded=True),
                    data=request.body and BytesIO(request.body),
                    headers={"Idempotency-Key": request.idempotency_key} if request.idempotency_key else None,
                    timeout=aiohttp.ClientTimeout(total=limit, connect=self.config.connect_timeout),
                    allow_redirects=False,
                ) as response:
                    body = await response.read()
            if response.status != 200:
                raise _refusal(node, response, body)
            return read(body, request.reply)
        except aiohttp.ClientSSLError as cause:
            advice = "check that it serves https, and that its CA is trusted"
            raise Failure("invalid_request", f"TLS with {node} failed: {cause}; {advice}") from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as cause:
            advice = "check that the server runs at that address"
            raise Failure("unavailable", f"cannot reach {node}: {cause}; {advice}") from None
        except (aiohttp.ClientError, TimeoutError, DecodeError) as cause:
            reason = str(cause) or f"it took over {limit:g}s"
            raise Failure("unknown_outcome", f"no usable reply came from {node}: {reason}") from None

    async def _leave_if_hung(self, slow: str) -> NoReturn:
        """Fails once `slow` is not ready and another node is. Slowness alone proves nothing: a lease may be waiting."""
        while True:
            await asyncio.sleep(self.config.hang_check)
            if await self._is_ready(slow):
                continue
            for other in self._others(slow):
                if await self._is_ready(other):
                    if self.current == slow:
                        self.current = other
                    raise Failure("unknown_outcome", f"{slow} gave no reply, and is not ready")

    async def _is_ready(self, node: str) -> bool:
        """All slow calls share one question."""
        if node not in self._health or monotonic() - self._health[node][0] >= self.config.hang_check:
            self._health[node] = (monotonic(), asyncio.create_task(self._probe(node)))
        return await asyncio.shield(self._health[node][1])

    async def _probe(self, node: str) -> bool:
        with suppress(Failure, TimeoutError):
            async with asyncio.timeout(self.config.hang_check):
                await self._exchange(node, Request("GET", "/health/ready", dict, extra_seconds=1))
                return True
        return False

    def _others(self, node: str) -> list[str]:
        urls = self.config.urls
        place = urls.index(node)
        return [other for other in urls[place:] + urls[:place] if other != node]


def _refusal(node: str, response: aiohttp.ClientResponse, body: bytes) -> Failure:
    wait = response.headers.get("Retry-After", "")
    retry_after = float(wait) if wait.isdecimal() else 0
    with suppress(DecodeError, RecursionError):
        problem = read(body, Problem)
        return Failure(problem.code, problem.detail, is_from_server=True, retry_after=retry_after)
    # A proxy may have passed the request on before it failed.
    code = "unknown_outcome" if response.status >= 500 else FOREIGN_CODES.get(response.status, "invalid_request")
    detail = f"{node} answered {response.status}, but not as Erelong does; check the URL and any proxy in between"
    return Failure(code, detail, retry_after=retry_after)
