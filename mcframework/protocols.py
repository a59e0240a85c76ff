"""The contracts between components. All are structural: nothing inherits from them."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Never, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from mcframework._support.records import picked

if TYPE_CHECKING:
    import typing_extensions

    Estimate_co = typing_extensions.TypeVar("Estimate_co", covariant=True, default=Any)
else:
    Estimate_co = TypeVar("Estimate_co", covariant=True)

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.int64]
BoolArray: TypeAlias = NDArray[np.bool_]

Schedule: TypeAlias = Callable[[int], float]
"""A parameter that changes with a clock: the episode, a state's visits or an entry's updates."""

State = TypeVar("State")
State_co = TypeVar("State_co", covariant=True)
State_contra = TypeVar("State_contra", contravariant=True)


class Step(NamedTuple, Generic[State_co]):
    """What an action led to.

    Attributes:
        state: The next state.
        reward: A finite number.
        terminated: The task itself ended, so nothing more can be earned.
        truncated: The episode was stopped early, so the rest of its return is estimated.
    """

    state: State_co
    reward: float
    terminated: bool
    truncated: bool = False


class Environment(Protocol[State]):
    """A task with numbered actions, whose states each map to a row of a table.

    `State` is the type of its states. It may also have the members of `HasTimeLimit`,
    `HasLegalActions`, `StartsAnywhere`, `HasModel`, `HasLayout` and `HasLabels`. See
    [Bring your own task](../guides/environment.md#a-typed-simulator-inventory-control).

    Its laws, which `testing.check_environment` tests:

    - All that changes is in the state, and all randomness comes from `rng`.
    - Rewards are finite, and `observe` gives a row from 0 to `n_states - 1`.

    Examples:
        >>> class Corridor:
        ...     n_states, n_actions = 3, 2
        ...
        ...     def reset(self, rng):
        ...         return 0
        ...
        ...     def step(self, state, action, rng):
        ...         return mc.Step(state + action, -1.0, state + action == 3)
        ...
        ...     def observe(self, state):
        ...         return state
        >>> mc.solve(Corridor(), gamma=0.5).start_value
        -1.75
    """

    @property
    def n_states(self) -> int:
        """The number of table rows. For a `Simulator`, it is the number met so far."""
        ...

    @property
    def n_actions(self) -> int:
        """The number of actions."""
        ...

    def reset(self, rng: "np.random.Generator", /) -> State:
        """Give the first state of an episode.

        Args:
            rng: The run's generator, for every random draw.
        """
        ...

    def step(self, state: State, action: int, rng: "np.random.Generator", /) -> Step[State]:
        """Say what an action leads to.

        Args:
            state: What the latest `reset` or `step` gave.
            action: The number of a legal action, from 0.
            rng: The run's generator, for every random draw.
        """
        ...

    def observe(self, state: State, /) -> int:
        """Give the table row of `state`. States that share a row look alike to the agent.

        It is not called on a state in which the episode terminated.
        """
        ...


class HasLegalActions(Protocol[State_contra]):
    """An environment in which only some actions are allowed.

    Its `step` is never given any other action.
    See [Optional members](../guides/environment.md#optional-members).

    Examples:
        >>> class Change:  # Pay 5 with as few coins of 1 and 2 as possible.
        ...     n_states, n_actions = 6, 2
        ...
        ...     def reset(self, rng):
        ...         return 5
        ...
        ...     def legal_actions(self, owed):
        ...         return range(min(owed, 2))
        ...
        ...     def step(self, owed, action, rng):
        ...         return mc.Step(owed - action - 1, -1.0, owed == action + 1)
        ...
        ...     def observe(self, owed):
        ...         return owed
        >>> mc.solve(Change(), gamma=1).start_value
        -3.0
    """

    def legal_actions(self, state: State_contra, /) -> Iterable[int] | IntArray:
        """The numbers of the actions allowed in `state`: at least one, and none twice."""
        ...


class HasTimeLimit(Protocol):
    """An environment that truncates its episodes.

    If its `step` applies the limit too, it can have `with_max_steps(max_steps)`, which gives the
    same task with the limit that a run asks for. See
    [Truncated episodes](../guides/uncertainty.md#truncated-episodes).

    Examples:
        >>> class Hurried(mc.envs.Blackjack):
        ...     max_steps = 1
        >>> mc.train(Hurried(), mc.Sarsa(gamma=1), episodes=100, engine="python").steps
        100
    """

    @property
    def max_steps(self) -> int | None:
        """The most steps in an episode, or None where the task sets no limit."""
        ...


class StartsAnywhere(Protocol[State_co]):
    """An environment that supports exploring starts.

    An agent with `exploring_starts=True` calls this method in place of `reset`.
    See [Optional members](../guides/environment.md#optional-members).

    Examples:
        >>> class AnyHand(mc.envs.Blackjack):
        ...     def reset_anywhere(self, rng):
        ...         return int(rng.integers(self.n_states))
        >>> agent = mc.MonteCarloControl(gamma=1, exploring_starts=True)
        >>> run = mc.train(AnyHand(), agent, episodes=3000, seed=0, engine="python")
        >>> bool(run.counts.any(axis=1).all())
        True
    """

    def reset_anywhere(self, rng: "np.random.Generator", /) -> State_co:
        """Start an episode so that every state that is not terminal can come first."""
        ...


class Layout(NamedTuple):
    """How to draw an environment whose state is `row * width + column`.

    Attributes:
        cells: One string a row: `#` wall, `S` start, `G` goal, `H` hole, `X` penalty, and `.`
            for anything else.
        moves: The (row, column) direction of each action.
    """

    cells: tuple[str, ...]
    moves: tuple[tuple[int, int], ...]


class HasLayout(Protocol):
    """An environment that can be drawn as a grid.

    Its layout has a cell for each row of the table, and a move for each action.
    See [Grids](../guides/plots.md#grids).

    Examples:
        >>> layout = mc.Layout(cells=("SG",), moves=((0, 1),))
        >>> step = mc.TabularMDP.from_outcomes([(0, 0, 1, 1, 1, True)], start=0, layout=layout)
        >>> mc.plot.state_values(step, mc.solve(step, gamma=1)).get_xlabel()
        'Column'
    """

    @property
    def layout(self) -> Layout | None:
        """The grid, or None where this instance has none."""
        ...


class Scene(Protocol):
    """The run in which a decision is made. Policies reach it through `ActionValues`."""

    @property
    def memory(self) -> Any:
        """The agent's memory."""
        ...

    @property
    def sampled(self) -> bool:
        """Whether `lend_rng` has been called for this decision."""
        ...

    def lend_rng(self) -> "np.random.Generator":
        """The run's generator. From this call on, probabilities are asked for at every step."""
        ...

    def look(self) -> Any:
        """The environment's own state, of which the row may hide a part.

        A row's probabilities are normally asked for once in an episode. From this call on they are
        asked for at every step.
        """
        ...


class ActionValues(NamedTuple, Generic[Estimate_co]):
    """What is known about the legal actions of one state. The arrays are read-only.

    A policy that reads `estimates` names their class in its annotation: `ActionValues[Moments]`.

    Attributes:
        state: The table row.
        ids: The legal actions.
        values: The current estimate of each.
        counts: How often each has been updated.
        episode: The number of episodes finished so far.
        scene: The run, or None outside one. An agent passes it on with the other fields.
    """

    state: int
    ids: IntArray
    values: FloatArray
    counts: IntArray
    episode: int
    scene: Scene | None = None

    @property
    def estimates(self) -> Sequence[Estimate_co]:
        """The estimator's whole estimate of each legal action, in the order of `ids`."""
        return picked(self.memory.estimates, self.state, self.ids)

    @property
    def rng(self) -> "np.random.Generator":
        """The run's generator, for a policy that samples.

        Such a policy states no probabilities, so whatever needs importance ratios refuses it.
        """
        return _required(self.scene).lend_rng()

    @property
    def memory(self) -> Any:
        """The agent's own memory, to read while it acts."""
        return _required(self.scene).memory


def _required(scene: Scene | None) -> Scene:
    if scene is None:
        raise TypeError(
            "A policy reads `estimates`, `rng` or `memory`, but its ActionValues has no scene, so "
            "it belongs to no run. In an agent, pass on `actions` or `actions._replace(...)`; to "
            "try the policy, use `probabilities(policy, values, estimates=..., seed=...)`."
        )
    return scene


class Policy(Protocol):
    """A rule that turns what is known about a state's actions into the probability of each.

    See [Write a policy](../guides/policy.md). Its laws, which `testing.check_policy` tests:

    - The probabilities are not negative and sum to 1, whatever the values and the legal actions.
    - It keeps no state of its own, and draws from nothing but `actions.rng`.

    Examples:
        >>> class LeastTried:
        ...     def probabilities(self, actions, out):
        ...         rare = actions.counts == actions.counts.min()
        ...         out[:] = rare / rare.sum()
        >>> mc.probabilities(LeastTried(), [5, 1, 3], counts=[9, 2, 2])
        array([0. , 0.5, 0.5])
    """

    def probabilities(self, actions: ActionValues, out: FloatArray, /) -> None:
        """Decide how to act in one state.

        Args:
            actions: What is known about the legal actions.
            out: Write the probability of `actions.ids[i]` into `out[i]`, for every `i`.
        """
        ...


class HasValue(Protocol):
    """An estimate: a NamedTuple of numbers, or of fixed-length tuples of them, with a `value`.

    [`ValueEstimator`][mcframework.ValueEstimator] has its laws and an example.
    """

    @property
    def value(self) -> float:
        """The estimated return."""
        ...


class HasVariance(HasValue, Protocol):
    """An estimate that also has the variance of its returns, as `Moments` does.

    [`Thompson`][mcframework.Thompson] needs one. See
    [Let a policy read the estimate](../guides/estimator.md#let-a-policy-read-the-estimate).

    Examples:
        >>> mc.estimate(mc.RunningVariance(), [1, 5]).variance
        4.0
    """

    @property
    def variance(self) -> float:
        """The variance of one return."""
        ...


Estimate = TypeVar("Estimate", bound=HasValue)


class ValueEstimator(Protocol[Estimate]):
    """A rule for learning the value of one state and action from a stream of returns.

    `Estimate` is all that it remembers about one of them: a NamedTuple of numbers, or of
    fixed-length tuples of numbers, with a field `value`. The agent keeps one in each entry of its
    table and acts on `value`. Policies can read the other fields, and `run.estimates` shows them.
    See [Write an estimator](../guides/estimator.md).

    Its laws, which `testing.check_estimator` tests:

    - It keeps no state of its own, so the same arguments always give the same estimate.
    - `update` gives the class that `initial` gave, with fields of the same types and lengths.
    - `value` stays finite, and settles on the return if that is always the same.
    - No weight carries `value` beyond the return. An estimator that cannot weight its returns
      says so with `takes_weights = False`. `WeightedIS` refuses it, and any whose `update` never
      reads its weight.

    Examples:
        >>> from typing import NamedTuple
        >>> class Last(NamedTuple):
        ...     value: float
        >>> class Halfway:
        ...     def initial(self):
        ...         return Last(0.0)
        ...
        ...     def update(self, estimate, target, weight):
        ...         return Last(estimate.value + min(1, weight / 2) * (target - estimate.value))
        >>> mc.estimate(Halfway(), [8, 8])
        Last(value=6.0)
    """

    def initial(self) -> Estimate:
        """The estimate before any return is seen."""
        ...

    def update(self, estimate: Estimate, target: float, weight: float, /) -> Estimate:
        """Give the estimate after one more return.

        Args:
            estimate: The entry's estimate so far.
            target: The return that followed the state and action.
            weight: How much this return counts beside an average one. It is 1 except under
                `WeightedIS`, which corrects for the behaviour only through it. Multiply the step
                size by it, up to a step of 1.
        """
        ...


class AnyEstimator(Protocol):
    """A `ValueEstimator` of any estimate, which spares agents a type parameter."""

    def initial(self) -> HasValue: ...

    def update(self, estimate: Never, target: float, weight: float, /) -> HasValue: ...


class Decision(NamedTuple):
    """One step of an episode, as the target policy sees it.

    Attributes:
        ratio: The target's probability of the action taken, over the behaviour's.
        q: The current estimate of that action.
        v: The current estimate of the state under the target.
    """

    ratio: float
    q: float
    v: float


class Correction(NamedTuple):
    """The return from a state under the target policy.

    Attributes:
        value: The return, which the step before discounts and adds its reward to.
        ratio: A factor of the importance ratio of this state and of every step before it.
    """

    value: float
    ratio: float = 1.0


class Return(Protocol):
    """A rule for learning about a target policy from the episodes of another.

    An off-policy agent calls `correct` at each step, from the end of the episode to its start. See
    [Write a return](../guides/estimator.md#write-a-return).

    Its laws, which `testing.check_return` tests:

    - It keeps no state of its own. Its value is finite, and its ratio finite and not negative.
    - Where the estimates are already exact, the corrected returns keep them so on average.

    Examples:
        >>> class DoublyRobust:
        ...     weighted = False
        ...
        ...     def correct(self, target, decision):
        ...         return mc.Correction(decision.v + decision.ratio * (target - decision.q))
        >>> DoublyRobust().correct(3.0, mc.Decision(ratio=0.5, q=1.0, v=2.0))
        Correction(value=3.0, ratio=1.0)
    """

    @property
    def weighted(self) -> bool:
        """Whether the product of the ratios weights a sample (True) or multiplies it (False)."""
        ...

    def correct(self, target: float, decision: Decision, /) -> Correction:
        """Turn the return of the action taken into the return of its state.

        Args:
            target: The action's reward, plus the discounted return of the next state.
            decision: How the target policy sees this step.
        """
        ...


class Visit(NamedTuple):
    """One step of an episode.

    Attributes:
        state: The table row.
        action: The action taken.
        reward: What it paid.
        probability: The probability with which the agent took it, or NaN if its policy drew from
            `actions.rng`.
        first_of_pair: No earlier step of the episode took this action in this state.
        first_of_state: No earlier step of the episode followed the agent in this state.
        forced: An exploring start overrode the agent's choice.
    """

    state: int
    action: int
    reward: float
    probability: float
    first_of_pair: bool
    first_of_state: bool
    forced: bool


class Episode(NamedTuple):
    """A finished episode. It is valid only during the call of `Agent.learn` that receives it.

    Attributes:
        visits: Its steps, in order.
        length: The number of steps.
        truncated: The episode was stopped early, in `last_state`.
        last_state: The row that was reached, if truncated.
        last_value: The mean of that row's action values under the agent's probabilities; 0 if the
            episode terminated. It stands for the rest of the return.
        legal: (S, A): the actions that were legal at the latest visit of each row.
        rng: The run's generator, for an agent that draws while it learns.
    """

    visits: Sequence[Visit]
    length: int
    truncated: bool
    last_state: int
    last_value: float
    legal: BoolArray
    rng: "np.random.Generator" = None  # type: ignore[assignment]  # Only outside a run.


class Transition(NamedTuple):
    """The step just taken. It is valid only during the call of `learn_step` that receives it.

    Attributes:
        state: The table row.
        action: The action taken.
        reward: What it paid.
        next_state: The row that was reached, even if the episode is truncated there; 0 if it
            terminated.
        terminated: The task ended, so nothing more can be earned.
        t: The number of this step in its episode, from 0.
        visits: The steps of the episode so far; this one is `visits[t]`.
        legal: (S, A): the actions that were legal at the latest visit of each row, `next_state`
            included.
        rng: The run's generator.
    """

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    t: int
    visits: Sequence[Visit]
    legal: BoolArray
    rng: "np.random.Generator"


class HasActionValues(Protocol):
    """An agent's memory: a NamedTuple of arrays, or of such tuples, with `q` and `counts`.

    [`Tables`][mcframework.Tables] is one. For an example of another, see
    [A memory of your own](../guides/agent.md#a-memory-of-your-own).
    """

    @property
    def q(self) -> FloatArray:
        """(S, A): the values that the agent acts on."""
        ...

    @property
    def counts(self) -> IntArray:
        """(S, A): the updates of each entry; where it is 0, nothing has been learned."""
        ...


Memory = TypeVar("Memory", bound=HasActionValues)


class Agent(Policy, Protocol[Memory]):
    """A policy that learns. It is a frozen description; what it learns lives in its memory.

    `Memory` is a NamedTuple of arrays, such as `Tables`. An agent has a policy's `probabilities`,
    and may have `exploring_starts`, a bool, and the methods of `LearnsEachStep` and
    `HasStateValues`. See [Write an agent](../guides/agent.md).

    Its laws, which `testing.check_agent` tests:

    - Only the arrays of the memory change, so a seed repeats a run and a saved run goes on exactly.
    - `memory.q` stays finite, and `memory.counts` is above 0 wherever something was learned.

    Examples:
        >>> class Myopic:
        ...     gamma, average = 0.0, mc.SampleAverage()
        ...
        ...     def initial(self, n_states, n_actions):
        ...         return mc.Tables.create(self.average, n_states, n_actions)
        ...
        ...     def probabilities(self, actions, out):
        ...         out[:] = 1 / len(out)
        ...
        ...     def learn(self, memory, episode):
        ...         for t in range(episode.length):
        ...             visit = episode.visits[t]
        ...             memory.update(self.average, visit.state, visit.action, visit.reward)
        >>> mc.train(mc.envs.GridWorld(), Myopic(), episodes=100, seed=0).value(2, 3)
        1.0
    """

    @property
    def gamma(self) -> float:
        """The discount."""
        ...

    def initial(self, n_states: int, n_actions: int, /) -> Memory:
        """Give the memory before anything is learned.

        Args:
            n_states: The rows of its tables.
            n_actions: Their columns.
        """
        ...

    def learn(self, memory: Memory, episode: Episode, /) -> None:
        """Learn from one finished episode.

        Args:
            memory: What `initial` gave. Change its arrays in place.
            episode: The steps that were taken.
        """
        ...


class AnyAgent(Policy, Protocol):
    """An `Agent` with any memory, so that different agents fit in one collection."""

    @property
    def gamma(self) -> float: ...

    def initial(self, n_states: int, n_actions: int, /) -> HasActionValues: ...

    def learn(self, memory: Never, episode: Episode, /) -> None: ...


class StateValues(NamedTuple):
    """An agent's own estimate of each state.

    Attributes:
        v: (S,): the value of each state, or NaN where nothing was learned.
        standard_error: (S,): the standard error of each value, or NaN where none can be trusted.
        notes: Why figures are missing.
    """

    v: FloatArray
    standard_error: FloatArray
    notes: tuple[str, ...]


Memory_contra = TypeVar("Memory_contra", bound=HasActionValues, contravariant=True)


class LearnsEachStep(Protocol[Memory_contra]):
    """An agent that learns during its episodes. `learn` is still called at the end of each.

    It keeps the laws of `Agent`. See [Learn at each step](../guides/agent.md#learn-at-each-step).

    Examples:
        >>> class Myopic(mc.QLearning):
        ...     def learn_step(self, memory, step):
        ...         memory.update(self.estimator, step.state, step.action, step.reward)
        >>> run = mc.train(mc.envs.GridWorld(), Myopic(gamma=0), episodes=100, seed=0)
        >>> run.value(2, 3)
        1.0
    """

    def learn_step(self, memory: Memory_contra, step: Transition, /) -> None:
        """Update `memory` in place, after a step and before the next action is chosen."""
        ...


class HasStateValues(Protocol[Memory_contra]):
    """An agent that estimates each state's value. Otherwise a run's `v` is the best of `q`.

    The method only reads `memory`. See
    [A memory of your own](../guides/agent.md#a-memory-of-your-own).

    Examples:
        >>> class Cautious(mc.QLearning):
        ...     def state_values(self, memory):
        ...         worst = memory.q.min(axis=1)
        ...         return mc.StateValues(worst, np.full(len(worst), np.nan), ("No errors.",))
        >>> env, agent = mc.envs.GridWorld(), Cautious(gamma=0.9)
        >>> round(mc.train(env, agent, episodes=300, seed=0, engine="python").value(6), 2)
        -0.1
    """

    def state_values(self, memory: Memory_contra, /) -> StateValues:
        """What `memory` says about each state."""
        ...


class HasStateValuesIn(Protocol[Memory_contra]):
    """An agent that predicts, and reads the environment to judge its standard errors.

    A run calls this in place of `state_values`, which the agent must also have. The prediction
    agents use it to allow for rewards that a model shows and no episode has. An agent that wraps
    one of them forwards it to get the same standard errors.
    """

    def state_values_in(self, memory: Memory_contra, env: object, /) -> StateValues:
        """What `memory` says about each state. Read `env.model()` if there is one; never step."""
        ...


class FitsEnvironment(Protocol):
    """An agent that prepares for the environment of each run.

    The prediction agents use this to compile a policy that is a function or a mapping. An agent
    that wraps one of them works without it, but runs in Python.
    """

    def in_terms_of(self, env: object, /) -> AnyAgent:
        """The agent that is to run in `env`."""
        ...


Label_co = TypeVar("Label_co", covariant=True)


class Labels(Protocol[Label_co]):
    """A two-way map between the user's own states or actions and their numbers.

    Numbers count from 0, and `number(label(n))` is `n`. See
    [Build a model](../guides/models.md#build-a-model).

    Examples:
        >>> outcomes = [("dry", "water", 1.0, "wet", 1, True)]
        >>> states = mc.TabularMDP.from_outcomes(outcomes, start="dry").state_labels
        >>> states.number("wet"), states.label(0)
        (1, 'dry')
    """

    def __len__(self) -> int: ...

    def number(self, label: object, /) -> int:
        """The number of `label`; a KeyError that names it if it has none."""
        ...

    def label(self, number: int, /) -> Label_co:
        """The user's state or action with this number."""
        ...


class HasLabels(Protocol[Label_co]):
    """An environment whose results can be looked up in the user's own terms.

    Either member may be a plain list, with one distinct label for each row or column.
    See [Optional members](../guides/environment.md#optional-members).

    Examples:
        >>> class Named(mc.envs.Blackjack):
        ...     action_labels = ["stick", "hit"]
        >>> run = mc.train(Named(), mc.QLearning(gamma=1), episodes=3000, seed=0, engine="python")
        >>> run.act(Named().row(player=20, dealer=10, usable_ace=False))
        'stick'
    """

    @property
    def state_labels(self) -> Labels[object]:
        """The observation of each row."""
        ...

    @property
    def action_labels(self) -> Labels[Label_co]:
        """The action of each column."""
        ...
