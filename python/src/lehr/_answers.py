"""What a server says at some points, and which of it can be trusted."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ._result import Array

LOOSER = 10
"""The multiple of a result's tolerance, or of its error, that is good enough away from its probes."""

VISIBLE_SHARE = 0.01
"""The error that would show in a picture, as a share of the numbers' size."""


STOPS = ("stop", "opponent_stop")
"""The players' decisions to stop, in the order of a reply's columns."""


class Answers(NamedTuple):
    """The columns of a reply. The errors are None and empty unless they were asked for."""

    value: Array
    actions: dict[str, Array]
    stops: dict[str, Array]
    error: Array | None
    action_errors: dict[str, Array]
    extras: dict[str, Array]

    @classmethod
    def of(cls, reply: Mapping[str, Any], columns: Sequence[Array]) -> Self:
        """Name the columns of a reply."""
        own = len(columns) - len(reply.get("extras", ()))
        names, rest, extras = (
            reply.get("names", ()),
            iter(columns[:own]),
            dict(zip(reply.get("extras", ()), columns[own:], strict=True)),
        )
        if "impulse" in extras:
            extras["impulse"] = np.array(reply.get("impulses", ()), dtype=str)[np.asarray(extras["impulse"], dtype=int)]
        value, actions = next(rest), dict(zip(names, rest, strict=False))
        stops = {name: next(rest) != 0 for name in STOPS if reply.get(name)}
        return cls(value, actions, stops, next(rest, None), dict(zip(names, rest, strict=False)), extras)

    def masked(self, summary: Mapping[str, Any], share: float = 0) -> Self:
        """Put NaN for what is in doubt, given a solution's summary. A value may be off by `share` of its size at least.

        An action is in doubt where the value is, and where its own error would show in a picture. One that is unbounded stays.
        """
        if self.error is None:
            return self
        share = max(share, LOOSER * summary["tol"])
        doubted = self.error > np.maximum(share * np.maximum(abs(self.value), summary.get("scale", 0)), LOOSER * summary["error"])
        # Near a smooth optimum the loss is quadratic in the action, so a tolerance pins the action down to its root.
        action_share, actions = max(VISIBLE_SHARE, np.sqrt(summary["tol"])), {}
        for name, action in self.actions.items():
            sizes = abs(action[np.isfinite(action) & ~doubted])
            off = self.action_errors[name] > action_share * np.maximum(abs(action), np.quantile(sizes, 0.75) if sizes.size else 0)
            actions[name] = np.where(doubted | off, np.nan, action)
        return self._replace(value=np.where(doubted, np.nan, self.value), actions=actions)
