"""The fault run, small and without Triton's restart, which takes too long."""

import sys

import pytest

from benchmarks.faults import FAULTS, shortcomings
from benchmarks.reliability.callers import PlainCaller, SdkCaller
from benchmarks.reliability.injection import NEED_TRITON, cut_connections, restart_triton
from benchmarks.reliability.trial import Plan, run_trial

LEFT_OUT = [restart_triton] if sys.platform == "linux" else NEED_TRITON
PLAN = Plan(40, 100, dict.fromkeys(FAULTS, 1) | {cut_connections: 2} | dict.fromkeys(LEFT_OUT, 0), seed=0)


@pytest.fixture
def models(tiny_model, other_model):
    return [tiny_model, other_model]


async def test_through_every_fault_the_sdk_has_each_turn_stored_once_in_order_with_its_own_answer(tmp_path, models):
    outcome = await run_trial(tmp_path, models, PLAN, SdkCaller)
    assert shortcomings(outcome, protected=True) == [], outcome
    assert len(outcome.findings.answers_by_model) == 2
    assert outcome.findings.answers_by_model.total() >= PLAN.conversations * PLAN.length


async def test_the_same_faults_lose_and_double_a_plain_clients_turns_and_change_its_answers(tmp_path, models):
    outcome = await run_trial(tmp_path, models, PLAN, PlainCaller)
    assert shortcomings(outcome, protected=False) == [], outcome
    assert outcome.findings.harms["misnumbered"] and outcome.findings.harms["other confidence"]
