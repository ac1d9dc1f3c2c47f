import weakref
from collections.abc import Callable, Iterable
from typing import Any, Generic, Self, TypeVar, Unpack, overload

from .._api.client import AsyncClient
from .._api.principals import AsyncPrincipals
from .._api.queue import AsyncQueue
from .._api.sagas import AsyncSagas
from .._api.schedules import AsyncSchedules
from .._models import Delivery
from .._remote.config import ClientOptions
from .._worker.outcomes import Summary
from .._worker.shift import Until
from .._worker.worker import AsyncWorker, WorkerOptions
from .bridge import blocking, clean_up, iterating, run

T = TypeVar("T")
Inner = TypeVar("Inner")


class _Connections:
    """Closes a client's connections once nothing that can use them is left."""

    def __init__(self, client: AsyncClient) -> None:
        weakref.finalize(self, clean_up, client.close)


class _Handle(Generic[Inner]):
    def __init__(self, inner: Inner, connections: _Connections) -> None:
        self._inner, self._connections = inner, connections


class Worker(_Handle[AsyncWorker]):
    """Leases messages, runs a handler on each, extends their leases meanwhile, and settles them."""

    def run(self, until: Until = "stopped") -> Summary:
        """Works until `stop` is called or a signal arrives, and then drains.

        With `"idle"` it also ends when nothing is due or leased, and with `"empty"` when nothing is pending or leased.
        """
        with self._inner._stopping_on_signal():
            return run(self._inner.run(until))

    def stop(self) -> None:
        """Asks the worker to drain, for good, and returns at once. Any thread or handler may call it."""
        self._inner.stop()


class Queue(_Handle[AsyncQueue[T]]):
    """A queue whose payloads are `T`. A write returns once it is on disk."""

    @property
    def name(self) -> str:
        return self._inner.name

    def worker(self, handler: Callable[[Delivery[T]], object], **options: Unpack[WorkerOptions]) -> Worker:
        """A worker that calls `handler` for each message, in one of `concurrency` threads."""
        return Worker(self._inner.worker(handler, **options), self._connections)

    send = blocking(AsyncQueue[T].send)
    send_batch = blocking(AsyncQueue[T].send_batch)
    get = blocking(AsyncQueue[T].get)
    messages = iterating(AsyncQueue[T].messages)
    reschedule = blocking(AsyncQueue[T].reschedule)
    cancel = blocking(AsyncQueue[T].cancel)
    redrive = blocking(AsyncQueue[T].redrive)
    purge = blocking(AsyncQueue[T].purge)
    info = blocking(AsyncQueue[T].info)
    configure = blocking(AsyncQueue[T].configure)
    delete = blocking(AsyncQueue[T].delete)
    lease = blocking(AsyncQueue[T].lease)
    complete = blocking(AsyncQueue[T].complete)
    fail = blocking(AsyncQueue[T].fail)
    extend = blocking(AsyncQueue[T].extend)
    release = blocking(AsyncQueue[T].release)
    dead_letter = blocking(AsyncQueue[T].dead_letter)


class Sagas(_Handle[AsyncSagas]):
    """Records with a deadline. Each times out exactly once, unless it is finished first."""

    start = blocking(AsyncSagas.start)
    update = blocking(AsyncSagas.update)
    get = blocking(AsyncSagas.get)
    delete = blocking(AsyncSagas.delete)
    list = iterating(AsyncSagas.list)


class Schedules(_Handle[AsyncSchedules]):
    """Messages that recur."""

    put = blocking(AsyncSchedules.put)
    get = blocking(AsyncSchedules.get)
    pause = blocking(AsyncSchedules.pause)
    resume = blocking(AsyncSchedules.resume)
    delete = blocking(AsyncSchedules.delete)
    list = iterating(AsyncSchedules.list)


class Principals(_Handle[AsyncPrincipals]):
    """Who may do what. These calls need the grant `admin`."""

    put = blocking(AsyncPrincipals.put)
    get = blocking(AsyncPrincipals.get)
    delete = blocking(AsyncPrincipals.delete)
    create_key = blocking(AsyncPrincipals.create_key)
    revoke_key = blocking(AsyncPrincipals.revoke_key)
    list = iterating(AsyncPrincipals.list)


class Client(_Handle[AsyncClient]):
    """A blocking client, which threads may share and forks may inherit. It connects at its first call.

    `url` is one server or every node of a cluster, and by default `ERELONG_URL` or `http://127.0.0.1:7420`.
    `key` is by default `ERELONG_KEY`, or is read from `ERELONG_KEY_FILE` or `erelong-data/admin.key`.
    """

    def __init__(
        self, url: str | Iterable[str] | None = None, key: str | None = None, **options: Unpack[ClientOptions]
    ) -> None:
        inner = AsyncClient(url, key, **options)
        super().__init__(inner, _Connections(inner))
        self.sagas = Sagas(inner.sagas, self._connections)
        self.schedules = Schedules(inner.schedules, self._connections)
        self.principals = Principals(inner.principals, self._connections)

    @overload
    def queue(self, name: str) -> Queue[Any]: ...
    @overload
    def queue(self, name: str, payload_type: type[T]) -> Queue[T]: ...
    def queue(self, name: str, payload_type: Any = Any) -> Queue[Any]:
        """A queue. With a `payload_type` such as a dataclass, the payloads that it reads are checked and converted."""
        return Queue(self._inner.queue(name, payload_type), self._connections)

    queues = iterating(AsyncClient.queues)
    commit = blocking(AsyncClient.commit)
    now = blocking(AsyncClient.now)
    advance_clock = blocking(AsyncClient.advance_clock)
    set_clock = blocking(AsyncClient.set_clock)
    close = blocking(AsyncClient.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
