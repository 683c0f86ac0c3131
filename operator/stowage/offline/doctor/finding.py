"""What one check finds."""

from typing import Literal

Finding = tuple[Literal["ok", "warn", "fail"], str]
SHOWN = 5
"""How many nodes, pods or rights a finding names."""
