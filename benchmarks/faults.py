"""Counts the harm that faults do to conversations, with the SDK and without: `python -m benchmarks.faults`."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import click
import uvloop

from benchmarks.reliability import injection
from benchmarks.reliability.audit import HARMS
from benchmarks.reliability.callers import Caller, PlainCaller, SdkCaller
from benchmarks.reliability.models import models_option, train_tiny_models
from benchmarks.reliability.trial import Outcome, Plan, run_trial

FAULTS: dict[injection.Fault, int] = {
    injection.kill_a_server: 8,
    injection.drain_a_server: 4,
    injection.freeze_a_server: 6,
    injection.cut_connections: 12,
    injection.restart_redis_empty: 6,
    injection.fail_over_sentinel: 5,
    injection.fail_over_one_address: 4,
    injection.restart_triton: 2,
    injection.silence_triton: 2,
    injection.fail_every_model_call: 2,
    injection.swap_the_model: 9,
}
CLIENTS: dict[str, Callable[[str], Caller]] = {"sdk": SdkCaller, "control": PlainCaller}


def shortcomings(outcome: Outcome, protected: bool) -> list[str]:
    """Why a run fails. One in which the faults missed, or in which the control came through, proves nothing."""
    harms = outcome.findings.harms
    found = [f"{fault.__name__} met no turn" for fault, counts in outcome.in_flight.items() if not any(counts)]
    if protected:
        found += [f"{harm}: {turns} turns" for harm, turns in harms.items()]
        return found + [f"no turn was {repair}" for repair, turns in outcome.repairs.items() if not turns]
    return found + [f"the control has no turn {harm}" for harm in ("lost", "doubled") if not harms[harm]]


def report(outcome: Outcome) -> None:
    findings = outcome.findings
    for fault, counts in sorted(outcome.in_flight.items(), key=lambda item: list(FAULTS).index(item[0])):
        struck = f"{sum(map(bool, counts))} of {len(counts)} struck, with {sum(counts):,} turns in flight"
        click.echo(f"{fault.__name__.replace('_', ' '):22} {struck}")
    for name, turns in [*outcome.repairs.items(), *((harm, findings.harms[harm]) for harm in HARMS)]:
        click.echo(f"{name:22} {turns:,} turns")
    for version, answers in findings.answers_by_model.items():
        click.echo(f"model {version:16} {answers:,} answers, interim ones included")
    click.echo(f"largest difference     {findings.largest_difference:.1e} in confidence")
    for error, times in outcome.errors.most_common(5):
        click.echo(f"{times} times: {error}")


@click.command(help=__doc__, context_settings={"show_default": True})
@models_option
@click.option("--conversations", type=click.IntRange(1), default=500)
@click.option("--length", type=click.IntRange(2), default=200, help="Turns in each conversation.")
@click.option("--seed", default=0)
@click.option("--client", "clients", type=click.Choice(list(CLIENTS)), multiple=True, default=list(CLIENTS))
@click.option("--triton/--no-triton", default=True, help="Triton needs Linux and `make tools`.")
def main(
    models: Sequence[Path] | None, conversations: int, length: int, seed: int, clients: Sequence[str], triton: bool
) -> None:
    plan = Plan(conversations, length, FAULTS if triton else FAULTS | dict.fromkeys(injection.NEED_TRITON, 0), seed)
    failures = []
    with tempfile.TemporaryDirectory() as scratch:
        models = models or train_tiny_models(Path(scratch))
        for client in clients:
            click.echo(f"\n{client}: {conversations * length:,} turns over {conversations} conversations")
            outcome = uvloop.run(run_trial(Path(tempfile.mkdtemp(dir=scratch)), models, plan, CLIENTS[client]))
            report(outcome)
            failures += shortcomings(outcome, protected=client == "sdk")
    click.echo("\n" + ("\n".join(f"FAILED: {failure}" for failure in failures) or "Passed."))
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
