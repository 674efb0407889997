"""A turn as `entries.py` lays it out. Conversations that users have stored must go on opening."""

import hashlib

from nlu_client.v1 import nlu_pb2 as pb
from nlu_server.conversations.entries import Entry

STAMP = bytes(range(16))
ID_DIGEST = hashlib.blake2b(b"t7", digest_size=8).digest()
VECTOR = bytes.fromhex("0000803f 000000c0")
TURN = bytes.fromhex("0807120274371a047573657222037965732a08220661666669726d")
NUMBER_AND_SIZES = bytes([7, 0, 0, 0, 4, 0, len(TURN), 0, 0, 0])
FORMAT_2 = STAMP + b"\x02" + ID_DIGEST + bytes(8) + NUMBER_AND_SIZES + ID_DIGEST[:4] + TURN + VECTOR


def test_a_turn_in_format_2_is_read():
    entry = Entry.unpack(FORMAT_2)
    turn = entry.turn()
    assert (entry.stamp, entry.number, entry.vector) == (STAMP, 7, VECTOR)
    assert (turn.turn_id, turn.speaker, turn.text, turn.prediction.intent) == ("t7", "user", "yes", "affirm")


def test_a_turn_is_written_in_format_2():
    request = pb.Turn(turn_id="t7", speaker="user", text="yes")
    entry = Entry.new(request, 7, b"", pb.Prediction(intent="affirm"), VECTOR)
    assert entry._replace(stamp=STAMP).pack() == FORMAT_2
