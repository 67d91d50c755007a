import pytest

from lob_pipeline.errors import LobError
from lob_pipeline.stages.trading.strategies import running
from lob_pipeline.store.code import code_revision, code_revisions, load_code
from lob_pipeline.store.folder import DataFolder
from lob_pipeline.user_code import is_user_name

MINE = "from my_numbers import N\nclass Mine(dict):\n    n = N\n    def fail(self):\n        return 1 / 0\n"


def folder_with(root, **modules):
    (root / "code").mkdir(parents=True, exist_ok=True)
    for name, text in modules.items():
        (root / "code" / f"{name}.py").write_text(text)
    return DataFolder(root)


def test_only_module_and_class_is_a_users_name():
    assert all(map(is_user_name, ["mine:Model", "a.b_2:C"]))
    assert not any(map(is_user_name, ["ladder", "21:00-23:00", "../x:Y", "a:b:c", "mine:", "mine:A\n"]))


def test_an_edit_of_an_imported_file_changes_the_revision_and_the_loaded_class(tmp_path):
    folder = folder_with(tmp_path / "a", mine=MINE, my_numbers="N = 1")
    first = code_revision(folder, "mine:Mine")
    assert load_code(folder, "mine:Mine", dict, first).n == 1
    folder_with(folder.root, my_numbers="N = 2")
    assert code_revision(folder, "mine:Mine") != first
    assert load_code(folder, "mine:Mine", dict).n == 2
    with pytest.raises(LobError, match="edited while the command ran"):
        load_code(folder, "mine:Mine", dict, first)
    other = folder_with(tmp_path / "b", mine=MINE, my_numbers="N = 3")
    assert load_code(other, "mine:Mine", dict).n == 3


def test_a_missing_or_broken_module_keeps_its_last_revision(tmp_path):
    folder = folder_with(tmp_path, mine=MINE, my_numbers="N = 1")
    revision = code_revision(folder, "mine:Mine")
    folder_with(tmp_path, mine="class (")
    assert code_revisions(folder) == {"mine": revision}
    with pytest.raises(LobError, match="not valid Python"):
        load_code(folder, "mine:Mine", dict)
    (tmp_path / "code" / "mine.py").unlink()
    assert code_revision(folder, "mine:Mine") == revision
    with pytest.raises(LobError, match=r"no module 'never_seen'. Save it as .*code/never_seen.py"):
        code_revision(folder, "never_seen:Mine")


def test_errors_name_the_cause(tmp_path):
    folder = folder_with(tmp_path, mine=MINE, my_numbers="N = 1", broken="\nimport no_such_library", json="A = dict")
    for name, base, message in [
        ("mine:Mien", dict, "Did you mean 'Mine'"),
        ("mine:Mine", list, "must be a subclass of builtins.list"),
        ("broken:A", dict, r"no_such_library.*broken.py, line 2"),
        ("json:A", dict, "also the name of a library"),
    ]:
        with pytest.raises(LobError, match=message):
            load_code(folder, name, base)
    with pytest.raises(LobError, match=r"ZeroDivisionError.*mine.py, line 5"), running(folder, "mine:Mine"):
        load_code(folder, "mine:Mine", dict)().fail()
