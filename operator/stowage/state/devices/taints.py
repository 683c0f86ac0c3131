"""The taints on a device: its driver's, and those of the rules that select it."""

from collections.abc import Mapping

from stowage.model.devices.classes import DeviceClass, expressions
from stowage.model.devices.expressions import BadExpression, selects
from stowage.model.devices.taint_rules import RuleSelector, TaintRule
from stowage.model.taints import Taint
from stowage.state.devices.pools import PoolDevice


class Taints:
    def __init__(self, classes: Mapping[str, DeviceClass], rules: Mapping[str, TaintRule]) -> None:
        self._classes, self._rules = classes, rules
        self._by_pool: dict[str | None, list[tuple[RuleSelector, Taint]]] | None = None

    def forget(self) -> None:
        self._by_pool = None

    def has_rules(self) -> bool:
        return bool(self._index())

    def on(self, member: PoolDevice) -> tuple[Taint, ...]:
        by_pool = self._index()
        if not by_pool:
            return member.device.taints
        rules = (*by_pool.get(None, ()), *by_pool.get(member.id.pool, ()))
        return *member.device.taints, *(taint for selector, taint in rules if self._selects(selector, member))

    def _index(self) -> dict[str | None, list[tuple[RuleSelector, Taint]]]:
        if self._by_pool is None:
            self._by_pool = {}
            for rule in self._rules.values():
                if rule.selector:
                    self._by_pool.setdefault(rule.selector.pool, []).append((rule.selector, rule.taint))
        return self._by_pool

    def _selects(self, selector: RuleSelector, member: PoolDevice) -> bool:
        if selector.driver not in (None, member.id.driver) or selector.device not in (None, member.id.device):
            return False
        tests = expressions(selector.selectors)
        if selector.device_class_name is not None:
            if selector.device_class_name not in self._classes:
                return False
            tests = self._classes[selector.device_class_name].selectors + tests
        verdict = selects(tests, member.device)
        # Kubernetes could run an expression that we cannot compile, and it may well select this device.
        return verdict is True or isinstance(verdict, BadExpression)
