"""From a model and its values to a Binding, keeping each stage for as long as it holds."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from convexdsl.convexity import Certified, certify
from convexdsl.lowering.binding import Binding, bind
from convexdsl.lowering.facts import DataFacts
from convexdsl.lowering.snapshots import Watch
from convexdsl.lowering.values import Values
from convexdsl.model import Model

if TYPE_CHECKING:
    from convexdsl.lowering.recording import Recording

_HABIT = 2  # a value that has changed this often is expected to change again
_REPAID = 8  # replays, which save what a recording costs
_LONGEST_WAIT = 64


@dataclass(frozen=True)
class Stages:
    values: Values
    certified: Certified


class Stager:
    """`swept` names the values that a sweep will change, while all others stay as they are."""

    def __init__(self, dropped_entries: Collection[str] = (), swept: Collection[str] = ()) -> None:
        self._dropped_entries, self._is_sweep = dropped_entries, bool(swept)
        self._last: Stages | None = None
        self._recording: Recording | None = None
        self._changes = Counter(dict.fromkeys(swept, _HABIT))
        # A new recording waits for so many misses in a row, and longer after one that did not pay.
        self._hits, self._misses, self._wait = 0, 0, 1 if swept else 2

    def certified(self, written: Model, overrides: Mapping[str, Any]) -> Stages:
        return self._certified(self._values(written, overrides))

    def bound(self, written: Model, overrides: Mapping[str, Any]) -> Binding:
        recording = self._recording
        if recording and (bound := recording.replay(written, overrides)):
            self._hits, self._misses = self._hits + 1, 0
            return bound
        last, values = self._last, self._values(written, overrides)
        renewed = values.renewed(last.values) if last else set()
        self._changes.update(renewed)
        self._misses += 1
        if self._hits >= _REPAID:
            self._hits, self._wait = 0, 2
        moving = [name for name in overrides if self._changes[name] >= _HABIT]
        if self._misses >= self._wait and renewed.issubset(moving):
            self._hits, self._misses, self._wait = 0, 0, min(2 * self._wait, _LONGEST_WAIT)
            if bound := self._recorded(values, moving, overrides):
                return bound
            values = self._values(written, values.snapshots)
        return self._bound(values)

    def _recorded(
        self, values: Values, moving: list[str], overrides: Mapping[str, Any]
    ) -> Binding | None:
        from convexdsl.lowering.recording import Recording

        last, self._recording = self._last, None
        try:
            self._recording = recording = Recording(values, moving, self._bound)
        except Exception:  # whatever is wrong with the model, a plain binding will say
            self._last = last
            self._changes.clear()
            return None
        return recording.replay(values.model, overrides)

    def _values(self, written: Model, overrides: Mapping[str, Any]) -> Values:
        last = self._last
        watch = Watch.HELD if self._is_sweep else Watch.COMPARED if last else Watch.GLANCED
        return Values(written, overrides, last.values if last else None, watch)

    def _certified(self, values: Values) -> Stages:
        last = self._last
        if last and values.has_kept(last.certified.parameters, last.values):
            certified = last.certified
        elif self._dropped_entries:
            from convexdsl.explaining.dropping import certify_unaided

            certified = certify_unaided(values, self._dropped_entries)
        else:
            certified = certify(values.model, DataFacts(values))
        self._last = stages = Stages(values, certified)
        return stages

    def _bound(self, values: Values) -> Binding:
        bound = bind(self._certified(values).certified.model, values)
        values.check_attributes()
        return bound
