"""The plugin in the architecture page works as it is printed."""

import re
from pathlib import Path

from testbed import node, pod
from tests.core.rig import Rig

PAGE = Path(__file__).parents[2] / "docs" / "architecture.md"


def test_the_example_filter_refuses_a_node_and_wakes_the_pod():
    example = {}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[1], example)
    rig = Rig(node("a", labels={"example.com/draining": "yes"}), pod("web"))
    rig.engine.policies.profiles["stowage"]._filters.append(example["NodeDraining"](rig.engine.cluster))
    assert rig.run() == {}
    assert "1 node(s) were draining" in rig.failures("web")[0].message
    rig.put(node("a"))
    assert rig.run() == {"web": "a"}
