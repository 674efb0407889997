"""The persona layer: a two-way GRU that forgets everything whenever the speaker changes."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from nlu_trainer.network.layers import TwoWayGru, last_place
from nlu_trainer.network.losses import Lesson, surprise
from nlu_trainer.network.prototypes import Prototypes
from nlu_trainer.recipe import HeadSettings

# Low enough to take no weight, and still a number in half precision.
_NEVER = -1e4


class Persona(nn.Module):
    def __init__(self, input_size: int, size: int, window: int) -> None:
        super().__init__()
        self.window = window
        self.size = size
        self.forwards = nn.GRUCell(input_size, size)
        self.backwards = nn.GRUCell(input_size, size)

    def forward(self, turns: Tensor, speakers: Tensor) -> Tensor:
        """Takes exactly `window` places. Padding counts as another speaker, so it reaches no real turn."""
        continues = (speakers == pad(speakers, [1, 0])[:, :-1]).unsqueeze(2)
        goes_on = (speakers == pad(speakers, [0, 1])[:, 1:]).unsqueeze(2)
        ahead = behind = torch.zeros_like(turns[:, 0, :1]).expand(-1, self.size)
        forwards: list[Tensor] = []
        backwards: list[Tensor] = []
        for place in range(self.window):
            mirrored = self.window - 1 - place
            ahead = self.forwards(turns[:, place], ahead * continues[:, place])
            behind = self.backwards(turns[:, mirrored], behind * goes_on[:, mirrored])
            forwards.append(ahead)
            backwards.insert(0, behind)
        return torch.cat([torch.stack(forwards, 1), torch.stack(backwards, 1)], dim=2)


class Attention(nn.Module):
    """Weighs the encoder's states by a feed-forward score of each, and of the decoder's last state."""

    guide: Tensor
    never: float

    def __init__(self, state_size: int, size: int, window: int, guided: bool) -> None:
        super().__init__()
        self.keys = nn.Linear(state_size, size)
        self.query = nn.Linear(size, size, bias=False)
        self.score = nn.Linear(size, 1, bias=False)
        self.never = _NEVER
        self.register_buffer("guide", torch.eye(window) * guided)

    def forward(self, states: Tensor, mask: Tensor, previous: Tensor, place: int) -> Tensor:
        scores = self.score((self.keys(states) + self.query(previous).unsqueeze(1)).tanh())[:, :, 0]
        weights: Tensor = (scores + self.guide[place]).masked_fill(~mask, self.never).softmax(1)
        return (weights.unsqueeze(2) * states).sum(1)


class Decoder(nn.Module):
    """Its input at each step is the attended states, never a label."""

    def __init__(self, state_size: int, size: int, window: int, attention: str) -> None:
        super().__init__()
        self.window = window
        self.size = size
        self.attention = None if attention == "hard" else Attention(state_size, size, window, attention == "soft")
        self.cell = nn.GRUCell(state_size, size)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        state = torch.zeros_like(states[:, 0, :1]).expand(-1, self.size)
        outputs: list[Tensor] = []
        for place in range(self.window):
            attended = states[:, place]
            if self.attention is not None:
                attended = self.attention(states, mask, state, place)
            state = self.cell(attended, state)
            outputs.append(state)
        return torch.stack(outputs, 1)


class Seq2SeqHead(nn.Module):
    """Answers for the window's last turn. Its state holds the logits and nearness of every place, for looking ahead."""

    def __init__(self, vector_size: int, intents: int, roles: int, prototypes: int, settings: HeadSettings) -> None:
        super().__init__()
        size, self.window = settings.context_size, settings.window
        # Unit vectors have tiny components; this brings them to the scale that a GRU expects.
        self.scale = vector_size**0.5 / 2
        self.dropout = nn.Dropout(0.15)
        self.persona = Persona(vector_size, size, self.window) if settings.persona else None
        self.dialogue = TwoWayGru(2 * size if settings.persona else vector_size, size)
        self.decoder = Decoder(2 * size, size, self.window, settings.attention)
        self.output = nn.Linear(size, intents)
        self.prototypes = Prototypes(intents, prototypes, vector_size)

    def filled(self, vectors: Tensor, speakers: Tensor) -> tuple[Tensor, Tensor]:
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
        vectors, speakers = self.filled(vectors, speakers + 0 * roles)
        logits = self.tag(vectors, speakers)
        cosines = self.prototypes.cosines(vectors.flatten(0, 1))
        nearness = self.prototypes(cosines, torch.zeros_like(logits).flatten(0, 1)).reshape(-1, self.window, 1)
        last = last_place(speakers > 0)
        return (logits * last).sum(1), (nearness * last).sum(1), torch.cat([logits, nearness], dim=2).flatten(1)

    def loss(self, lesson: Lesson) -> tuple[Tensor, Tensor]:
        logits = self.tag(*self.filled(lesson.vectors, lesson.speakers))[:, : lesson.labels.shape[1]]
        return surprise(logits.flatten(0, 1), lesson.labels.flatten()), logits
