"""The error that everything in this package raises."""


class KubeError(Exception):
    """The cluster cannot be used as asked. The message says why, for a person, and holds no secret."""
