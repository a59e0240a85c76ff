import collections
import copy
import dataclasses
import functools
import itertools
import random
import threading
import types

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from simulators import Corridor, OneStep, assert_is_the_corridor, outcomes

import mcframework as mc
from mcframework.envs.tabulate.checking import _evidence

LAMP, LAMPS = False, {"on": False}


class Slotted:
    __slots__ = ("on",)


@dataclasses.dataclass
class Lamp:
    on: bool = False


class InAttribute(Corridor):
    """A lamp that the agent cannot see is switched at every step, and pays while it is on."""

    def begin(self):
        self.set(False)

    def extra(self):
        self.set(not self.get())
        return 10 * self.get()

    def get(self):
        return self.on

    def set(self, on):
        self.on = on


def kept(get, set_, **members):
    return type("Kept", (InAttribute,), {"get": get, "set": set_, **members})()


def set_global(self, on):
    global LAMP
    LAMP = on


def in_closure():
    on = False

    def set_(self, value):
        nonlocal on
        on = value

    return kept(lambda self: on, set_)


def in_member(lamp):
    task = kept(lambda self: self.lamp.on, lambda self, on: setattr(self.lamp, "on", on))
    task.lamp = lamp
    return task


def in_item(lamps, index):
    task = kept(lambda self: self.lamps[index], lambda self, on: self.lamps.__setitem__(index, on))
    task.lamps = lamps
    return task


def in_default(self, on=None, memory=[False]):  # noqa: B006
    memory[0] = memory[0] if on is None else on
    return memory[0]


HIDDEN = [
    (InAttribute, "on"),
    (lambda: kept(lambda self: LAMP, set_global), "LAMP"),
    (lambda: kept(lambda self: LAMPS["on"], lambda self, on: LAMPS.update(on=on)), "LAMPS"),
    (lambda: kept(lambda self: self.on, lambda self, on: setattr(type(self), "on", on)), "on"),
    (in_closure, "on"),
    (lambda: in_member(Slotted()), "lamp.on"),
    (lambda: in_member(Lamp()), "lamp.on"),
    (lambda: kept(lambda self: self.a.on, lambda self, on: setattr(self, "a", Lamp(on))), "a"),
    (lambda: in_item([False] * 2000, 1234), "lamps"),
    (lambda: in_item(np.zeros((3, 3), bool), (1, 2)), "lamps"),
    (lambda: in_item(collections.deque([False]), 0), "lamps"),
    (lambda: in_item(bytearray(1), 0), "lamps"),
    (lambda: in_item(collections.defaultdict(bool), "k"), "lamps"),
]


@pytest.mark.parametrize(("make", "name"), HIDDEN)
def test_hidden_state_is_named_wherever_it_is_kept_and_can_be_revealed(make, name):
    with pytest.raises(ValueError, match=rf"depends on `{name}`.*reveal=\['{name}'\]"):
        mc.tabulate(make())
    # The best plan walks straight on, with the lamp on for steps 1 and 3; or it stays for ever.
    value = mc.solve(mc.tabulate(make(), reveal=[name]), gamma=0.5).start_value
    assert value == pytest.approx(max(10 + 11 / 4, 10 / (1 - 1 / 4)))
    assert not LAMP
    assert LAMPS == {"on": False}


def test_state_in_a_default_argument_is_found():
    with pytest.raises(ValueError, match="in_default"):
        mc.tabulate(kept(in_default, in_default))


class Bookkeeping(Corridor):
    def __init__(self):
        self.episodes, self.log, self.tally = 0, [], collections.Counter()

    def begin(self):
        self.episodes += 1
        self.total, self.path, self.seen, self.last = 0.0, [], set(), None

    def extra(self):
        self.total += 0.1 * self.x
        self.path.append(self.x)
        self.log.append((self.episodes, self.total))
        self.seen.add(self.x)
        self.tally[self.x] += 1
        self.last, self.noise = f"at {self.x}", random.random()


def test_attributes_that_are_only_added_to_do_not_matter_and_are_left_alone():
    task = Bookkeeping()
    task.reset()
    task.step(1)
    before, log = copy.deepcopy(vars(task)), task.log
    assert_is_the_corridor(mc.tabulate(task))
    assert vars(task) == before
    assert task.log is log


class Remembering(Corridor):
    def begin(self):
        self.visited = []

    def extra(self):
        self.visited = [*self.visited, self.x]


def test_an_attribute_that_grows_is_named_and_can_be_ignored():
    with pytest.raises(ValueError, match=r"`visited` grows.*ignore=\['visited'\]"):
        mc.tabulate(Remembering(), max_states=500)
    assert_is_the_corridor(mc.tabulate(Remembering(), ignore="visited"))


def test_a_misspelt_name_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'visited'"):
        mc.tabulate(Remembering(), ignore=["visted"])


def test_sampling_contradicts_an_ignored_attribute_that_matters():
    with pytest.raises(ValueError, match="when it was sampled"):
        mc.tabulate(InAttribute(), ignore=["on"])


def test_sampling_notices_probabilities_that_are_a_little_off():
    class Drifting(Corridor):
        def begin(self):
            self.p = 0.5

        def extra(self):
            paid, self.p = random.random() < self.p, 0.62
            return paid

    with pytest.raises(ValueError, match="other probabilities"):
        mc.tabulate(Drifting(), ignore=["p"])


@pytest.mark.parametrize("probabilities", [(0.5, 0.5), (0.001, 0.999), (0.05,) * 20])
@pytest.mark.parametrize("samples", [3, 3000])
def test_the_evidence_against_true_probabilities_is_as_rare_as_its_bound(probabilities, samples):
    drawn = np.random.default_rng(0).multinomial(samples, probabilities, 1000).tolist()
    evidence = [_evidence(probabilities, collections.Counter(dict(enumerate(c)))) for c in drawn]
    standard_error = (0.05 * 0.95 / 1000) ** 0.5
    assert np.mean(np.array(evidence) > np.log(1 / 0.05)) < 0.05 + 4 * standard_error


def test_a_log_that_is_read_through_another_name_matters():
    class Aliased(Corridor):
        def begin(self):
            self.written = self.read = []

        def extra(self):
            self.written.append(0)
            return len(self.read) == 3

    with pytest.raises(ValueError, match="depends on"):
        mc.tabulate(Aliased())


def test_attributes_that_share_a_list_or_an_array_go_on_sharing_it():
    class Sharing:
        actions = (0,)

        def reset(self):
            self.a = self.b = [0]
            self.grid = np.zeros((2, 2), int)
            self.top = self.grid[1]
            return 0, 0

        def step(self, action):
            self.a[0] += 1
            self.top[1] += 1
            return (self.b[0], self.grid[1, 1]), 1, self.b[0] + self.grid[1, 1] == 6

    assert mc.solve(mc.tabulate(Sharing()), gamma=1).start_value == 3


def test_a_start_that_the_last_episode_changes_is_refused():
    class Forgetful(Corridor):
        x = 0

        def reset(self):
            self.x %= 3
            return self.x

    with pytest.raises(ValueError, match="`x`, which is left over"):
        mc.tabulate(Forgetful())


def test_a_task_that_changes_after_many_episodes_is_refused():
    class Curriculum(Bookkeeping):
        def extra(self):
            return self.episodes > 50

    with pytest.raises(ValueError, match="`episodes`"):
        mc.tabulate(Curriculum())


def test_an_iterator_is_named():
    task = Corridor()
    task.ids = itertools.count()
    with pytest.raises(ValueError, match="`ids` is an iterator"):
        mc.tabulate(task)
    assert_is_the_corridor(mc.tabulate(task, ignore=["ids"]))

    class Generating(Corridor):
        def begin(self):
            self.prices = (n for n in range(9))

    with pytest.raises(ValueError, match="`prices` holds a generator"):
        mc.tabulate(Generating())


def test_a_pandas_table_may_be_read_but_not_changed():
    class Priced(Corridor):
        def extra(self):
            return self.prices.loc[self.x, "toll"]

    class Repriced(Corridor):
        def extra(self):
            self.prices.loc[self.x, "toll"] = 1

    read, written = Priced(), Repriced()
    read.prices = written.prices = pd.DataFrame({"toll": [0] * 4})
    assert_is_the_corridor(mc.tabulate(read))
    with pytest.raises(ValueError, match="`prices` is a pandas table that changes"):
        mc.tabulate(written)
    assert read.prices["toll"].tolist() == [0] * 4


def test_a_cache_of_a_pure_function_is_harmless_and_one_of_a_draw_is_refused():
    class Cached(Corridor):
        def extra(self):
            return self.toll(self.x)

    task = Cached()
    task.toll = functools.cache(lambda x: 0)
    assert_is_the_corridor(mc.tabulate(task))
    task.toll = functools.cache(lambda x: random.randrange(2))
    with pytest.raises(ValueError, match="did not repeat"):
        mc.tabulate(task)


class Timed(Corridor):
    def __init__(self, flags, limit=20):
        self.flags, self.limit = flags, limit

    def begin(self):
        self.steps = 0

    def step(self, action):
        self.steps += 1
        x, reward, ended = super().step(action)
        return x, reward, *self.flags(ended, self.steps >= self.limit, x)


@pytest.mark.parametrize(
    "flags",
    [
        lambda ended, late, x: (ended, late, {}),
        lambda ended, late, x: (ended or late, {"TimeLimit.truncated": late and not ended}),
    ],
)
def test_a_counter_that_only_truncates_becomes_the_time_limit(flags):
    model = mc.tabulate(Timed(flags, 10**6), max_paths=500)
    assert model.max_steps == 10**6
    assert_is_the_corridor(model)


def test_a_counter_that_terminates_is_refused_and_both_remedies_work():
    task = Timed(lambda ended, late, x: (ended or late,))
    with pytest.raises(ValueError, match=r"`steps`.*max_steps"):
        mc.tabulate(task)
    assert outcomes(mc.tabulate(task, reveal=["steps"]), (0, 19), 1) == {(None, 0): 1}
    model = mc.tabulate(task, ignore=["steps"], max_steps=20)
    assert model.max_steps == 20
    assert_is_the_corridor(model)


def test_truncation_that_is_no_time_limit_is_refused():
    for flags in (lambda e, late, x: (e, x == 2, {}), lambda e, late, x: (e, late and x > 0, {})):
        with pytest.raises(ValueError, match=r"truncates episodes itself|`steps`"):
            mc.tabulate(Timed(flags), max_states=1000)


def test_a_time_limit_that_the_observation_shows_ends_the_model():
    class Days:
        n_actions = 1

        def reset(self):
            self.day = 0
            return self.day, {}

        def step(self, action):
            self.day += 1
            return self.day, 2, False, self.day == 5, {}

    model = mc.tabulate(Days())
    assert (model.max_steps, mc.solve(model, gamma=1).start_value) == (5, 10)


def test_the_limits_name_what_is_too_large():
    class Endless(Corridor):
        actions = (4,)

    class Shuffling(Corridor):
        def begin(self):
            self.deck = random.sample(range(12), 12)[:0]

    with pytest.raises(ValueError, match=r"more than 300 states.*observations go on"):
        mc.tabulate(Endless(), max_states=300)
    with pytest.raises(ValueError, match=r"more than 300 paths.*random.sample"):
        mc.tabulate(Shuffling(), max_paths=300)


def test_the_check_does_not_choose_its_actions_as_the_task_draws():
    task = OneStep(lambda: random.choice([0, 1]))
    task.actions = (0, 1)
    task.step = lambda action: (0, task.pay(), False)
    assert outcomes(mc.tabulate(task), 0, 1) == {(0, 0): 0.5, (0, 1): 0.5}


def test_a_list_that_a_helper_object_shares_is_not_taken_for_a_log():
    @dataclasses.dataclass
    class Server:
        waiting: list

    class Desk(Corridor):
        def begin(self):
            self.queue = []
            self.server = Server(self.queue)

        def extra(self):
            if random.random() < 1e-6:
                self.queue.append(5)
            return self.server.waiting and self.server.waiting.pop()

    assert outcomes(mc.tabulate(Desk()), 0, 1)[1, 5] == pytest.approx(1e-6)


def test_a_tally_is_read_by_catching_its_key_error():
    class Collecting(Corridor):
        def begin(self):
            self.found = {}

        def extra(self):
            if random.random() < 1e-6:
                try:
                    self.found["gem"] += 1
                except KeyError:
                    self.found["gem"] = 1
                    return 5

    with pytest.raises(ValueError, match="depends on `found`"):
        mc.tabulate(Collecting())


@pytest.mark.parametrize("made_in", ["__init__", "begin"])
@pytest.mark.parametrize("viewed", [False, True])
def test_an_array_of_totals_does_not_matter_unless_a_view_reads_it(made_in, viewed):
    def make(self):
        self.counts = np.zeros((2, 4))
        self.top = self.counts[0] if viewed else [0]

    def extra(self):
        self.counts[0][self.x] += random.random() < 1e-6
        return self.top[0]

    task = type("Counting", (Corridor,), {made_in: make, "extra": extra})()
    if viewed:
        with pytest.raises(ValueError, match="depends on"):
            mc.tabulate(task)
    else:
        assert_is_the_corridor(mc.tabulate(task))


@pytest.mark.parametrize("refilled_by", ["reset", "step"])
def test_a_late_change_to_a_large_array_is_seen_before_it_is_undone(refilled_by):
    class Coin:
        actions = (1, 0)

        def __init__(self):
            self.map = np.ones((200, 200))

        def reset(self):
            self.x, self.map[0, 0] = 0, 1
            return 0

        def step(self, action):
            self.x, reward = min(40, self.x + 1) * action, 0
            if self.x == 40:
                reward, self.map[0, 0] = self.map[0, 0], 0
            elif refilled_by == "step":
                self.map[0, 0] = 1
            return self.x, reward, False

    if refilled_by == "reset":
        with pytest.raises(ValueError, match="depends on `map`"):
            mc.tabulate(Coin())
    else:
        assert outcomes(mc.tabulate(Coin()), 40, 1) == {(40, 0): 1}


def test_a_loop_may_keep_its_total_in_an_attribute():
    class Dealer(OneStep):
        def step(self, action):
            self.total = 0
            while self.total < 17:
                self.total += random.randint(1, 10)
            return 0, self.total > 21, True

    @functools.cache
    def bust(total):
        return total > 21 if total >= 17 else sum(bust(total + n) for n in range(1, 11)) / 10

    assert outcomes(mc.tabulate(Dealer(None)), 0, 0)[None, 1] == pytest.approx(bust(0))


def test_one_rare_start_that_the_last_episode_changes_is_refused():
    class Lucky(OneStep):
        won = False

        def reset(self):
            return int(random.randrange(500) == 7 and self.won) + (random.random() < 1e-6)

        def step(self, action):
            self.won = True
            return 0, 0, True

    with pytest.raises(ValueError, match="`won`, which is left over"):
        mc.tabulate(Lucky(None))


def test_an_ignored_counter_may_end_episodes_only_as_a_time_limit():
    assert_is_the_corridor(mc.tabulate(Timed(lambda e, late, x: (e or late,), 5), ignore="steps"))

    class Tiring(Timed):
        def extra(self):
            self.steps -= self.x > 0

    with pytest.raises(ValueError, match="an ignored attribute matters"):
        mc.tabulate(Tiring(lambda e, late, x: (e or late,), 5), ignore="steps")


def test_a_container_that_grows_in_place_is_named():
    class Averaging(Corridor):
        def __init__(self):
            self.recent = collections.deque(maxlen=20)

        def extra(self):
            self.recent.append(self.x)
            return 0 * sum(self.recent)

    with pytest.raises(ValueError, match="`recent` grows"):
        mc.tabulate(Averaging(), max_states=500)


class Tagged(collections.Counter):
    on = False


def in_view(order):
    def begin(self):
        self.lamps = np.zeros((2, 3, 4), bool).transpose(order).copy("K")
        self.last = self.lamps[-1, -1]

    return begin, lambda self: self.last.fill(True), lambda self: self.lamps[-1, -1, 0]


def in_new(make):
    return (
        lambda self: setattr(self, "lamps", make()),
        lambda self: setattr(self.lamps, "on", True),
        lambda self: getattr(self.lamps, "on", False),
    )


def by_dividing(self):
    try:
        1 / self.lamps
    except ZeroDivisionError:
        return False
    return True


def by_matching(self):
    match self.lamps:
        case [_, *_]:
            return True
    return False


@pytest.mark.parametrize(
    ("begin", "switch", "is_on"),
    [
        in_view((2, 1, 0)),
        in_view((1, 0, 2)),
        (
            lambda self: (self.lamps.fill(False), setattr(self, "last", self.lamps[-1])),
            lambda self: self.last.fill(True),
            lambda self: self.lamps[-1, 0],
        ),
        in_new(Tagged),
        in_new(lambda: lambda: None),
        (
            lambda self: setattr(self.module, "lamps", False),
            lambda self: setattr(self.module, "lamps", True),
            lambda self: self.module.lamps,
        ),
        (
            lambda self: setattr(self, "lamps", 0),
            lambda self: setattr(self, "lamps", 1),
            by_dividing,
        ),
        (lambda self: setattr(self, "lamps", []), lambda self: self.lamps.append(1), by_matching),
        (
            lambda self: setattr(self, "lamps", [0]),
            lambda self: self.lamps.append(1),
            lambda self: np.max(self.lamps) > 0,
        ),
    ],
)
def test_hidden_state_that_sampling_would_miss_is_named(begin, switch, is_on):
    def extra(self):
        was_on = is_on(self)
        if random.random() < 1e-6:
            switch(self)
        return 10**6 * was_on

    task = type("Rare", (Corridor,), {"begin": begin, "extra": extra})()
    task.module = types.ModuleType("settings")
    task.module.lamps = False
    task.lamps = np.zeros(4, bool).reshape(2, 2)
    with pytest.raises(ValueError, match="depends on `lamps`"):
        mc.tabulate(task)


def test_totals_that_are_only_reported_do_not_matter():
    class Reporting(Bookkeeping):
        def step(self, action):
            step = super().step(action)
            return *step, {"total": round(self.total, 2), "mean": np.mean(self.path)}

    assert_is_the_corridor(mc.tabulate(Reporting()))


def test_the_end_of_a_history_matters_only_if_it_is_read():
    class Recent(Corridor):
        def begin(self):
            self.path, self.recent = [], []

        def extra(self):
            self.path.append(self.x)
            self.recent = self.path[-2:]
            self.average = np.mean(self.path[-10:])
            return 0

    class Reading(Recent):
        def extra(self):
            return (self.recent == [0, 0]) + super().extra()

    assert_is_the_corridor(mc.tabulate(Recent(), max_states=500))
    with pytest.raises(ValueError, match="depends on"):
        mc.tabulate(Reading())


@pytest.mark.parametrize(
    ("make", "view"),
    [(lambda: np.zeros(8, object), lambda whole: whole[:1]), (lambda: bytearray(8), np.frombuffer)],
)
def test_a_view_that_would_become_a_copy_is_refused_only_if_that_could_matter(make, view):
    class Viewing(Corridor):
        def begin(self):
            self.whole = make()
            self.view = view(self.whole if self.shared else make())

    task = Viewing()
    task.shared = False
    assert_is_the_corridor(mc.tabulate(task))
    task.shared = True
    with pytest.raises(ValueError, match="`view` shares its memory"):
        mc.tabulate(task)


def test_a_container_whose_own_code_reads_its_attributes_is_state_like_any_other():
    task = in_item(sparse.dok_array((2, 2)), (0, 0))
    with pytest.raises(ValueError, match="depends on `lamps"):
        mc.tabulate(task)
    assert task.lamps.nnz == 0


def test_a_total_that_is_kept_out_of_reach_and_read_later_is_refused():
    class Stashing(Bookkeeping):
        stash = threading.local()

        def extra(self):
            return float(vars(self.stash).setdefault("first", self.total))

    with pytest.raises(ValueError, match="did not repeat"):
        mc.tabulate(Stashing())
