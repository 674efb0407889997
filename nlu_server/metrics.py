"""What the server counts. No label takes its value from a request, so none can hold text or grow without bound."""

from prometheus_client import Counter, Gauge, Histogram

from nlu_data.turns import OUT_OF_SCOPE, Label

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)

TURNS = Counter("nlu_turns", "Turns answered, with a prediction or an error.", ["kind"])
LATENCY = Histogram(
    "nlu_latency_seconds", "From a turn's or batch's arrival to its answer.", ["kind"], buckets=_SECONDS
)
ERRORS = Counter("nlu_errors", "Turns and calls refused.", ["reason"])
REPLAYS = Counter("nlu_replayed_turns", "Turns that were sent again and got their stored prediction.")
RESTORED = Counter("nlu_restored_turns", "Turns installed from a client's history.")
EVICTIONS = Counter("nlu_evicted_conversations", "Conversations that expired early because the memory store was full.")

LABELS = Counter("nlu_labels", "Turns that the model gave an intent.")
BERT_LABELS = Counter("nlu_bert_labels", "Labels for which BERT ran.")
OUT_OF_SCOPE_LABELS = Counter("nlu_out_of_scope_labels", "Labels that were out_of_scope.")
UNKNOWN_ROLE_LABELS = Counter("nlu_unknown_role_labels", "Labels of turns whose speaker the model does not know.")

BATCH_SIZE = Histogram("nlu_batch_size", "Items run together.", ["stage"], buckets=[2**power for power in range(9)])
QUEUE_DEPTH = Gauge("nlu_queue_depth", "Turns accepted and not yet answered.", ["queue"])
STREAMS = Gauge("nlu_open_streams", "Open StreamTurns calls.")

UP = Gauge("nlu_dependency_up", "1 if the last check passed.", ["dependency"])
MODEL = Gauge("nlu_model_info", "1 for the model that is being served.", ["version"])
TRITON_DEVICE = Gauge("nlu_triton_device", "Server processes whose model Triton runs on this device.", ["device"])
MODEL_LOADS = Counter("nlu_model_loads", "Attempts to take a new model.", ["outcome"])


def count_label(label: Label) -> None:
    if label.intent is None:
        return
    LABELS.inc()
    if label.used_bert:
        BERT_LABELS.inc()
    if label.intent == OUT_OF_SCOPE:
        OUT_OF_SCOPE_LABELS.inc()
    if label.unknown_speaker:
        UNKNOWN_ROLE_LABELS.inc()
