"""Versioned JSON, the form in which models and stage outputs are stored."""

from typing import Any

import msgspec
import numpy as np

from ebops.errors import StorageError
from ebops.formats import version_1, version_7

FORMAT_VERSION = 7  # of models, artifacts and rules


class _Document(msgspec.Struct):
    format: str
    version: int
    content: msgspec.Raw


def encode(kind: str, content: Any) -> bytes:
    """Wrap structs, arrays and built-in values in a document that names its kind and version.

    Arrays come back as floats, and NaN and the infinities all come back as NaN.
    """
    raw = msgspec.Raw(msgspec.json.encode(content, enc_hook=_encode_array))
    return msgspec.json.encode(_Document(f"ebops.{kind}", FORMAT_VERSION, raw))


def decode(kind: str, document: bytes, content_type: Any, *, source: object) -> Any:
    """Read what `encode` wrote. `source` names the file in messages."""
    try:
        envelope = msgspec.json.decode(document, type=_Document)
        if envelope.format != f"ebops.{kind}":
            raise StorageError(f"{source} holds {envelope.format!r}, not 'ebops.{kind}'.")
        if envelope.version > FORMAT_VERSION:
            raise StorageError(f"{source} has format version {envelope.version}. Upgrade ebops to read it.")
        if kind == "manifest":  # its structs are frozen themselves, and its fingerprint covers it as it was written
            return msgspec.json.decode(envelope.content, type=content_type)
        content = envelope.content
        if envelope.version == 1:
            content = msgspec.Raw(msgspec.json.encode(version_1.upgrade(kind, content)))
        return as_live(kind, content, content_type)
    except msgspec.DecodeError as error:
        raise StorageError(f"{source} is damaged, or is no ebops {kind}: {error}.") from None


def as_live(kind: str, content: msgspec.Raw, live_type: Any) -> Any:
    """Stored content in today's classes. It passes through the frozen structs, so that its meaning can't drift."""
    frozen = version_7.read(kind, content)
    return msgspec.json.decode(msgspec.json.encode(frozen), type=live_type, dec_hook=_decode_array)


def _encode_array(value: np.ndarray | np.generic) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return {"shape": value.shape, "values": value.ravel().tolist()}


def _decode_array(_: type, stored: dict[str, Any]) -> np.ndarray:
    return np.array(stored["values"], dtype=float).reshape(stored["shape"])
