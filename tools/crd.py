"""Write manifests/crd.yaml from the policy model: `python -m tools.crd`."""

from pathlib import Path

from stowage.model import policy
from stowage.offline import yaml_text

PATH = Path(__file__).parents[1] / "manifests" / "crd.yaml"
RULES = "x-kubernetes-validations"


def structural(schema, definitions):
    """Pydantic's JSON Schema as Kubernetes wants it: no references, unions, titles or defaults."""
    schema = dict(schema)
    if "anyOf" in schema:
        (only,) = (choice for choice in schema.pop("anyOf") if choice != {"type": "null"})
        return structural(only | schema, definitions)
    if "$ref" in schema:
        return structural(definitions[schema.pop("$ref").rpartition("/")[2]] | schema, definitions)
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if "properties" in schema:
        schema.pop("additionalProperties", None)
        schema["properties"] = {
            name: structural(part, definitions) for name, part in schema["properties"].items()
        }
    for key in ("items", "additionalProperties"):
        if key in schema:
            schema[key] = structural(schema[key], definitions)
    first = {key: schema[key] for key in ("description", "type") if key in schema}
    return first | {key: value for key, value in schema.items() if key not in ("title", "default")}


def schema():
    model = policy.SchedulingPolicy.model_json_schema()
    root = structural(model, model.pop("$defs"))
    root["properties"] |= {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
    }
    root["required"] = ["spec"]
    root[RULES] = [{"rule": rule.cel, "message": rule.message} for rule in policy.NAME_RULES]
    return root


def definition():
    version = {
        "name": policy.VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            {"name": "Strategy", "type": "string", "jsonPath": ".spec.scoringStrategy.type"},
            {"name": "Ready", "type": "string", "jsonPath": '.status.conditions[?(@.type=="Ready")].status'},
            {"name": "Consolidation", "type": "string", "jsonPath": ".status.consolidation.state"},
            {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        ],
        "schema": {"openAPIV3Schema": schema()},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{policy.PLURAL}.{policy.GROUP}"},
        "spec": {
            "group": policy.GROUP,
            "scope": "Cluster",
            "names": {
                "kind": policy.KIND,
                "listKind": f"{policy.KIND}List",
                "plural": policy.PLURAL,
                "singular": policy.KIND.lower(),
            },
            "versions": [version],
        },
    }


def render():
    header = "# Generated from operator/stowage/model/policy.py by `make generate`. Do not edit.\n"
    return header + yaml_text.dump([definition()])


if __name__ == "__main__":
    PATH.write_text(render())
