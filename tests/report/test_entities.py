"""The report's section on entities."""

from nlu_data.results import label_examples
from nlu_data.turns import Example
from nlu_trainer.report.page import Sources, write_report
from tests.data.finder import Finder
from tests.data.test_entity_scoring import example
from tests.report.test_in_browser import open_everything, scrolls_sideways

TAG = "<img src=x onerror=alert(2)>"


def report(path, conversations):
    write_report(path / "report.html", Finder(), label_examples(Finder(), conversations), Sources([], None))
    return path / "report.html"


def test_each_kind_of_wrong_span_is_shown_in_its_text(show, tmp_path):
    examples = [
        example("many thanks"),
        example("many thanks"),
        example("six from Bergen", ("six", "party_size"), ("Bergen", "city")),
        example("in New York", ("New York", "city")),
        example("from Oslo", ("Oslo", "city", "from")),
        example("for £20", ("£20", "price", "", {"amount": 30}), intent="cancel"),
    ]
    page = show(report(tmp_path, [[Example("Go on?", "bot", None), each] for each in examples]))
    open_everything(page)
    groups = page.locator("#entities .group").all()
    shown = {
        " ".join(group.locator("summary").inner_text().split()): [
            group.locator(f"mark.{kind}").evaluate_all("all => all.map(each => each.firstChild.data)")
            for kind in ("good", "bad")
        ]
        for group in groups
    }
    assert shown == {
        "2 party_size extra": [[], ["many"]],
        "1 city missed": [["Bergen"], []],
        "1 city with the wrong edges": [["New York"], ["York"]],
        "1 city (from) taken for city (to)": [["Oslo"], ["Oslo"]],
        "1 price with the wrong value": [["£20"], ["£20"]],
    }
    assert "2 times" in groups[0].inner_text() and "Go on?" in groups[0].inner_text()
    assert 'should be {"amount":30} and is {"amount":20,"currency":"GBP"}' in groups[-1].inner_text()
    assert page.locator("#entities td:first-child").all_inner_texts() == ["city", "party_size", "price"]
    assert page.locator(".tiles div", has_text="Span F1").locator("b").inner_text() == f"{4 / 11:.1%}"


def test_markup_in_a_span_its_name_or_its_value_stays_text(show, tmp_path):
    examples = [
        example(f"{TAG} \u202e", (TAG, "tag", "", f"{TAG}!")),
        example(f"{'long' * 2000} {TAG} {'long' * 400}", (TAG, TAG)),
    ]
    page = show(report(tmp_path, [[Example(TAG, TAG, None), each] for each in examples]))
    open_everything(page)
    assert page.locator("script, img").count() == 0
    assert [text.startswith(TAG) for text in page.locator("#entities mark").all_inner_texts()] == [True] * 4
    assert "\u202e" not in page.content() and "made no mistake" not in page.content()
    page.set_viewport_size({"width": 400, "height": 800})
    assert not scrolls_sideways(page)


def test_the_section_stops_growing_with_the_rows_and_their_spans(tmp_path):
    def size(rows, spans):
        examples = [example(f"{row} x {'six ' * spans}", ("x", f"e{row % 100:03}")) for row in range(rows)]
        return report(tmp_path, [[each] for each in examples]).stat().st_size

    assert size(1400, 160) < 1.02 * size(700, 80)
