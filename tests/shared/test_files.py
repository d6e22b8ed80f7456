import json
from pathlib import Path

import pytest

from coworld_shared.files import data_dir, write_json


@pytest.mark.parametrize(
    ("made", "root"),
    [
        (["p/.git"], "p"),
        (["p/.git", "p/.coworld-skills", "p/sub/.git"], "p"),
        (["p/.git", "p/sub/.git"], "p/sub"),
        (["p/.coworld-skills"], "p"),
        (["p/.coworld-skills", "p/sub/.git"], "p/sub"),
        ([], "p/sub"),
    ],
)
def test_data_is_kept_in_one_place_from_any_folder_of_a_project(tmp_path, monkeypatch, made, root):
    for folder in [*made, "p/sub"]:
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(tmp_path / "p/sub")
    assert data_dir() == Path(tmp_path, root, ".coworld-skills")


@pytest.mark.parametrize("value", [[], {}, [{}, [1.5, None]], 10**40, "é\n", "\ud800", float("nan")], ids=ascii)
def test_json_is_laid_out_as_the_standard_library_does(value):
    write_json(Path("a.json"), {"value": value})
    assert Path("a.json").read_text() == json.dumps({"value": value}, indent=1) + "\n"
