import pytest

from harness.tiny_models import tiny_recipe
from nlu_data.errors import UserError
from nlu_data.turns import Example, Turn
from nlu_server.pipeline import Pipeline
from nlu_trainer.data.labels import LabelSpace
from nlu_trainer.fit.setup import TrainingSetup
from nlu_trainer.progress import Reporter
from nlu_trainer.training import train

ROWS = [[Example(f"{word} {end}", "", word)] for word in ("yes", "no") for end in ("please", "thanks")]


def test_mined_triplets_take_a_batch_size_of_one(tmp_path, tiny_encoder):
    recipe = tiny_recipe(tiny_encoder, steps=2, encoders=["bert"], bert={"effort": {"batch_size": 1}})
    assert train(ROWS, tmp_path / "model", recipe).manifest.intents == ("no", "yes")


def test_a_text_is_cut_to_the_encoders_positions_though_its_tokenizer_states_no_limit(tmp_path, tiny_encoder):
    train(ROWS, tmp_path / "model", tiny_recipe(tiny_encoder, steps=2, encoders=["bert"], max_tokens=600))
    assert Pipeline.load(tmp_path / "model").label([[Turn(text="a " * 550)]])[0].truncated


def test_training_that_diverges_names_the_cure(tmp_path, tiny_encoder):
    recipe = tiny_recipe(tiny_encoder, steps=3, encoders=["rmcnn"], head={"effort": {"learning_rate": 1e30}})
    with pytest.raises(UserError, match=r"diverged.*lower effort.learning_rate"):
        train(ROWS, tmp_path / "model", recipe)


@pytest.mark.parametrize("encoders", [["rmcnn", "bert"], ["bert", "rmcnn"]])
def test_a_typo_in_one_training_text_stays_out_of_the_lexicon_whatever_the_order_of_the_encoders(
    tiny_encoder, encoders
):
    recipe = tiny_recipe(tiny_encoder, encoders=encoders, rmcnn={"tokens": "words"})
    rows = [[Example(text, "", "book")] for text in ("table", "tabel")]
    setup = TrainingSetup(recipe, rows, LabelSpace.of(ROWS, closed_set=False), Reporter(quiet=True))
    assert "table" in setup.lexicon and "tabel" not in setup.lexicon
