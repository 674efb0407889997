"""The trials behind docs/papers.md, most important first.

The page gives the main departures from the papers. These are the others.

Ren and Xue:
- A text of over 50 tokens keeps its start and its end.
- The paper gives no widths for the tanh layers (here 512, 256 and 128), no number of epochs, and no batch size for the
  encoders. The preset states ours, and caps training at 128,000 triplets for the RMCNN and 32,000 for BERT.
- AdamW, with warm-up, decay and gradient clipping, replaces Adam. The loss is a mean, not a sum.
- The rows without triplet training have the same layers, trained end to end.
- BERT's token embeddings are mean-pooled before the tanh layers. The paper names no pooling.
- The speaker is a one-hot role, not a number. Names that seldom recur share one role.
- The paper does not define the RMCNN's sentence embedding. Here it is the GRU's last states, with no convolutions.
- Convolutions run off the end of a text onto zeros, and padding is never pooled.
- The Thai files have 1,692 test rows and 10 intents, where the paper gives 1,962 and 12.

Kouame and Auchere:
- Training sees every window that ends at a labelled turn, so also the first one to four turns alone, as a stream does.
  The loss covers all of a window's turns. Conversations of under five turns are left out.
- No true label is ever an input, in training or after: the decoder reads the attended states alone.
- The paper gives no sizes or optimiser. Here each GRU has 128 units, and the word and dialogue layers are
  bidirectional.
- The word GRU's embedding is scaled to a fixed length, since every encoder here gives unit vectors.
- Words that recur in training and are not among GloVe's first 40,000 get fixed random embeddings.
- The persona layer is tried on mrda, whose speakers repeat. In dailydialog they alternate, so it has nothing to join.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from benchmarks.trials.results import Figures
from benchmarks.trials.trial import Subject, Trial
from nlu_data.scoring import evaluate
from nlu_data.turns import Conversation, Label, Labeller, Run, Turn
from nlu_server.look_ahead import LookAhead
from nlu_trainer.config import Settings
from nlu_trainer.recipe import MULTILINGUAL_ENCODER, BertSettings

GLOVE = "glove.6B.50d.top40k.txt.gz"
SAMPLING = {"": "none", "RAN-": "random", "SEQ-": "sequential"}
ENCODERS: dict[str, Settings] = {
    "CNN": {"encoders": ["rmcnn"], "rmcnn": {"gru_size": 0}},
    "RMCNN": {"encoders": ["rmcnn"]},
    "BERT": {"encoders": ["bert"]},
}
METHODS: dict[str, Settings] = {
    prefix + encoder: settings | {"triplets": {"sampling": sampling}, "head": {"speaker": False}}
    for prefix, sampling in SAMPLING.items()
    for encoder, settings in ENCODERS.items()
} | {"Fusion": {}}
# The paper's choice for each corpus.
MARGINS = {
    "snips": 5.0,
    "atis": 1.0,
    "facebook_en": 1.5,
    "facebook_es": 1.5,
    "facebook_th": 1.5,
    "dailydialog": 15.0,
    "mrda": 15.0,
}
MULTILINGUAL = ("facebook_es", "facebook_th")
SWEPT_MARGINS = (0.1, 0.5, 1.0, 2.0, 5.0, 20.0)
SEEDS = (0, 1, 2)
ATTENTIONS = ("vanilla", "soft", "hard")
SENTENCE: dict[str, Settings] = {"RMCNN": {"rmcnn": {"filters": 0}}, "BERT": {"bert": {"pooling": "sentence"}}}

# The paper's RMCNN has a GRU of 512 and 256 filters, and learns at 2e-4, as the preset does.
# At that rate, the narrower RMCNN and the head need many times the steps to do as well on validation data.
_SMALL: Settings = {
    "bert": {"name": BertSettings().name},
    "rmcnn": {"gru_size": 128, "filters": 128, "effort": {"learning_rate": 1e-3}},
    "head": {"effort": {"learning_rate": 5e-3, "least": 256_000, "most": 256_000}},
}
_CLOSED: Settings = {"closed_set": True}


def per_turn(subject: Subject) -> Figures:
    return {"accuracy": evaluate(subject.pipeline, subject.test).accuracy}


def per_sequence(subject: Subject) -> Figures:
    """Right turns and wholly right conversations: as in a stream and, where the model can, looking ahead."""
    labellers: dict[str, Labeller] = {"": subject.pipeline}
    if subject.pipeline.manifest.looks_ahead:
        labellers["_ahead"] = LookAhead(subject.pipeline)
    figures = {}
    for suffix, labeller in labellers.items():
        runs = [Run([Turn(text=turn.text, speaker=turn.speaker) for turn in turns]) for turns in subject.test]
        right = [
            [
                isinstance(label, Label) and label.intent == turn.intent
                for label, turn in zip(labels, turns, strict=True)
            ]
            for labels, turns in zip(labeller.label_runs(runs, 0), subject.test, strict=True)
        ]
        figures[f"accuracy{suffix}"] = fmean(turn for turns in right for turn in turns)
        figures[f"sequences{suffix}"] = fmean(map(all, right))
    return figures


def first_five(conversations: list[Conversation]) -> list[Conversation]:
    return [turns[:5] for turns in conversations if len(turns) >= 5]


def _ren_xue(corpus: str, method: str, variant: str = "", *extra: Settings) -> Trial:
    settings = [_SMALL, _CLOSED, METHODS[method], {"triplets": {"margin": MARGINS[corpus]}}, *extra]
    if corpus in MULTILINGUAL:
        # Its embedding table has 96 million weights, of which a step would use a few thousand.
        settings.append({"bert": {"name": MULTILINGUAL_ENCODER, "tune_table": False}})
    name = "/".join(filter(None, [corpus, method, variant]))
    return Trial(name, corpus, per_turn, "ren-xue", tuple(settings), word_vectors=GLOVE)


def _seq2seq() -> Iterator[Trial]:
    five = Trial("", "dailydialog", per_sequence, prepare=first_five, prepare_test=first_five)
    for attention in ATTENTIONS:
        settings = (_CLOSED, {"head": {"attention": attention}})
        yield replace(five, name=f"five/{attention}", preset="seq2seq", settings=settings, word_vectors=GLOVE)
    for name, persona in (("seq2seq", False), ("persona", True)):
        for seed in SEEDS:
            own: Settings = {"head": {"persona": persona}, "seed": seed}
            yield Trial(f"mrda/{name}/seed {seed}", "mrda", per_sequence, "seq2seq", (_CLOSED, own), word_vectors=GLOVE)


def _rows(encoder: str) -> list[str]:
    return [prefix + encoder for prefix in SAMPLING]


def trials() -> Sequence[Trial]:
    english = [corpus for corpus in MARGINS if corpus not in ("atis", *MULTILINGUAL)]
    return [
        *(_ren_xue("atis", method) for method in METHODS),
        *_seq2seq(),
        *(_ren_xue(corpus, method) for corpus in english for method in (*_rows("RMCNN"), "Fusion")),
        *(_ren_xue(corpus, "SEQ-RMCNN", "margin 1.0", {"triplets": {"margin": 1.0}}) for corpus in english),
        *(_ren_xue(corpus, method) for corpus in MULTILINGUAL for method in _rows("BERT")),
        *(_ren_xue("atis", method, f"seed {seed}", {"seed": seed}) for method in _rows("RMCNN") for seed in SEEDS[1:]),
        *(
            _ren_xue("atis", "SEQ-RMCNN", f"margin {margin}", {"triplets": {"margin": margin}})
            for margin in SWEPT_MARGINS
            if margin != MARGINS["atis"]
        ),
        *(_ren_xue("atis", row, "sentence", SENTENCE[encoder]) for encoder in SENTENCE for row in _rows(encoder)),
        *(_ren_xue(corpus, method) for corpus in english for method in (*_rows("CNN"), *_rows("BERT"))),
    ]
