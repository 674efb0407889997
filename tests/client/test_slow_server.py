"""A server that answers every call, and each later than the client's `stall_timeout`."""

import asyncio

import grpc
import pytest

from harness.servers import LOOPBACK
from nlu_client.v1 import nlu_pb2 as pb
from nlu_client.v1 import nlu_pb2_grpc

STALL_TIMEOUT = 0.4


class Slow(nlu_pb2_grpc.IntentServiceServicer):
    async def GetConversation(self, request, context):
        await asyncio.sleep(3 * STALL_TIMEOUT)
        return pb.GetConversationResponse(next_turn_number=1)


@pytest.fixture
async def slow_address():
    server = grpc.aio.server()
    nlu_pb2_grpc.add_IntentServiceServicer_to_server(Slow(), server)
    port = server.add_insecure_port(f"{LOOPBACK}:0")
    await server.start()
    yield f"{LOOPBACK}:{port}"
    await server.stop(None)


async def test_calls_that_keep_coming_do_not_cut_off_those_that_wait(connect, slow_address):
    client = connect(slow_address, stall_timeout=STALL_TIMEOUT)
    calls = []
    while not any(call.done() for call in calls):
        assert len(calls) < 200, "no call is ever answered"
        calls.append(asyncio.ensure_future(client.get_conversation("c")))
        await asyncio.sleep(STALL_TIMEOUT / 2)
    assert {stored.next_turn_number for stored in await asyncio.gather(*calls)} == {1}
