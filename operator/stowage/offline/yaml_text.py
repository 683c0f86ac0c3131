"""YAML as kubectl reads and writes it, with the checks that must come before a parser expands anything."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import ryaml
import yaml

MAX_YAML_BYTES = 256 * 2**20
MAX_ALIAS_GROWTH = 16 * 2**20

_STRINGS = re.compile(
    r" (?<=[:-] )(?=(?:=|<<|[-+]?0[xb]_+|\.\d+_[\d_]*)(?:[,}]|\r?$)|\d{4}-\d\d?-\d[-+\d:.TtZ ]*\r?$)",
    re.MULTILINE,
)
"""Before a bare word that is a string to kubectl, and to YAML 1.1 a reserved word, a number or a date."""

_UNSEEN_CAUSES = {
    r"^ *\t": "is indented with a tab, and YAML allows only spaces",
    "\N{NO-BREAK SPACE}": "has a no-break space; type an ordinary one in its place",
    r"^```": "is a Markdown fence; delete it",
}

_PIECE = 2**18
"""About how many bytes are parsed at once."""
_Span = tuple[int, int]
_DOCUMENT_START = re.compile(rb"^---\s", re.MULTILINE)
_ITEMS = re.compile(rb"^items:[ \t]*(?:#.*)?\r?\n(?:[ \t]*(?:#.*)?\r?\n)*+(?= *-\s)", re.MULTILINE)
_TOP_LEVEL_KEY = re.compile(rb"^(?![\s#]|-\s|\Z)", re.MULTILINE)


def to_json(data: bytes | bytearray) -> bytearray:
    """One line of JSON for each document in UTF-8 `data`. Raises ValueError.

    The parser needs about fifteen times the text's size in memory, so it is given a piece at a time: some
    documents, or some items of a long list. Text with aliases is parsed whole, since they cross pieces.
    """
    if len(data) > MAX_YAML_BYTES:
        raise ValueError(f"larger than the limit of {MAX_YAML_BYTES >> 20} MiB for YAML; use JSON")
    output = bytearray()
    whole = _uses_aliases(data)
    for start, end in [(0, len(data))] if whole else _pieces(data, 0, len(data), _DOCUMENT_START):
        if not whole and (items := _long_list(data, start, end)):
            _convert_with_long_list(data, start, end, items, output)
        else:
            output += _lines(_load(data, start, end))
    return output


def _pieces(data: bytes | bytearray, start: int, end: int, boundary: re.Pattern[bytes]) -> Iterator[_Span]:
    while start < end:
        following = boundary.search(data, start + _PIECE, end)
        stop = following.start() if following else end
        yield start, stop
        start = stop


def _long_list(data: bytes | bytearray, start: int, end: int) -> _Span | None:
    """Where the top-level `items` of the piece's last document are, if they are too long to parse at once."""
    last = max((each.start() for each in _DOCUMENT_START.finditer(data, start, end)), default=start)
    if not (key := _ITEMS.search(data, last, end)):
        return None
    following = _TOP_LEVEL_KEY.search(data, key.end(), end)
    stop = following.start() if following else end
    return (key.end(), stop) if stop - key.end() > _PIECE else None


def _convert_with_long_list(
    data: bytes | bytearray, start: int, end: int, items: _Span, output: bytearray
) -> None:
    *earlier, document = _load(data, start, end, without=items)
    output += _lines(earlier)
    output += b'{"items":['
    indent = data[items[0] : data.index(b"-", items[0])]
    for piece in _pieces(data, *items, re.compile(rb"^%b-\s" % bytes(indent), re.MULTILINE)):
        [some] = _load(data, *piece)
        output += _dumps(some)[1:-1] + b","
    output[-1:] = b"]"
    del document["items"]
    output += b"," + _dumps(document)[1:] + b"\n" if document else b"}\n"


def _load(data: bytes | bytearray, start: int, end: int, without: _Span | None = None) -> list[Any]:
    """The documents in a span of `data`, less an inner span."""
    gap = without or (end, end)
    before, after = data[start : gap[0]], data[gap[1] : end]
    try:
        return _documents(before + after)
    except ValueError:
        if start == 0 and not without:
            raise
    # Fail again with a blank line for each line left out, so that the message counts lines as the file does.
    above, between = data.count(b"\n", 0, start), data.count(b"\n", *gap)
    return _documents(b"\n" * above + before + b"\n" * between + after)


def _documents(data: bytes | bytearray) -> list[Any]:
    text = _STRINGS.sub(" !!str ", data.decode())
    try:
        documents = [document for document in ryaml.loads_all(text) if document is not None]
    except ryaml.InvalidYamlError as error:
        raise ValueError(f"{_invalid(error)}{_unseen_cause(text, str(error))}") from None
    except (ValueError, LookupError, AttributeError):  # From converting a value, which the message quotes.
        raise ValueError("holds a value that is marked as a number, date or boolean and is none") from None
    if text.count("\nkind:") + text.startswith("kind:") > len(documents):
        raise ValueError("`kind` appears twice in one document; put a `---` line between objects")
    return documents


def _lines(documents: list[Any]) -> bytes:
    return b"".join(_dumps(document) + b"\n" for document in documents)


def _dumps(value: object) -> bytes:
    try:
        return json.dumps(value, default=msgspec.to_builtins, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError) as error:
        raise ValueError(f"holds a value that JSON cannot, so quote it: {error}") from None


def _invalid(error: Exception) -> ValueError:
    """A password that starts with * or ! is taken for an alias or a tag, which the parser would name."""
    message = " ".join(str(error).split())
    advice = r"\1; quote any value that starts with *, & or !"
    without_values = re.sub(r"""(alias|anchor|tag) ['"].*""", advice, message)
    return ValueError(f"not valid JSON or YAML: {without_values}")


def _unseen_cause(text: str, message: str) -> str:
    """Text that is pasted from a page or a chat often has a fault that cannot be seen in an editor."""
    numbers = [int(number) for number in re.findall(r"line (\d+)", message)] or [1]
    first, last = max(min(numbers) - 1, 1), max(numbers)
    for number, line in enumerate(text.split("\n", last)[first - 1 : last], first):
        for pattern, cause in _UNSEEN_CAUSES.items():
            if re.search(pattern, line):
                return f". Line {number} {cause}"
    return ""


def _uses_aliases(data: bytes | bytearray) -> bool:
    """Also refuses aliases that stand for too much. Most text is cleared by its lack of an anchor's name."""
    anchors = {bytes(name) for name in re.findall(rb"&(?<![\w>&]&)([\w-]+)", data)}
    if anchors.isdisjoint(map(bytes, re.findall(rb"\*([\w-]+)", data))):
        return False
    try:
        return _alias_growth(bytes(data)) > 0
    except yaml.YAMLError as error:
        raise _invalid(error) from None


def _alias_growth(text: bytes) -> int:
    """Add up the text that aliases stand for, without building it."""
    sizes: dict[str | None, int] = {}
    entered: list[tuple[str | None, int]] = []
    position = growth = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.AliasEvent):
            growth += sizes.get(event.anchor, 0)
            if growth > MAX_ALIAS_GROWTH:
                raise ValueError(f"YAML aliases add more than the limit of {MAX_ALIAS_GROWTH >> 20} MiB")
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 2
            position += len(event.value) + 2
        elif isinstance(event, yaml.CollectionStartEvent):
            sizes[event.anchor] = MAX_ALIAS_GROWTH + 1  # an alias inside its own anchor never ends
            entered.append((event.anchor, position + growth))
            position += 2
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = entered.pop()
            sizes[anchor] = position + growth - start
    return growth


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Go reads more bare words as numbers or booleans than Python does: 1e3, 0o7, y, n.
        ambiguous = re.fullmatch(r"[-+.]?\d.*|[yYnN]", text)
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="'" if ambiguous else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def dump(documents: Iterable[object]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=120)
