"""Device classes, slices, claims and taint rules. A server without `resource.k8s.io/v1` has none of them."""

from stowage.model.devices.claims import CLAIMS
from stowage.model.devices.classes import CLASSES
from stowage.model.devices.slices import SLICES
from stowage.model.devices.taint_rules import TAINT_RULES
from stowage.model.meta import Kind, Record

KINDS: tuple[Kind[Record], ...] = (CLASSES, SLICES, TAINT_RULES, CLAIMS)
