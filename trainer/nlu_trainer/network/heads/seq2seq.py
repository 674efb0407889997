"""Kouame and Auchere's head: a dialogue-level encoder, and a decoder with guided attention that labels every turn."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from nlu_trainer.network.heads import HeadBatch
from nlu_trainer.network.layers import BidirectionalGru, last_position
from nlu_trainer.network.losses import masked_cross_entropy
from nlu_trainer.network.prototypes import Prototypes
from nlu_trainer.recipe import HeadSettings

# Low enough to get no attention, and still finite in half precision.
_MASKED_SCORE = -1e4


class Seq2SeqHead(nn.Module):
    """Labels the last turn. Its state holds every position's logits and nearness, for looking ahead."""

    def __init__(self, vector_size: int, intents: int, roles: int, prototypes: int, settings: HeadSettings) -> None:
        super().__init__()
        size, self.window = settings.context_size, settings.window
        # Unit vectors have small components, so they are scaled up to what a GRU expects.
        self.scale = vector_size**0.5 / 2
        self.dropout = nn.Dropout(0.15)
        self.persona = Persona(vector_size, size, self.window) if settings.persona else None
        self.dialogue = BidirectionalGru(2 * size if settings.persona else vector_size, size)
        self.decoder = Decoder(2 * size, size, self.window, settings.attention)
        self.output = nn.Linear(size, intents)
        self.prototypes = Prototypes(intents, prototypes, vector_size)

    def pad_to_window(self, vectors: Tensor, speakers: Tensor) -> tuple[Tensor, Tensor]:
        """Pad to the whole window, so that the loops have a fixed length and can be exported."""
        return pad(vectors, [0, 0, 0, self.window])[:, : self.window], pad(speakers, [0, self.window])[:, : self.window]

    def tag(self, vectors: Tensor, speakers: Tensor) -> Tensor:
        turns, mask = self.dropout(self.scale * vectors), speakers > 0
        if self.persona is not None:
            turns = self.persona(turns, speakers)
        logits: Tensor = self.output(self.dropout(self.decoder(self.dialogue(turns, mask), mask)))
        return logits

    def forward(self, vectors: Tensor, speakers: Tensor, roles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        # The paper reads no roles. ONNX would drop an input that nothing uses, and the pipeline always sends them.
        vectors, speakers = self.pad_to_window(vectors, speakers + 0 * roles)
        logits = self.tag(vectors, speakers)
        cosines = self.prototypes.cosines(vectors.flatten(0, 1))
        nearness = self.prototypes(cosines, torch.zeros_like(logits).flatten(0, 1)).reshape(-1, self.window, 1)
        last = last_position(speakers > 0)
        return (logits * last).sum(1), (nearness * last).sum(1), torch.cat([logits, nearness], dim=2).flatten(1)

    def loss(self, batch: HeadBatch) -> tuple[Tensor, Tensor]:
        logits = self.tag(*self.pad_to_window(batch.vectors, batch.speakers))[:, : batch.labels.shape[1]]
        return masked_cross_entropy(logits.flatten(0, 1), batch.labels.flatten()), logits


class Persona(nn.Module):
    """A bidirectional GRU whose state is reset whenever the speaker changes."""

    def __init__(self, input_size: int, size: int, window: int) -> None:
        super().__init__()
        self.window = window
        self.size = size
        self.forwards = nn.GRUCell(input_size, size)
        self.backwards = nn.GRUCell(input_size, size)

    def forward(self, turns: Tensor, speakers: Tensor) -> Tensor:
        """Takes exactly `window` positions. Padding counts as another speaker, so it affects no real turn."""
        same_as_previous = (speakers == pad(speakers, [1, 0])[:, :-1]).unsqueeze(2)
        same_as_next = (speakers == pad(speakers, [0, 1])[:, 1:]).unsqueeze(2)
        forward_state = backward_state = torch.zeros_like(turns[:, 0, :1]).expand(-1, self.size)
        forwards: list[Tensor] = []
        backwards: list[Tensor] = []
        for position in range(self.window):
            mirrored = self.window - 1 - position
            forward_state = self.forwards(turns[:, position], forward_state * same_as_previous[:, position])
            backward_state = self.backwards(turns[:, mirrored], backward_state * same_as_next[:, mirrored])
            forwards.append(forward_state)
            backwards.insert(0, backward_state)
        return torch.cat([torch.stack(forwards, 1), torch.stack(backwards, 1)], dim=2)


class Decoder(nn.Module):
    """A GRU decoder whose input at each step is the attended state, never the previous label."""

    def __init__(self, state_size: int, size: int, window: int, attention: str) -> None:
        super().__init__()
        self.window = window
        self.size = size
        self.attention = None if attention == "hard" else Attention(state_size, size, window, attention == "soft")
        self.cell = nn.GRUCell(state_size, size)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        state = torch.zeros_like(states[:, 0, :1]).expand(-1, self.size)
        outputs: list[Tensor] = []
        for position in range(self.window):
            attended = states[:, position]
            if self.attention is not None:
                attended = self.attention(states, mask, state, position)
            state = self.cell(attended, state)
            outputs.append(state)
        return torch.stack(outputs, 1)


class Attention(nn.Module):
    """Additive attention over the encoder's states. When guided, it is biased toward the turn being decoded."""

    guide: Tensor
    masked_score: float

    def __init__(self, state_size: int, size: int, window: int, guided: bool) -> None:
        super().__init__()
        self.keys = nn.Linear(state_size, size)
        self.query = nn.Linear(size, size, bias=False)
        self.score = nn.Linear(size, 1, bias=False)
        self.masked_score = _MASKED_SCORE
        self.register_buffer("guide", torch.eye(window) * guided)

    def forward(self, states: Tensor, mask: Tensor, previous: Tensor, position: int) -> Tensor:
        scores = self.score((self.keys(states) + self.query(previous).unsqueeze(1)).tanh())[:, :, 0]
        weights: Tensor = (scores + self.guide[position]).masked_fill(~mask, self.masked_score).softmax(1)
        return (weights.unsqueeze(2) * states).sum(1)
