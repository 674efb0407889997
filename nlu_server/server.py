"""Puts the server together, runs it, and stops it."""

import asyncio
import gc
import logging
import math
import signal
from contextlib import AsyncExitStack, closing, suppress

import prometheus_client
import uvloop
from prometheus_client.registry import Collector

from nlu_data.cores import usable_cores
from nlu_data.errors import UserError
from nlu_server.allocator import collecting_rarely, share_one_arena
from nlu_server.conversations.log import ConversationLog
from nlu_server.conversations.turn_log import TurnLog
from nlu_server.inference.reloader import ModelReloader
from nlu_server.inference.scheduler import ThreadPools
from nlu_server.logs import start_logging
from nlu_server.processes.resources import process_count, reserved_ports
from nlu_server.processes.supervisor import Supervisor, WorkerPipe
from nlu_server.rpc.health import Health
from nlu_server.rpc.listeners import listen, listen_for_probes
from nlu_server.service.calls import Service
from nlu_server.settings import MEGABYTE, Settings
from nlu_server.stores import Store
from nlu_server.stores.memory import MemoryStore

_log = logging.getLogger(__name__)

# Time for the last answers to reach their clients. Only calls that never end by themselves, like a health Watch, use
# all of it.
_FLUSH_SECONDS = 1
# Python's own threshold for a collection is less than one batch's objects, and turns leave no cycles to find.
_OBJECTS_IN_FLIGHT = 10_000


def serve(settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT."""
    if problem := settings.problem():
        raise UserError(problem)
    start_logging(settings.log_level)
    share_one_arena()
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    # Left alone, it would end a server that is still loading its first model.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    processes = process_count(settings)
    threads = settings.threads or math.ceil(usable_cores() / processes)
    if processes == 1:
        uvloop.run(_serve(settings, threads, None))
        return
    with closing(Supervisor(processes, lambda pipe: uvloop.run(_serve(settings, threads, pipe)))) as supervisor:
        supervisor.wait_for_models()
        with reserved_ports(settings) as ports:
            supervisor.start_listening(ports)
        _announce(settings, ports, processes, supervisor)
        supervisor.watch(settings.drain_timeout)


async def _serve(settings: Settings, threads: int, pipe: WorkerPipe | None) -> None:
    """Be the whole server or, with a pipe to a supervisor, one of its processes."""
    loop = asyncio.get_running_loop()
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)

    async with AsyncExitStack() as stack:
        store = _open_store(settings)
        stack.push_async_callback(store.close)
        pools = ThreadPools(threads, use_loop=True)
        stack.callback(pools.close)
        models = ModelReloader(settings, pools)
        loop.add_signal_handler(signal.SIGHUP, models.reload)
        turn_log = stack.enter_context(closing(TurnLog(settings.turn_log, settings))) if settings.turn_log else None
        conversations = ConversationLog(store, settings.conversation_ttl, settings.cache_mb * MEGABYTE, turn_log)
        service = Service(settings, models, conversations)
        health = Health(store.check, models.check)
        await health.start()

        ports, shared = (pipe.wait_for_ports(), True) if pipe else (settings.call_ports, False)
        listeners = {"port": listen(settings, ports["port"], shared, service, health)}
        if "health_port" in ports:
            listeners["health_port"] = listen_for_probes(settings.endpoint(ports["health_port"]), shared, health)
        ports |= {name: listener.port for name, listener in listeners.items()}
        drains = [service.drain]
        if "http_port" in ports:
            # aiohttp costs time and memory to import.
            from nlu_server.web.listener import HttpListener

            http = HttpListener(settings, service, health)
            ports["http_port"] = await http.start(ports["http_port"], shared)
            drains.append(http.drain)
        for listener in listeners.values():
            await listener.server.start()
            stack.push_async_callback(listener.server.stop, _FLUSH_SECONDS)
        if pipe:
            pipe.report_listening()
        else:
            _announce(settings, ports, 1, prometheus_client.REGISTRY)
        # What the imports made lives for ever, and each full collection would stall every turn to look at it.
        gc.freeze()
        stack.enter_context(collecting_rarely(_OBJECTS_IN_FLIGHT))

        async with asyncio.TaskGroup() as tasks:
            watchers = [tasks.create_task(health.watch()), tasks.create_task(models.watch())]
            await stop.wait()
            for watcher in watchers:
                watcher.cancel()

        _log.info("draining")
        await health.withdraw()
        # This turns new calls away at once. The stack's own call of `stop` then cuts the wait short.
        stopping = asyncio.create_task(listeners["port"].server.stop(settings.drain_timeout + _FLUSH_SECONDS))
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(drain() for drain in drains)), settings.drain_timeout)
    await stopping
    _log.info("stopped")


def _open_store(settings: Settings) -> Store:
    if not settings.redis:
        return MemoryStore(settings.conversation_ttl, settings.memory_store_mb * MEGABYTE)
    # redis-py costs time and memory to import.
    from nlu_server.stores.redis import RedisStore
    from nlu_server.stores.redis_connections import open_connection

    connection = open_connection(settings.redis, settings.redis_password, settings.redis_timeout)
    return RedisStore(connection, settings.redis_prefix, settings.conversation_ttl)


def _announce(settings: Settings, ports: dict[str, int], processes: int, metrics: Collector) -> None:
    """Open the last port, the one for metrics, and log them all."""
    if settings.metrics_port is not None:
        ports = ports | {"metrics_port": _serve_metrics(settings, settings.metrics_port, metrics)}
    fields = {"host": str(settings.address), **ports, "tls": bool(settings.tls_cert), "processes": processes}
    _log.info("listening", extra=fields)
    if settings.token and not (settings.tls_cert or settings.address.is_loopback or settings.trusted_network):
        _log.warning("the token and the turns cross the network unencrypted: set --tls-cert and --tls-key")


def _serve_metrics(settings: Settings, port: int, metrics: Collector) -> int:
    registry = prometheus_client.CollectorRegistry(auto_describe=True)
    registry.register(metrics)
    try:
        return prometheus_client.start_http_server(port, str(settings.address), registry)[0].server_port
    except OSError as error:
        raise UserError(f"cannot listen on {settings.endpoint(port)}: {error.strerror}") from error
