"""Every field of every kind that we read is read, refused by name, or listed as having no bearing.

The API types are the newest that the `kubernetes` package has. A field that a later release of it adds fails
here until someone has decided which of the three it is, in `api_fields.py`.
"""

import re
from typing import get_args

import msgspec
import pytest
from kubernetes import client

from e2e.differential import dra
from stowage.model.devices import claim_spec, classes, device, slices
from stowage.model.kinds import KINDS
from tests.core.api_fields import NO_BEARING, READ_ELSEWHERE, REFUSED
from tests.devices.device_rig import DeviceRig

NOT_BUILT_IN = "scheduling.stowage.io/", "scheduling.x-k8s.io/"
READ_LATER = {
    # What the informer's decoder leaves as raw JSON: the struct that reads it then, and the fields read
    # apart.
    "V1DeviceClassSpec": (classes._Spec, ()),
    "V1ResourceClaimSpec": (claim_spec._Spec, ()),
    "V1ResourceSliceSpec": (slices._Spec, ("devices",)),
    "V1Device": (device._Device, ("name", "attributes")),
    "V1DeviceAttribute": (device.Attribute, ()),
    # Its fields are checked as those of the pods that are made from it.
    "V1PodTemplateSpec": (None, ()),
}


def api_type(kind):
    name = kind.api_version.rpartition("/")[2].capitalize() + kind.name
    return name if hasattr(client, name) else f"Resource{name}"


def fields_of(name):
    """Each field of an API type, with the API type within it if there is one."""
    model = getattr(client, name)
    inner = {field: re.findall(r"\w*V\d\w+", text) for field, text in model.openapi_types.items()}
    return {model.attribute_map[field]: found[0] if found else None for field, found in inner.items()}


def struct_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, msgspec.Struct):
        return annotation
    return next(filter(None, map(struct_in, get_args(annotation))), None)


def unread(name, struct):
    """The fields at or below this API type that the struct skips. One that is kept whole skips none."""
    struct, apart = READ_LATER.get(name, (struct, ()))
    if struct is None:
        return
    read = {each.encode_name: struct_in(each.type) for each in msgspec.structs.fields(struct)}
    for field, inner in fields_of(name).items():
        if field not in read and field not in apart:
            yield name, field
        elif inner:
            yield from unread(inner, read.get(field))


def listed(*tables):
    return [(name, field) for table in tables for name, fields in table.items() for field in fields.split()]


@pytest.mark.parametrize(
    "kind", [each for each in KINDS if not each.api_version.startswith(NOT_BUILT_IN)], ids=api_type
)
def test_no_field_is_skipped_by_oversight(kind):
    root = api_type(kind)
    decided = {*listed(NO_BEARING, READ_ELSEWHERE, REFUSED), (root, "apiVersion"), (root, "kind")}
    assert set(unread(root, kind.wire)) - decided == set()


def test_each_listed_field_exists_and_is_listed_once():
    every = listed(NO_BEARING, READ_ELSEWHERE, REFUSED)
    assert len(every) == len(set(every))
    assert [(name, field) for name, field in every if field not in fields_of(name)] == []


@pytest.mark.parametrize(("name", "field"), listed(REFUSED))
def test_a_refused_field_keeps_the_pod_pending_and_is_named(name, field):
    consumed = {"counterSet": "board", "counters": dra.counters(slots=1)}
    published = dra.resource_slice(
        "a", [dra.device("d", consumesCounters=[consumed])], sharedCounters=[{"name": "board"} | consumed]
    )
    del published["spec"]["sharedCounters"][0]["counterSet"]
    claim = dra.claim("p", dra.option(), [dra.option()])
    exact, first_available = claim["spec"]["devices"]["requests"]
    places = {
        "V1ResourceSliceSpec": published["spec"],
        "V1DeviceCounterConsumption": consumed,
        "V1ExactDeviceRequest": exact["exactly"],
        "V1DeviceSubRequest": first_available["firstAvailable"][0],
    }
    places[name][field] = ["anything"]
    rig = DeviceRig(published, claim, dra.user("p"))
    assert rig.run() == {}
    assert f"{field}, which Stowage does not support" in rig.message("p")
