"""From what a user names on the command line to text that may hold objects. Failures raise `ValueError`.

Users bring directories, gzipped dumps and the output of `kubectl cluster-info dump`. They also bring things
that hold no objects, such as a saved table, and those are refused here with their cause.
"""

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

MAX_BYTES = 1024 * 2**20
STDIN = "-"
SAVE_OBJECTS = "Save the objects themselves, as with `kubectl get nodes,pods -A -o json`"

_BLOCK = 2**20
_SUFFIXES = (".json", ".yaml", ".yml")
"""What `kubectl -f` reads in a directory."""
_UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

_LOGS_START = b"==== START logs for "
_LOGS = re.compile(
    rb"^==== START logs for (container \S+ of pod \S+) ====\r?\n.*?(?:==== END logs for \1 ====|(\Z))",
    re.DOTALL | re.MULTILINE,
)
"""What `kubectl cluster-info dump` prints between its lists (kubectl's cmd/clusterinfo)."""

_NOT_OBJECTS = {
    rb"\s*(NAMESPACE|NAME|LAST SEEN)[ \t]{2,}[A-Z]": f"this is a table that kubectl printed. {SAVE_OBJECTS}",
    rb"\s*Name:[ \t]{2,}\S+\r?\n[A-Z][\w ]+:": f"this is the output of `kubectl describe`. {SAVE_OBJECTS}",
    rb"PK\x03\x04|(?s:.{257})ustar[\0 ]": "this is an archive. Unpack it, and name the directory",
    rb"\xfd7zXZ|\x28\xb5\x2f\xfd|BZh[1-9]1AY": "this is xz, zstd or bzip2 data, and only gzip is read",
}


def in_directory(directory: Path, recursive: bool) -> tuple[list[Path], list[Path]]:
    """The files to read, in order, and the subdirectories that have more but are not read.

    As in kubectl, subdirectories are read only on request. A dump's always are, since its pods are there.
    """
    recursive = recursive or is_dump_directory(directory)
    files, passed_over = [], []
    for folder, subfolders, names in os.walk(directory, onerror=_raise):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        found = [Path(folder, name) for name in sorted(names) if name.removesuffix(".gz").endswith(_SUFFIXES)]
        if recursive or Path(folder) == directory:
            files += found
        elif found:
            passed_over.append(Path(folder))
            break
    return files, passed_over


def is_dump_directory(directory: Path) -> bool:
    """Whether `kubectl cluster-info dump --output-directory` wrote it."""
    return any(directory.glob("nodes.*")) and any(directory.glob("*/replication-controllers.*"))


def _raise(error: OSError) -> None:
    raise error


def read_bytes(path: str) -> bytearray:
    """A file's content, or standard input's, with any gzip compression undone. Also raises `OSError`."""
    with nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb") as file:
        data = _up_to_the_limit(file)
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        return _up_to_the_limit(gzip.GzipFile(fileobj=io.BytesIO(data)))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"the gzip data is damaged or cut short: {error}") from None


def _up_to_the_limit(file: BinaryIO | gzip.GzipFile) -> bytearray:
    data = bytearray()
    while block := file.read(_BLOCK):
        data += block
        if len(data) > MAX_BYTES:
            raise ValueError(f"larger than the limit of {MAX_BYTES >> 20} MiB")
    return data


def object_text(data: bytes | bytearray) -> tuple[bytes | bytearray, bool]:
    """The JSON or YAML in `data` as UTF-8, and whether it came from `kubectl cluster-info dump`."""
    if data.startswith(_UTF16_BOMS):  # PowerShell's `>` saves this.
        try:
            data = data.decode("utf-16").encode()
        except UnicodeDecodeError:
            raise ValueError("it is not valid UTF-16; save the file as UTF-8") from None
    elif data.startswith(codecs.BOM_UTF8):
        data = data[len(codecs.BOM_UTF8) :]
    for start, cause in _NOT_OBJECTS.items():
        if re.match(start, data):
            raise ValueError(cause)
    logs = 0
    if _LOGS_START in data:
        data, logs = _LOGS.subn(_blank_lines, data)
    _check_utf8(data)
    return data, logs > 0


def _blank_lines(log: re.Match[bytes]) -> bytes:
    """As many as the log had, so that an error further on names the right line."""
    if log[2] is not None:
        raise ValueError("the dump ends in the middle of a container's log; it is cut short")
    return b"\n" * log[0].count(b"\n")


def _check_utf8(data: bytes | bytearray) -> None:
    """A block at a time, because text with one emoji in it takes four bytes a character."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    for start in range(0, len(data), _BLOCK):
        try:
            decoder.decode(data[start : start + _BLOCK], final=start + _BLOCK >= len(data))
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, start + error.start) + 1
            raise ValueError(f"line {line} is not UTF-8; save the file as UTF-8") from None
