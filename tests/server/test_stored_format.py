"""A turn as `entries.py` lays it out. Conversations that users have stored must go on opening."""

import hashlib

from nlu_client import Entity, Prediction
from nlu_client.v1 import nlu_pb2 as pb
from nlu_server.conversations.entries import Entry

STAMP = bytes(range(16))
ID_DIGEST = hashlib.blake2b(b"t7", digest_size=8).digest()
VECTOR = bytes.fromhex("0000803f 000000c0")
TURN = bytes.fromhex("0807120274371a047573657222037965732a08220661666669726d")
TURN_WITH_ENTITY = bytes.fromhex(
    "0807120274371a047573657222037369782a1c721a0a016e20032a037369783209110000000000001840450000003f"
)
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


def test_a_turn_with_entities_and_a_clock_is_in_format_2_which_release_0_1_0_also_reads():
    request = pb.Turn(turn_id="t7", speaker="user", text="six", now="2027-03-09T18:30:00Z")
    entity = pb.Entity(entity="n", end=3, text="six", value={"number_value": 6}, confidence=0.5)
    entry = Entry.new(request, 7, b"", pb.Prediction(entities=[entity]), VECTOR)
    assert entry._replace(stamp=STAMP, packed_turn=TURN).pack() == FORMAT_2
    assert entry.packed_turn == TURN_WITH_ENTITY
    assert Prediction.decode(entry.turn().prediction).entities == (Entity("n", "", 0, 3, "six", 6, (), 0.5),)
