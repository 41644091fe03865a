"""The check against Spark: its queries repeat, and it notices a wrong answer. Headrace plays Spark's part here."""

import json
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "checks"))

from differential_streaming import cache_entry, compare, generate


def test_a_query_depends_on_its_seed_and_number_alone():
    texts = {str(generate(seed, number)) for seed in (1, 2, 1) for number in range(50)}
    assert len(texts) == 100


@pytest.mark.parametrize(
    ("perturb", "complaint"),
    [
        (lambda step: step["rows"].append(["made up"]), 'missing row ["made up"]'),
        (lambda step: step.update(watermark="never"), 'watermark: expected "never"'),
        (lambda step: step["state"][0].update(numRowsTotal=-1), '"numRowsTotal":-1'),
    ],
    ids=["rows", "watermark", "state"],
)
def test_a_perturbed_answer_is_reported(server, tmp_path, monkeypatch, perturb, complaint):
    monkeypatch.setenv("HEADRACE_CACHE", str(tmp_path))
    query = generate(seed=1, number=3)
    assert compare(query, server.url, server.url) == ("equal", [])

    answer = json.loads(cache_entry(query).read_text())
    perturb(answer["steps"][0])
    cache_entry(query).write_text(json.dumps(answer))
    outcome, problems = compare(query, server.url, None)
    assert outcome == "differing"
    assert complaint in problems[0]
