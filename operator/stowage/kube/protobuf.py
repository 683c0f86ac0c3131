"""The little that we do with Kubernetes' protobuf form: read a refusal, and set an object's finalizers.

The API server compares a claim's opaque parameters byte for byte, yet any patch or JSON reply respells them.
So a claim that was sent with spaces in its JSON can get a finalizer only through a protobuf read and update.
"""

from collections.abc import Iterator, Mapping
from typing import Any

PROTOBUF = "application/vnd.kubernetes.protobuf"
MAGIC = b"k8s\x00"
_OBJECT, _METADATA = 2, 1
_UID, _RESOURCE_VERSION, _FINALIZERS = 5, 6, 14
_STATUS_MESSAGE = 3
_VARINT, _BYTES = 0, 2


def status_message(status: bytes) -> str:
    return _value(_value(status.removeprefix(MAGIC), _OBJECT), _STATUS_MESSAGE).decode(errors="replace")


def with_finalizers(message: bytes, metadata: Mapping[str, Any]) -> bytes:
    """Every other byte stays as it is.

    `metadata` has the `finalizers`, and the `uid` and `resourceVersion` that the update holds for.
    """
    envelope = message.removeprefix(MAGIC)
    body = _value(envelope, _OBJECT)
    stated = {
        _UID: [metadata["uid"].encode()],
        _RESOURCE_VERSION: [metadata["resourceVersion"].encode()],
        _FINALIZERS: [each.encode() for each in metadata["finalizers"]],
    }
    body = _replaced(body, {_METADATA: [_replaced(_value(body, _METADATA), stated)]})
    return MAGIC + _replaced(envelope, {_OBJECT: [body]})


def _value(message: bytes, number: int) -> bytes:
    return b"".join(value for each, _, value in _fields(message) if each == number)


def _replaced(message: bytes, values: Mapping[int, list[bytes]]) -> bytes:
    kept = [whole for number, whole, _ in _fields(message) if number not in values]
    added = [
        _varint(number << 3 | _BYTES) + _varint(len(it)) + it for number in values for it in values[number]
    ]
    return b"".join(kept + added)


def _fields(message: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each field's number, all its bytes, and its value if that is a string or message."""
    start = 0
    while start < len(message):
        key, position = _read_varint(message, start)
        size, position = _read_varint(message, position)
        end = position + size * (key & 7 == _BYTES)
        if key & 7 not in (_VARINT, _BYTES) or end > len(message):
            raise ValueError("the reply is not a Kubernetes protobuf message")
        yield key >> 3, message[start:end], message[position:end]
        start = end


def _read_varint(message: bytes, start: int) -> tuple[int, int]:
    number = 0
    for place, byte in enumerate(message[start : start + 10]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return number, start + place + 1
    raise ValueError("the reply is not a Kubernetes protobuf message")


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
