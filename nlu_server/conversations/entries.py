"""A turn as the bytes that a store keeps: the stored format, version 2.

In Redis a conversation is one list of entries, at `PREFIX:` followed by the SHA-256 of its id in hexadecimal. A deleted
conversation is a list of the one word `deleted`, and the same key with `:deletion` added holds the deletion's id for 25
hours. The health check writes `PREFIX:health`. An entry is laid out as follows, with little-endian integers:

    Bytes   Field
    16      A stamp. An entry is appended only if the list ends with the stamp that its writer saw last. The first 8
            bytes are the origin, which is random in a list's first entry and copied in the rest. The others are random.
    1       The format version. A conversation in another version is refused as unavailable.
    8       The BLAKE2b digest of `turn_id`, or zeros if there is none.
    8       The BLAKE2b digest of `context_only` and `allowed_intents`, or zeros if neither is set.
    4       The turn's number.
    2       M, a length.
    4       T, a length.
    M       The first 4 bytes of the digest of each of the last 64 turn ids, this one included. They show that an id is
            new without a read of the whole list.
    T       An `nlu.v1.StoredTurn`: the id, the speaker, the text and the prediction that was given, with its entities.
            A new field needs no new format, since a reader passes over those that it does not know.
    rest    The turn's embedding in 32-bit floats, made by the network that the prediction's `model_version` names
            before its underscore. It is empty for a restored turn, and for a model that reads no context.
"""

import hashlib
import os
import struct
from typing import NamedTuple

from nlu_client.v1 import nlu_pb2 as pb
from nlu_server.errors import UnavailableError
from nlu_server.stores import KEPT_TURNS, STAMP_SIZE, START

FORMAT_VERSION = 2

# The stamp, the format, the digests of the turn's id and options, its number, and the sizes of the next two fields.
_HEADER = struct.Struct(f"<{STAMP_SIZE}sB8s8sIHI")
_NO_DIGEST = bytes(8)
_MARK_SIZE = 4
_ORIGIN_SIZE = 8


class Entry(NamedTuple):
    stamp: bytes
    id_digest: bytes
    options_digest: bytes
    number: int
    # Of the last turns that had an id, up to this one. So the last entry alone can show that an id is new.
    recent_ids: bytes
    # Left unparsed, because most entries that are read are too far back to be context.
    packed_turn: bytes
    # Made by the model that the turn's prediction names. Empty if there is none.
    vector: bytes

    @classmethod
    def new(
        cls,
        request: pb.Turn,
        number: int,
        recent_ids: bytes,
        prediction: pb.Prediction | None,
        vector: bytes | None,
        after: bytes = START,
    ) -> "Entry":
        """`recent_ids` are those of the entry before, and `after` is its stamp."""
        turn = pb.StoredTurn(
            turn_number=number,
            turn_id=request.turn_id,
            speaker=request.speaker,
            text=request.text,
            prediction=prediction,
        )
        digests = id_digest(request), options_digest(request)
        if request.turn_id:
            recent_ids = (recent_ids + digests[0][:_MARK_SIZE])[-KEPT_TURNS * _MARK_SIZE :]
        origin = after[:_ORIGIN_SIZE]
        return cls(
            origin + os.urandom(STAMP_SIZE - len(origin)),
            *digests,
            number,
            recent_ids,
            turn.SerializeToString(),
            vector or b"",
        )

    @classmethod
    def unpack(cls, data: bytes) -> "Entry":
        if len(data) < _HEADER.size or data[STAMP_SIZE] != FORMAT_VERSION:
            raise UnavailableError(
                f"the conversation is not stored in format {FORMAT_VERSION}, which this server reads"
            )
        stamp, _, turn_id, options, number, marks_size, turn_size = _HEADER.unpack_from(data)
        start = _HEADER.size + marks_size
        end = start + turn_size
        return cls(stamp, turn_id, options, number, data[_HEADER.size : start], data[start:end], data[end:])

    @property
    def origin(self) -> bytes:
        """Tells this conversation from any other that has had its id."""
        return self.stamp[:_ORIGIN_SIZE]

    def pack(self) -> bytes:
        sizes = len(self.recent_ids), len(self.packed_turn)
        header = _HEADER.pack(self.stamp, FORMAT_VERSION, self.id_digest, self.options_digest, self.number, *sizes)
        return b"".join((header, self.recent_ids, self.packed_turn, self.vector))

    def turn(self) -> pb.StoredTurn:
        return pb.StoredTurn.FromString(self.packed_turn)


def id_digest(request: pb.Turn) -> bytes:
    return _digest(request.turn_id) if request.turn_id else _NO_DIGEST


def may_repeat_an_id(request: pb.Turn, recent_ids: bytes) -> bool:
    return bool(request.turn_id) and id_digest(request)[:_MARK_SIZE] in recent_ids


def options_digest(request: pb.Turn) -> bytes:
    """Stands for what shapes a turn's prediction besides its speaker and text. A retry's `now` may well differ."""
    if not (request.context_only or request.allowed_intents):
        return _NO_DIGEST
    return _digest("\0".join([str(int(request.context_only)), *sorted(set(request.allowed_intents))]))


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=len(_NO_DIGEST)).digest()
