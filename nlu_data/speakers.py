"""What speakers' names say without a model's help."""

from nlu_data.turns import Labeller

# Those who answer the user. Their turns are what a model reads as context.
ANSWERING_SPEAKERS = frozenset(("agent", "assistant", "bot", "system", "tool"))
# No city, address or date is one of these, so they show that a column holds speakers.
_USUAL_ROLES = ANSWERING_SPEAKERS.union(
    ("ai", "chatbot", "gpt", "ivr", "operator", "advisor", "rep"),
    ("user", "customer", "client", "caller", "human", "visitor", "guest"),
)


def is_usual_role(value: object) -> bool:
    return isinstance(value, str) and value.strip().casefold() in _USUAL_ROLES


def unknown_answering_speakers(labeller: Labeller) -> frozenset[str]:
    """The speakers whom this model would take for users, since it was trained with no such role."""
    return ANSWERING_SPEAKERS if ANSWERING_SPEAKERS.isdisjoint(labeller.roles) else frozenset()
