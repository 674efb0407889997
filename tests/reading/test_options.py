import logging
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from nlu_cli.options import read_options
from nlu_data.corpus import read_conversations
from nlu_data.errors import DataError
from nlu_data.readers.rows import read_rows


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@read_options
def show(path, reading):
    for row in read_rows(path, reading, with_intents=True):
        click.echo(f"{row.conversation_id} {row.speaker} {row.text} {row.intent}")


def test_options_name_columns_map_speakers_and_order_turns(save):
    path = save("a.csv", "Ticket;Nr;Who;Said;Gold;label;text\nt;2;CUSTOMER;yes;affirm;x;x\nt;1;Desk 4;Sure?;;x;x\n")
    columns = "--conversation-column ticket --speaker-column who --text-column said --intent-column gold --order-by nr"
    arguments = [str(path), *columns.split(), "--map-speaker", "Customer=user", "--map-speaker", "*=bot"]
    assert CliRunner().invoke(show, arguments).output == "t bot Sure? None\nt user yes affirm\n"


@pytest.mark.parametrize(
    "options", ["--map-speaker a", "--map-speaker a=b --map-speaker A=c", "--encoding zip", "--order-by t --file-order"]
)
def test_options_that_make_no_sense_are_wrong_usage(save, options):
    assert CliRunner().invoke(show, [str(save("a.csv", "text\nhi")), *options.split()]).exit_code == 2


@pytest.mark.parametrize(("name", "content"), [("a.csv", "text,call\nhi,1"), ("a.jsonl", [{"text": "hi", "call": 1}])])
def test_a_named_column_that_is_not_there_is_an_error(save, read, name, content):
    with pytest.raises(DataError, match=r"--conversation-column names 'cal'.*found 'text', 'call'"):
        read(save(name, content), conversation_column="cal")


def test_options_for_one_file_do_not_stop_the_others_being_read(save, read, caplog):
    assert read(save("a.yml", "nlu: [{intent: a, examples: '- b'}]"), text_column="said", speaker_column="who") == [
        ("b", "a")
    ]
    assert read(save("a.csv", "text\nhi"), "text", text_column="said") == ["hi"]
    assert "so 'text' is read" in caplog.text


def test_each_source_is_described_in_one_line(save, caplog):
    caplog.set_level(logging.INFO)
    table = save("a.csv", "session,text,intent\n1,Sure?,\n1,yes,affirm\n,rain,out_of_scope\n")
    rasa = save("b.yml", "nlu: [{intent: a, examples: '- b'}]\nrules: []")
    read_conversations([table, rasa])
    assert caplog.messages == [
        f"{table} (csv): 2 examples of 1 intent, 1 of the examples out of scope, with 1 dialogue",
        f"{rasa} (rasa): 1 example of 1 intent; passed over: rules",
    ]


def test_a_transcript_whose_conversations_are_not_found_is_reported(save, read, caplog):
    path = save("a.csv", "Ticket,speaker,text\n1,bot,Sure?\n1,user,yes\n")
    read(path, conversation_column="ticket")
    read(save("b.csv", "Ticket,text\n1,hi\n"))
    assert not caplog.text
    read(path)
    assert "(found 'Ticket', 'speaker', 'text'), so each row stands alone" in caplog.text


def test_a_labels_name_beats_its_number(save, read):
    path = save("a.jsonl", [{"text": "hi", "label": 11, "label_text": "greet"}])
    assert read(path, "intent") == ["greet"]
    assert read(path, "intent", intent_column="label") == ["11"]
