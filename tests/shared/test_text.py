import gzip
import zlib

import pytest

from coworld_shared.blobs import Blob
from coworld_shared.errors import InputError
from coworld_shared.policy import PolicyRef, pick_policy
from coworld_shared.secrets import without_secrets
from coworld_shared.text import decode, parse_json, parse_toml, read_json
from support import cli


def test_comments_and_trailing_commas_are_allowed_but_not_looked_for_inside_strings():
    text = '{ // why\n "url": "http://a/*b*/,]", /* c */ "n": [1, 2,],\n}'
    assert parse_json(text, "f") == {"url": "http://a/*b*/,]", "n": [1, 2]}


def test_json_copied_from_a_chat_with_its_fence():
    assert parse_json('```json\n{"a": "```"}\n```\n', "f") == {"a": "```"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{\n // note\n "a": 1\n "b": 2}', "line 4, column 2"),
        ("{\u201ca\u201d: 1}", "straight double quotes"),
        ('{"a": 1, "a": 2}', "'a' twice"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=["comma", "quotes", "twice", "deep"],
)
def test_what_is_ambiguous_gets_its_place_and_cause(text, words):
    with pytest.raises(InputError, match=words):
        parse_json(text, "body.json")


@pytest.mark.parametrize(
    ("typed", "name", "version"),
    [
        (" Rookie : V2 ", "Rookie", 2),
        ("a b:c:v10", "a b:c", 10),
        ("rookie:2", "rookie", 2),
        ("x:latest", "x:latest", None),
    ],
)
def test_policy_references_split_at_the_last_colon(typed, name, version):
    assert PolicyRef.parse(typed) == PolicyRef(name, version)


def test_a_bare_name_never_pools_versions():
    assert pick_policy("ROOKIE", [("1", "rookie:v1"), ("2", "other:v1")], "here") == "rookie:v1"
    with pytest.raises(InputError, match="rookie:v1 and rookie:v2"):
        pick_policy("rookie", [(None, "rookie:v1"), (None, "rookie:v2")], "here")


@pytest.mark.parametrize("pack", [zlib.compress, gzip.compress])
def test_compression_is_sniffed_and_a_cut_is_refused(pack, tmp_path):
    data = bytes(range(256)) * 20_000
    file = tmp_path / "f"
    file.write_bytes(pack(data))
    assert Blob(file).read() == data
    file.write_bytes(pack(data)[:-20])
    with pytest.raises(InputError, match="cut short"):
        Blob(file).read()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("[" * 70 + "]" * 70, "over 64 levels"),
        (" " * (9 << 20), "over 8 MB"),
        ('["' + '\\"' * 1_000_000, "not valid JSON"),
        ("/* " * 1_000_000, "not valid JSON"),
        ('{\n"a": 1,\n"a": 2}', "lines 2 and 3"),
    ],
    ids=["deep", "large", "open string", "open comment", "twice"],
)
def test_a_typed_file_beyond_the_limits_is_refused(tmp_path, content, words):
    (tmp_path / "f.json").write_text(content)
    with pytest.raises(InputError, match=words):
        read_json(tmp_path / "f.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_toml_as_people_save_it(encoding):
    text = "```toml\r\n  a\u00a0= \"é, }\"  // why\r\nb = { c = 'x//y', } # it's\r\nd = 2026-10-01\r\n```"
    assert parse_toml(decode(text.encode(encoding)), "f") == {"a": "é, }", "b": {"c": "x//y"}, "d": "2026-10-01"}


@pytest.mark.parametrize("command", [("request", "create", "-"), ("query", "WAREHOUSE", "-")])
def test_standard_input_has_the_limit_of_a_typed_file(command, sample_warehouse):
    words = [sample_warehouse if word == "WAREHOUSE" else word for word in command]
    assert "over 8 MB" in cli(*words, code=2, stdin="SELECT 1" + " " * (9 << 20)).stderr


def test_a_version_is_no_secret_whatever_its_policy_is_called():
    assert without_secrets("secret-agent:v3 had token:v3ry") == "secret-agent:v3 had token:<hidden>"
