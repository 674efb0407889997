import pytest

from nlu_data.corpus import read_conversations
from nlu_data.errors import DataError
from nlu_data.turns import Example

SEQ = {"seq.in": "play jazz\nwhat time is it\n", "label": "play\ntime\n\n", "seq.out": "O B\nO O O O\n"}


@pytest.mark.parametrize("names", [["."], ["seq.in"], ["label"], SEQ])
def test_seq_in_is_read_once_with_its_labels_however_it_is_named(save_folder, names):
    folder = save_folder("train", SEQ)
    conversations = read_conversations([folder / name for name in names])
    assert conversations == [[Example("play jazz", "", "play")], [Example("what time is it", "", "time")]]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [("a\n", "seq.in, line 2: .* no label"), ("\na\nb", "seq.in, line 1"), ("a\nb\nc", "label, line 3: .* no text")],
)
def test_labels_that_do_not_line_up_are_an_error(save_folder, read, labels, cause):
    with pytest.raises(DataError, match=cause):
        read(save_folder("train", SEQ | {"label": labels}))


def test_splits_are_never_merged(save_folder, read):
    with pytest.raises(DataError, match=r"test.seq\.in.*train.seq\.in"):
        read(save_folder("corpus", {"train/seq.in": "a", "test/seq.in": "b"}))


def test_dailydialog_has_named_acts_and_none_where_they_do_not_match_the_turns(save_folder, read, caplog):
    files = {
        "dialogues_text.txt": "Tea ? __eou__ I will . __eou__\nGo . __eou__\n",
        "dialogues_act.txt": "2 4 \n3 1 \n",
    }
    assert read(save_folder("daily", files), "conversation_id speaker text intent") == [
        ("1", "A", "Tea ?", "question"),
        ("1", "B", "I will .", "commissive"),
        ("2", "A", "Go .", None),
    ]
    assert "the 2 acts of the 1 turns on line 2" in caplog.text
