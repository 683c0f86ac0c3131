"""JSON of any depth is read, and a claim whose parameters were pruned is never allocated."""

import json

import msgspec
import pytest

from stowage.kube.nesting import at_any_depth
from stowage.model.devices.claims import CLAIMS

TRAP = '"}]\\\\\\"[{"'


def nested(depth):
    return f"{{{TRAP}:[" * depth + TRAP + "]}" * depth


def test_what_stands_beside_a_deep_value_is_kept():
    line = f'{{"before":{TRAP},"deep":{nested(20_000)},"after":[1]}}\n'.encode()
    lines = at_any_depth(msgspec.json.Decoder().decode_lines)(line * 2)
    assert [(each["before"], each["after"]) for each in lines] == [(json.loads(TRAP), [1])] * 2


def test_a_deep_value_that_is_cut_off_is_malformed():
    with pytest.raises(msgspec.DecodeError):
        at_any_depth(msgspec.json.decode)(b"[" * 40_000)


@pytest.mark.parametrize("depth", [10, 40, *range(440, 510, 3), 20_000])
def test_a_claim_is_read_at_every_depth(depth):
    request = '{"name":"r","exactly":{"deviceClassName":"gpu"}}'
    config = f'{{"opaque":{{"driver":"d","parameters":{nested(depth)}}}}}'
    spec = f'{{"devices":{{"requests":[{request}],"config":[{config}]}}}}'
    held = '{"allocation":{"devices":{"results":[{"driver":"d","pool":"p","device":"x"}]}}}'
    claim = at_any_depth(CLAIMS.decode)(
        f'{{"metadata":{{"name":"c"}},"spec":{spec},"status":{held}}}'.encode()
    )
    assert ("nested more than 64 deep" in claim.spec.problem) == (depth > 10)
    assert len(claim.allocation.results) == 1
