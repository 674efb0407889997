"""`nlu-cli evaluate`."""

import sys
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import click

from nlu_cli.options import INPUT, OUTPUT, ModelSource, model_options, now_option, read_options
from nlu_data.evaluation.floors import FIGURES, Floor
from nlu_data.readers.options import ReadOptions


@click.command()
@click.argument("data", nargs=-1, required=True, type=INPUT)
@model_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of tables.")
@click.option(
    "--report",
    type=OUTPUT,
    metavar="FILE.html",
    help="Also write a page that shows what to fix first.",
)
@click.option(
    "--training-data",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    metavar="PATH",
    help="Where the report finds the model's training examples, if they have moved or changed. Repeat it for each.",
)
@click.option(
    "--compare",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    help="Take this model as the baseline, and list the turns whose answer changed.",
)
@click.option(
    "--fail-under",
    "floors",
    multiple=True,
    type=Floor.parse,
    metavar="[FIGURE=]SHARE",
    help=f"Exit with 1 if accuracy is under this, as 0.9 or 90%. Repeat it to name any of {', '.join(FIGURES)}.",
)
@now_option
@read_options
def evaluate(
    data: tuple[Path, ...],
    source: ModelSource,
    as_json: bool,
    report: Path | None,
    training_data: tuple[Path, ...],
    compare: Path | None,
    floors: tuple[Floor, ...],
    now: datetime | None,
    reading: ReadOptions,
) -> None:
    """Score a model on labelled rows.

    DATA is files or folders, as for train. Each turn is labelled as it would be in service, and those that have an
    intent are scored. If the model refuses any of them, they count as wrong and the exit status is 1.
    """
    from nlu_data import summaries
    from nlu_data.corpus import read_conversations
    from nlu_data.evaluation import comparison
    from nlu_data.evaluation.render import evaluation_json, show_evaluation
    from nlu_data.labelling.clock import describe_moment
    from nlu_data.readers.missing_context import check_examples
    from nlu_data.results import label_examples
    from nlu_data.scoring import score
    from nlu_trainer.report.destination import destination_problem

    if training_data and not (report and source.model):
        raise click.UsageError("--training-data goes with --report and --model.")
    if report and (problem := destination_problem(report, (*data, *training_data))):
        raise click.BadParameter(problem, param_hint="--report")
    conversations = read_conversations(data, reading)
    with ExitStack() as stack:
        labeller = stack.enter_context(source.labeller())
        check_examples(conversations, labeller)
        baseline = stack.enter_context(ModelSource(compare).labeller()) if compare else None
        with summaries.progress(lambda: sum(map(len, conversations)) * (2 if baseline else 1)) as advance:
            results = label_examples(labeller, conversations, advance, now)
            earlier = label_examples(baseline, conversations, advance, now or results.now) if baseline else None
        if not now and (moment := results.now or (earlier.now if earlier else None)):
            summaries.show_notes([describe_moment(moment)])
        changes = comparison.compare(earlier, results) if earlier else None
        evaluation = score(results)
        if as_json:
            click.echo(evaluation_json(evaluation, changes))
        else:
            show_evaluation(evaluation, changes)
        summaries.show_mismatches(evaluation)
        if report:
            from nlu_trainer.report.page import Sources, write_report

            summaries.show_notes([f"Writing {report} ..."])
            sources = Sources(data, source.model, compare, training_data, reading)
            summaries.show_notes(write_report(report, labeller, results, sources, changes))
    shortfalls = [f"Failed: {shortfall}." for floor in floors if (shortfall := floor.shortfall(evaluation))]
    summaries.show_notes(shortfalls)
    if shortfalls or evaluation.refusals:
        sys.exit(1)
