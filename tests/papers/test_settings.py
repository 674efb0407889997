import gzip
import re
import struct
import tomllib
from dataclasses import asdict
from pathlib import Path

import pytest
from click.testing import CliRunner

from nlu_cli.main import main
from nlu_data.errors import DataError, UserError
from nlu_trainer.config import flattened, from_options, load_recipe, reject_unused_settings
from nlu_trainer.data.vocabulary import make_word_vocabulary
from nlu_trainer.data.word_vectors import read_word_vectors
from nlu_trainer.recipe import PRESETS, Recipe, RmcnnSettings

VECTORS = {"The": [1.0, 2.0], "the": [9.0, 9.0], "café": [0.5, -1.0], "n't": [3.0, 4.0], "rare": [5.0, 6.0]}
TEXT = "".join(f"{word} {' '.join(map(str, vector))}\n" for word, vector in VECTORS.items()).encode()
BINARY = b"5 2\n" + b"".join(word.encode() + b" " + struct.pack("<2f", *v) + b"\n" for word, v in VECTORS.items())


def config(tmp_path, text):
    (tmp_path / "settings.toml").write_text(text, encoding="utf-8-sig")
    return tmp_path / "settings.toml"


def test_a_file_is_laid_over_the_preset_and_the_options_over_the_file(tmp_path):
    path = config(tmp_path, "seed = 4\nclosed_set = true\n[rmcnn]\nword_vectors = 'v.txt'\neffort.passes = 2")
    recipe, preset = load_recipe("ren-xue", path, from_options("mine", None, 0, False)), load_recipe("ren-xue")
    assert (recipe.seed, recipe.closed_set, recipe.bert.name, recipe.bert.multilingual) == (0, True, "mine", "")
    assert recipe.rmcnn.word_vectors == str(tmp_path / "v.txt")
    assert asdict(recipe.rmcnn.effort) == asdict(preset.rmcnn.effort) | {"passes": 2}


def test_a_tilde_that_names_no_user_is_part_of_a_files_name(tmp_path):
    recipe = load_recipe("seq2seq", config(tmp_path, "rmcnn.word_vectors = '~old vectors.txt'"))
    assert recipe.rmcnn.word_vectors == str(tmp_path / "~old vectors.txt")


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_is_a_settings_file(preset):
    assert load_recipe("fast", PRESETS[preset]) == load_recipe(preset)
    reject_unused_settings(load_recipe(preset), Recipe())


def test_the_manual_lists_every_setting_with_its_default():
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    listed = dict(re.findall(r"^\| `([\w.]+)` \| `([^`]*)` \|", manual, re.MULTILINE))
    stated = {key: tomllib.loads(f"v = {value}")["v"] for key, value in listed.items()}
    settings = {key: value for key, value in flattened(asdict(Recipe())).items() if "effort." not in key}
    defaults = {key: list(value) if isinstance(value, tuple) else value for key, value in settings.items()}
    assert stated == defaults


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[triplets]\nmargn = 1", "no setting triplets.margn (did you mean triplets.margin?)"),
        ("[triplet]\nmargin = 1", "did you mean triplets?"),
        ("margin = 1", "no setting margin"),
        ("[bert.effort]\npases = 1", "did you mean bert.effort.passes?"),
        ("[triplets]\nmargin = '1'", "triplets.margin: Input should be a valid number"),
        ("[triplets]\nmargin = nan", "triplets"),
        ("[head]\nwindow = 0", "head: window must be above 0"),
        ("[head]\nwindow = 65", "at most 64"),
        ("[head]\nwindow = true", "head.window: Input should be a valid integer"),
        ("[head]\nattention = 'guided'", "'vanilla', 'soft' or 'hard'"),
        ("encoders = []", "encoders must name"),
        ("bert = 'mine'", "bert: Input should be an object"),
        ("[rmcnn]\nword_vectors = 'v.txt'", 'needs tokens = "words"'),
        ("[head\n", "line 1"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, message):
    with pytest.raises(UserError, match=f"settings.toml.*{re.escape(message)}"):
        load_recipe("fast", config(tmp_path, text))


@pytest.mark.parametrize(
    ("preset", "text", "unused"),
    [
        ("seq2seq", "bert.name = 'mine'", "--encoder (bert.name)"),
        ("ren-xue", "encoders = ['bert']\nrmcnn.word_vectors = 'v.txt'", "--word-vectors (rmcnn.word_vectors)"),
        ("fast", "encoders = ['rmcnn']\nbert.name = 'mine'\nbert.pooling = 'sentence'", "bert.pooling"),
        ("fast", "encoders = ['rmcnn']\nrmcnn.effort.passes = 30", "rmcnn.effort.passes"),
        ("fast", "head.persona = true", "head.persona"),
        ("fast", "head.speaker = false", "head.speaker"),
        ("ren-xue", "head.window = 5", "head.window"),
        ("ren-xue", "noise.typos = 0.5", "noise.typos"),
        ("seq2seq", "triplets.margin = 2", "triplets.margin"),
        ("seq2seq", "head.size = 64", "head.size"),
        ("fast", "rmcnn.tune_word_vectors = false", "rmcnn.tune_word_vectors"),
    ],
)
def test_the_command_refuses_a_setting_that_nothing_would_read(tmp_path, preset, text, unused):
    path = str(config(tmp_path, text))
    result = CliRunner().invoke(main, ["train", path, "--out", str(tmp_path), "--preset", preset, "--config", path])
    assert result.exit_code == 1 and f"{unused} would have no effect: it needs" in result.stderr


def test_the_effort_of_distillation_can_be_set(tmp_path):
    reject_unused_settings(load_recipe("fast", config(tmp_path, "rmcnn.effort.passes = 30")), load_recipe("fast"))


def test_the_command_refuses_a_misspelt_key_and_writes_nothing(tmp_path):
    path = str(config(tmp_path, "sed = 1"))
    result = CliRunner().invoke(main, ["train", path, "--out", str(tmp_path / "model"), "--config", path])
    assert result.exit_code == 1 and "did you mean seed?" in result.stderr
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", TEXT),
        ("glove.txt.gz", gzip.compress(TEXT)),
        ("windows.txt", b"\xef\xbb\xbf" + TEXT.replace(b"\n", b" \r\n") + b"\r\n"),
        ("word2vec.vec", b"5 2\n" + TEXT),
        ("converted.bin.txt", b"5 2\n" + TEXT),
        ("word2vec.bin", BINARY),
        ("word2vec.bin.gz", gzip.compress(BINARY)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_form_of_word_vectors_gives_the_commonest_words_and_the_wanted_ones(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    found = read_word_vectors(tmp_path / name, wanted={"rare"}, commonest=3)
    assert {word: vector.tolist() for word, vector in found.items()} == {
        word.lower(): VECTORS[word] for word in ("The", "café", "rare")
    }


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.txt", b"", "holds no word vectors"),
        ("v.txt", b"a 1 2\nb 1\n", "a line has 1 numbers, and the first has 2"),
        ("v.txt", b"a 1 two\n", "could not convert"),
        ("v.txt", b"a 1 nan\n", "not finite"),
        ("v.bin", BINARY[:-5], "cut short"),
        ("v.bin", TEXT, "first line"),
        ("v.txt.gz", TEXT, "cannot read"),
    ],
    ids=range(7),
)
def test_a_bad_file_of_word_vectors_is_named_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_word_vectors(tmp_path / name, wanted=set(), commonest=10)


def test_words_get_the_files_vectors_even_if_training_never_saw_them(tmp_path):
    (tmp_path / "v.txt").write_bytes(TEXT)
    settings = RmcnnSettings(tokens="words", word_vectors=str(tmp_path / "v.txt"))
    tokenizer, table = make_word_vocabulary(["I don't", "do the thing"], settings)
    encoding = tokenizer.encode("Don\N{RIGHT SINGLE QUOTATION MARK}t CAFÉ thing")
    assert encoding.tokens == ["[START]", "do", "n't", "café", "[UNK]", "[END]"]
    assert table[encoding.ids[2:4]].tolist() == [VECTORS["n't"], VECTORS["café"]]
