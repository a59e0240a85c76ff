"""What every way of estimating a value from a log gives."""

import attrs

UNSUPPORTED = "The log cannot support an interval"


@attrs.frozen
class LogEvaluation:
    """A policy's value from the log's start states.

    Attributes:
        value: The estimate; NaN if no episode says anything about the target.
        interval: A 95% interval. It is infinite where the log cannot support one.
        effective_sample_size: How many of the target's own episodes the log is worth.
        episodes: The number of episodes in the log.
        notes: Why the interval is infinite, or wider than sampling alone would make it.
        unseen: With `method="model"`, the share of the target's episodes that come to something
            which the log never saw, discounted by how late they come to it. Otherwise None.
    """

    value: float
    interval: tuple[float, float]
    effective_sample_size: float
    episodes: int
    notes: tuple[str, ...]
    unseen: float | None = None
