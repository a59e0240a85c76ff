"""Each file in `fixtures` was saved by the release that its folder names."""

import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import mcframework as mc
from fixtures.fingerprints import fingerprints
from fixtures.saved_runs import EPISODES, SNAPSHOTS, cases
from mcframework.results.migration import spellings
from mcframework.results.settings import describe
from scripted import assert_same_run

FILES = sorted((Path(__file__).parents[1] / "fixtures").glob("*/*.run"))
every_file = pytest.mark.parametrize("path", FILES, ids=lambda p: f"{p.parent.name}-{p.stem}")

# A seed gives these the same episodes in every release, so the whole run can be played again.
REPEATABLE = {"on-policy", "prediction", "off-policy-prediction", "simulator", "gymnasium-table"}


def test_every_release_saved_every_case():
    releases = {path.parent.name for path in FILES}
    assert releases >= {"0.1.0", "0.2.0", "0.3.0", "0.3.1"}
    assert len(FILES) == sum(len(cases(release)) for release in releases)


@every_file
def test_it_opens_whole_and_survives_another_save(path, tmp_path):
    with zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read("run.json"))
        held = {name: np.load(archive.open(member)) for name, member in header["arrays"].items()}
    run = mc.load(path)
    for name in ("episodes", "steps", "seed", "gamma", "max_steps", "settings", "compiled"):
        assert getattr(run, name) == header[name]
    np.testing.assert_array_equal(run.q, np.where(held["counts"] > 0, held["q"], np.nan))
    for name in {"counts", "v", "standard_error"} & held.keys():
        np.testing.assert_array_equal(getattr(run, name), held[name])
    if header["version"] > 1:
        assert run.history.episodes.tolist() == SNAPSHOTS
        np.testing.assert_array_equal(run.history.q[-1], run.q)
    assert run.curve.steps[-1] == run.steps
    assert mc.load(path, cases()[path.stem][0]).episodes == run.episodes
    for row in run.to_frame().itertuples():
        assert run.value(row.state, row.action) == row.q
    run.save(tmp_path / "again")
    assert_same_run(run, mc.load(tmp_path / "again"))


def test_the_former_default_behaviour_is_taken_for_the_present_one():
    (path,) = (path for path in FILES if path.match("0.2.0/off-policy.run"))
    assert describe(cases()["off-policy"][1]) in spellings(mc.load(path).settings["agent"])


@pytest.mark.parametrize("name", ["on-policy", "off-policy", "prediction", "sarsa", "q-learning"])
def test_the_same_call_goes_on_from_a_checkpoint_of_an_earlier_release(name, tmp_path):
    (saved,) = (path for path in FILES if path.match(f"0.3.0/{name}.run"))
    env, agent = cases()[name]
    if sys.platform != "linux" or not mc.load(saved)._identity.comparable:
        pytest.skip("Fingerprints depend on the builds of Python and NumPy.")
    options = {"episodes": EPISODES + 1, "engine": "python", "checkpoint": tmp_path / "run"}
    options["checkpoint"].write_bytes(saved.read_bytes())
    with pytest.raises(ValueError, match="belongs to another run"):
        mc.train(mc.envs.GridWorld(slip=0.2), agent, **options)
    assert mc.train(env, agent, **options).history.episodes.tolist() == SNAPSHOTS


@pytest.mark.skipif(sys.platform != "linux", reason="They hold step sizes from Linux's `pow`.")
def test_built_in_components_keep_the_fingerprints_by_which_checkpoints_know_them():
    recorded = Path(__file__).parents[1] / "fixtures" / "0.3.0" / "fingerprints.json"
    assert fingerprints() == json.loads(recorded.read_text())


@every_file
def test_it_resumes(path):
    env, agent = cases()[path.stem]
    old = mc.load(path)
    resumed = mc.train(env, agent, episodes=EPISODES, resume=old, engine="python")
    assert (resumed.episodes, len(resumed.history)) == (2 * EPISODES, len(old.history))
    assert (resumed.counts >= old.counts).all()
    assert resumed.counts.sum() > old.counts.sum()
    np.testing.assert_array_equal(resumed.curve.reward[:EPISODES], old.curve.reward)
    if path.stem in REPEATABLE:
        whole = mc.train(env, agent, episodes=2 * EPISODES, seed=0, engine="python")
        for name in ("q", "v", "counts", "curve"):
            np.testing.assert_array_equal(getattr(resumed, name), getattr(whole, name))
