"""The one way to read files: JSON or YAML in, one `Document` per Kubernetes object out.

Objects stay JSON bytes, so that a large dump is never turned into dictionaries and each reader decodes only
the fields that it needs. YAML is converted to JSON first, as kubectl does.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from stowage.offline import files, yaml_text

MAX_DEPTH = 200

STDIN = files.STDIN
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_DUMP_LACKS = (
    "is from `kubectl cluster-info dump`, which leaves out disruption budgets, volumes and StatefulSets, and"
    " without --all-namespaces the pods of most namespaces. Nodes may be fuller than they look."
)

T = TypeVar("T")


class InputError(Exception):
    """Unusable input. The message names the file, the object and the cause, and is safe to print."""

    def __init__(self, message: str) -> None:
        super().__init__("\n".join(map(printable, message.split("\n"))))


def printable(text: str) -> str:
    """Escape whatever a terminal would act on instead of showing."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class Document(msgspec.Struct, frozen=True, gc=False):
    """One object. An item of a typed list has its `api_version` and `kind` here even if `raw` lacks them."""

    api_version: str
    kind: str
    name: str
    namespace: str
    source: str
    raw: msgspec.Raw

    @property
    def where(self) -> str:
        name = f"{self.namespace}/{self.name}" if self.namespace else self.name
        return f"{self.source}: {self.kind} {name}".rstrip()

    def error(self, *causes: object) -> InputError:
        """An error about this object, a line for each cause, for the caller to raise."""
        return InputError("\n".join(printable(f"{self.where}: {cause}") for cause in causes))

    def decode(self, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self.raw, type=shape)
        except msgspec.DecodeError as error:
            raise self.error(error) from None


Skipped = Callable[[InputError], None]
"""Told of each item that is not a Kubernetes object. If it returns, the rest of the file is still read."""


def _stop(error: InputError) -> None:
    raise error from None


def source_name(path: str) -> str:
    return "standard input" if path == STDIN else path


def read(
    path: str, skipped: Skipped = _stop, note: Callable[[str], None] = lambda _: None, recursive: bool = False
) -> list[Document]:
    """The objects in a file, in a directory's files, or on standard input for `-`, with lists flattened.

    Input that is empty is an error, since it is usually what a failed command has left. An empty list is not.
    """
    source, paths = source_name(path), [path]
    if path != STDIN and os.path.isdir(path):
        with _errors_of(source):
            paths = _files_in(Path(path), note, recursive)
    found: list[Document] = []
    empty = True
    for each in paths:
        with _errors_of(source_name(each)):
            values, is_dump = _top_level_values(files.read_bytes(each))
        if is_dump:
            note(f"{source} {_DUMP_LACKS}")
        found += _objects(values, source_name(each), skipped)
        empty = empty and not values
    if empty:
        raise InputError(f"{source}: holds no objects; it is empty, or has only comments")
    return found


def read_values(path: str) -> list[msgspec.Raw]:
    """Each top-level value of a file that holds something other than Kubernetes objects, as JSON."""
    with _errors_of(source_name(path)):
        text, _ = files.object_text(files.read_bytes(path))
        return _values(text)


def parse(data: bytes | bytearray, source: str, skipped: Skipped = _stop) -> Iterator[Document]:
    """The objects in `data`, which errors call `source`."""
    with _errors_of(source):
        values, _ = _top_level_values(data)
    return _objects(values, source, skipped)


def _files_in(directory: Path, note: Callable[[str], None], recursive: bool) -> list[str]:
    found, passed_over = files.in_directory(directory, recursive)
    hint = f"Add -R to read subdirectories, such as {passed_over[0]}." if passed_over else ""
    if not found:
        raise ValueError(f"the directory has no .json, .yaml or .yml file. {hint}".strip())
    if hint:
        note(f"Only the files directly in {directory} are read. {hint}")
    if files.is_dump_directory(directory):
        note(f"{directory} {_DUMP_LACKS}")
    return list(map(str, found))


@contextmanager
def _errors_of(source: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or source}: {error.strerror or error}") from None
    except RecursionError:
        raise InputError(f"{source}: {_TOO_DEEP}") from None
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None


def _top_level_values(data: bytes | bytearray) -> tuple[list[msgspec.Raw], bool]:
    data, is_dump = files.object_text(data)
    values = _values(data)
    if len(values) == 1 and memoryview(values[0])[0] == ord('"'):
        raise ValueError(f"this is plain text, such as a table, and not JSON or YAML. {files.SAVE_OBJECTS}")
    return values, is_dump


def _objects(values: list[msgspec.Raw], source: str, skipped: Skipped) -> Iterator[Document]:
    for number, value in enumerate(values, 1):
        yield from _flatten(value, source, f"document {number}", _Head(), skipped)


def _values(data: bytes | bytearray) -> list[msgspec.Raw]:
    """The top-level values. Like kubectl, take JSON values in a row, and YAML that only starts like JSON."""
    if not re.match(rb"\s*[{\[]", data):
        return _json_values(_yaml_to_json(data))
    try:
        return _json_values(data)
    except msgspec.DecodeError as error:
        if "truncated" in str(error):
            raise ValueError("the JSON ends too early; the file is cut short") from None
        return _json_values(_yaml_to_json(data))


def _json_values(data: bytes | bytearray) -> list[msgspec.Raw]:
    values = msgspec.json.Decoder(msgspec.Raw).decode_lines(data)
    # Brackets inside strings seldom matter, so pay for taking strings out only when they might.
    if _depth(data) > MAX_DEPTH and _depth(re.sub(rb'"(?:[^"\\]++|\\.)*+"', b"", data)) > MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    return values


def _depth(data: bytes | bytearray) -> int:
    others = bytes(set(range(256)) - set(b"[{]}"))
    steps = data.translate(bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff"), others)
    return int(np.frombuffer(steps, np.int8).cumsum(dtype=np.int32).max(initial=0))


def _yaml_to_json(data: bytes | bytearray) -> bytearray:
    # The parser's time is quadratic in the depth of brackets, so a steep climb is refused before it starts.
    if any(_depth(data[at : at + 2**16]) > 10 * MAX_DEPTH for at in range(0, len(data), 2**16)):
        raise ValueError(_TOO_DEEP)
    return yaml_text.to_json(data)


class _Metadata(msgspec.Struct, gc=False):
    name: str | None = None
    namespace: str | None = None


class _Head(msgspec.Struct, rename="camel", gc=False):
    api_version: str | None = None
    kind: str | None = None
    metadata: _Metadata | None = None
    items: msgspec.Raw = msgspec.Raw(b"null")


_HEAD: msgspec.json.Decoder[_Head | list[msgspec.Raw] | None] = msgspec.json.Decoder(
    _Head | list[msgspec.Raw] | None
)


def _flatten(
    raw: msgspec.Raw, source: str, place: str, parent: _Head, skipped: Skipped
) -> Iterator[Document]:
    try:
        head = _HEAD.decode(raw)
    except ValueError as error:
        skipped(InputError(f"{source}: {place} is not a Kubernetes object: {error}"))
        return
    if isinstance(head, list):
        for number, item in enumerate(head, 1):
            yield from _flatten(item, source, f"{place}, item {number}", parent, skipped)
    elif head is not None:
        metadata = head.metadata or _Metadata()
        kind, version = head.kind or parent.kind, head.api_version or parent.api_version or ""
        if not kind:
            named = f" ({metadata.name})" if metadata.name else ""
            skipped(InputError(f"{source}: {place}{named} has no `kind`"))
        elif not metadata.name and (kind.endswith("List") or memoryview(head.items)[0] == ord("[")):
            # To kubectl, anything with `items` is a list, whatever its kind is called.
            yield from _flatten(
                head.items, source, place, _Head(version, kind.rpartition("List")[0]), skipped
            )
        else:
            yield Document(version, kind, metadata.name or "", metadata.namespace or "", source, raw)
