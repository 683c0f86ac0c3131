"""The scorers of a policy that packs by cost. docs/strategies.md states their rules for users."""
