"""What is written today must be just what the newest frozen structs say. A change of layout needs a new version."""

import json

import msgspec
import numpy as np
import pytest
from msgspec import inspect

from ebops.formats import envelope, version_1, version_5, version_7
from ebops.options import Options
from ebops.results import _StoredModel
from ebops.rulebook.search import StoredRule
from ebops.storage.artifacts import Origin


def layout(kind):
    """A type as JSON sees it: fields and tags, but no names of classes and no limits on values."""
    if isinstance(kind, inspect.Metadata):
        return layout(kind.type)
    if getattr(kind, "cls", None) in (np.ndarray, version_1.Array):
        return "array"
    if isinstance(kind, inspect.StructType):
        return {
            "tag": (kind.tag_field, kind.tag),
            "fields": {field.encode_name: layout(field.type) for field in kind.fields},
        }
    if isinstance(kind, inspect.UnionType):
        return sorted(json.dumps(layout(member), sort_keys=True) for member in kind.types)
    parts = [getattr(kind, name) for name in ("item_type", "key_type", "value_type") if hasattr(kind, name)]
    parts += getattr(kind, "item_types", ())
    return [type(kind).__name__, *map(layout, parts), *getattr(kind, "values", ())]


@pytest.mark.parametrize(("kind", "live"), [("model", _StoredModel), ("origin", Origin | None), ("rule", StoredRule)])
def test_the_live_classes_store_the_newest_frozen_layout(kind, live):
    assert layout(inspect.type_info(live)) == layout(inspect.type_info(version_7.DOCUMENTS[kind]))


def test_a_live_class_with_another_field_has_another_layout():
    wider = msgspec.defstruct("Wider", [("novelty", int, 0)], bases=(Options,), frozen=True, kw_only=True)
    assert layout(inspect.type_info(wider)) != layout(inspect.type_info(version_5.Options))


def test_a_stored_document_keeps_its_own_defaults_when_the_live_ones_change():
    class LaterMix(msgspec.Struct):
        gamma: float
        supports: list[int] | None = None

    stored = {"[]": {"gamma": 0.5, "stretch": {"shape": [1], "values": [1.0]}}}
    document = json.dumps({"format": "ebops.mix", "version": 2, "content": stored}).encode()
    assert envelope.decode("mix", document, dict[str, LaterMix], source="here") == {"[]": LaterMix(0.5, [])}
