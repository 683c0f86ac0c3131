"""Notes on an input. However many objects a note is about, it takes one line."""

from collections.abc import Iterator


class Notes:
    def __init__(self) -> None:
        self._subjects: dict[str, list[str]] = {}

    def add(self, subject: str, remark: str) -> None:
        """`remark` has `{}` where the subject goes, and is the same for all notes of its kind."""
        self._subjects.setdefault(remark, []).append(subject)

    def __iter__(self) -> Iterator[str]:
        for remark, (first, *others) in self._subjects.items():
            yield remark.format(first) + f" The same goes for {len(others):,} more." * bool(others)
