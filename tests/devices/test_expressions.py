"""CEL selectors."""

import subprocess
import sys

import msgspec
import pytest

from e2e.differential import dra
from e2e.differential.selectors import TRUE_BY_THE_SOURCE, TRUE_IN_1_34
from stowage.model.devices.cel import environment
from stowage.model.devices.device import read_device
from stowage.model.devices.expressions import selects

OWN, SIZE = 'device.attributes["gpu.example.com"]', 'device.capacity["gpu.example.com"].memory'


def read(name="d", **attributes):
    stated = {"model": "a100", "cores": 0, "fast": False, "firmware": {"version": "1.10.2-rc.1+b7"}}
    stated |= {"numa": {"ints": [0, 1]}, "drivers": {"versions": ["1.0.0", "2.0.0"]}}
    made = dra.device(name, stated | {"other.org/root": "x"} | attributes, {"memory": "40Gi"})
    return read_device(dra.DRIVER, msgspec.json.encode(made))


@pytest.mark.parametrize(
    "expression",
    [
        'device.driver == "gpu.example.com" && !device.allowMultipleAllocations',
        f'{OWN}.model.startsWith("a1") && {OWN}.model.upperAscii().matches("^A[0-9]+$")',
        f"{OWN}.cores == 0 && !{OWN}.fast",
        "device.attributes['other.org'].root == 'x' && device.attributes[device.driver].cores < 0.5",
        f"!has({OWN}.absent) && {OWN}.?absent.orValue(3) == 3",
        '!has(device.attributes["unknown.org"].x) && device.capacity["unknown.org"].size() == 0',
        '!("unknown.org" in device.attributes) && !("x" in device.attributes["unknown.org"])',
        '"device.attributes[".size() == 18',
        f'cel.bind(it, {OWN}, it.model in ["a100", "h100"])',
        f'{SIZE} == quantity("40960Mi") && {SIZE} != quantity("40G")',
        f'{SIZE}.isGreaterThan(quantity("40G")) && {SIZE}.isLessThan(quantity("1Ti"))',
        f'{SIZE}.sub(quantity("39Gi")).add(1).asInteger() == 1073741825 && {SIZE}.asApproximateFloat() > 1',
        'quantity("50E").compareTo(quantity("9E")) == 1 && !quantity("50E").isInteger()',
        'sign(quantity("-1m")) == -1 && isQuantity("1.5Gi") && !isQuantity("1 Gi")',
        f'{OWN}.firmware.isGreaterThan(semver("1.9.0")) && {OWN}.firmware.isLessThan(semver("1.10.2"))',
        f'{OWN}.firmware == semver("1.10.2-rc.1") && {OWN}.firmware.minor() == 10',
        'semver("1.0.0-rc.2").isLessThan(semver("1.0.0-rc.10"))',
        'semver("1.0.0-9").isLessThan(semver("1.0.0-a"))',
        'semver("v01.2", true) == semver("1.2.0") && !isSemver("1.2") && isSemver("1.2", true)',
        f'sets.intersects([{OWN}.model], ["a100"]) && [1, 2].max() == 2 && [1, 2].isSorted()',
        *TRUE_IN_1_34,
        *TRUE_BY_THE_SOURCE,
        f"{OWN}.numa.includes(1) && !{OWN}.numa.includes(true) && {OWN}.numa.all(it, it < 2)",
        f'{OWN}.model.includes("a100") && {OWN}.drivers.includes(semver("2.0.0")) && 0 in {OWN}.numa',
    ],
)
def test_what_holds(expression):
    assert selects([expression], read()) is True
    assert selects([f"!({expression})"], read()) is False


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        (f"{OWN}.absent == 1", 'CEL runtime error: Key not found in map : "absent"'),
        (f"{OWN}.model > 1", "CEL runtime error: No matching overloads"),
        (f"{OWN}.model", "of type string, not bool"),
        (f'{SIZE}.isLessThan(semver("1.0.0"))', "a quantity is needed"),
        ('quantity("lots") == quantity("1")', "'lots' is not a quantity"),
        ("unheard(1)", "CEL compile error: undeclared reference to 'unheard'"),
        ('ip("::ffff:1.2.3.4").family() == 4', "IPv4-mapped"),
        ('"a".find("(") == ""', "Illegal regex"),
        ("[1, 1].transformMapEntry(i, v, {v: i}).size() == 1", "a key already exists"),
        ("lists.range(9000).all(x, lists.range(9000).size() > 0) || true", "cost limit exceeded"),
        ("lists.range(9000).all(x, quantity('1').add(x).isInteger())", "cost limit exceeded"),
        ("", "CEL compile error"),
        ("(" * 500 + "true" + ")" * 500, "recursion limit"),
        ("true" + " " * 20_000, "longer than 10240 characters"),
        (f"cel.bind(n, {list(range(99))}, n.all(a, n.all(b, n.all(c, true))))", "budget"),
    ],
    ids=lambda text: text[:20],
)
def test_a_failure_names_its_cause(expression, cause):
    failure = selects(["true", expression], read())
    assert failure.startswith("selector #1: ")
    assert cause in failure


def test_later_selectors_do_not_run_after_one_that_is_false():
    assert selects(["false", f"{OWN}.absent"], read()) is False


def test_an_expression_runs_once_for_devices_that_agree_in_what_it_reads(monkeypatch):
    runs, holds_for = [], environment.Program.holds_for
    monkeypatch.setattr(environment.Program, "holds_for", lambda *it: runs.append(1) or holds_for(*it))
    devices = [read(f"d{index}", uuid=str(index), model=f"m{index % 2}") for index in range(10)] * 3
    assert [selects([f'{OWN}.model == "m1"'], each) for each in devices] == [False, True] * 15
    assert len(runs) == 2
    assert sum(selects([f'{OWN}.exists(k, {OWN}[k] == "7")'], each) for each in devices) == 3
    assert len(runs) == 12
    assert sum(selects([f'cel.bind(g, {OWN}, g["uuid"] in ["3", "4"])'], each) for each in devices) == 6
    assert len(runs) == 15


@pytest.mark.parametrize(
    "expression",
    [
        f'{OWN}.uuid == "1" || {OWN}.uuid.endsWith("2")',
        f'{OWN}.uuid == "1" + "2" || {OWN}.uuid == "1"',
        f'"1" + {OWN}.uuid == "11" || {OWN}.uuid == "12"',
        f'{OWN}.uuid in ["1"] + ["1" + "2"]',
        f'{OWN}.uuid in ["1", "\\x312"]',
        f'cel.bind(g, {OWN}, [g].exists(h, h.uuid in ["1", "12"]))',
        f'cel.bind(id, {OWN}.uuid, id == "1" || id == "12")',
        f'{OWN}["uu" + "id"] in ["1", "12"]',
    ],
)
def test_devices_that_an_expression_can_tell_apart_do_not_share_a_verdict(expression):
    uuids = ["0", "1", "3", "12", "4"]
    assert [it for it in uuids if selects([expression], read(uuid=it)) is True] == ["1", "12"]


def test_the_library_is_not_loaded_before_it_is_needed():
    script = (
        "import sys, stowage.engine.engine as it; it.Engine(); sys.exit('cel_expr_python' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
