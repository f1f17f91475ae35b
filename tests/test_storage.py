"""Only storage.py changes the disk, and it replaces only what it can tell is ours."""

import ast
import os
import re
from pathlib import Path

import pytest

import duplex_sim
from duplex_sim import storage
from duplex_sim.errors import InputError

SOURCE = Path(duplex_sim.__file__).parent

WRITING_METHODS = {"write_text", "write_bytes", "unlink", "rmdir", "mkdir", "rename", "touch", "tofile"}
WRITING_METHODS |= {"symlink_to", "hardlink_to", "truncate"}
WRITING_FUNCTIONS = re.compile(
    r"shutil\.(?!which|get_terminal_size)\w+|tempfile\.(?!TemporaryFile)\w+|TemporaryDirectory|mk[ds]temp"
    r"|os\.(link|symlink|remove|replace|renames?|makedirs|removedirs)|(np|numpy)\.save\w*"
)
UNCHECKED = {"write_atomically", "copy_own", "replace_own", "remove_own", "GrowingFile"}
# These are handed paths by the user, so they write through `write_output`, `write_new` or `Run.write`.
COMMANDS = ("api", "cli", "figures", "live", "pytest_plugin", "replay", "report")


def modules():
    for path in sorted(SOURCE.rglob("*.py")):
        if (name := path.relative_to(SOURCE).as_posix()) != "storage.py":
            yield name, path.read_text(encoding="utf-8")


def writes_in(source):
    if not re.search("|".join([*WRITING_METHODS, WRITING_FUNCTIONS.pattern, r"open\(|FileIO"]), source):
        return  # parsing every module would take seconds
    for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
        name = ast.unparse(call.func)
        last = name.rpartition(".")[2]
        arguments = [*call.args[:2], *(word.value for word in call.keywords if word.arg == "mode")]
        modes = [each.value for each in arguments if isinstance(each, ast.Constant)]
        opens = last in ("open", "FileIO") and any(
            re.fullmatch(r"[rbt]*[wax+][bt+]*", str(mode)) for mode in modes
        )
        in_memory_or_nowhere = name in ("av.open", "wave.open") or "devnull" in name
        if (
            last in WRITING_METHODS
            or WRITING_FUNCTIONS.fullmatch(name)
            or (opens and not in_memory_or_nowhere)
        ):
            yield f"{call.lineno}: {name}"


@pytest.mark.parametrize(
    "line", ["p.write_text('')", "open(p, 'w')", "p.open(mode='r+b')", "shutil.rmtree(p)", "os.link(a, b)"]
)
def test_a_write_is_noticed(line):
    assert list(writes_in(line))


def test_no_other_module_writes():
    assert [f"{name}:{place}" for name, source in modules() for place in writes_in(source)] == []


def test_commands_never_write_without_the_check():
    unchecked = {
        name: UNCHECKED & set(re.findall(r"\w+", source))
        for name, source in modules()
        if name.startswith(COMMANDS)
    }
    assert {name: used for name, used in unchecked.items() if used} == {}


@pytest.mark.parametrize("name", ["results.csv", "report.html", "junit.xml", "summary.md", "conditions.svg"])
def test_a_name_of_ours_is_no_evidence(tmp_path, name):
    (path := tmp_path / name).write_text("<testsuites>call,status\nmine, about duplex-sim")
    (link := tmp_path / "link").symlink_to(path)
    for target in (path, link):
        with pytest.raises(InputError, match=re.escape(str(target))):
            storage.write_output(target, "new")
        storage.remove_output(target)
    assert path.read_text().endswith("about duplex-sim")


def test_any_file_that_we_wrote_is_replaced_until_someone_changes_it(tmp_path):
    storage.write_output(path := tmp_path / "new" / "plot.png", b"first")
    storage.write_output(path, b"second")
    assert path.read_bytes() == b"second"
    path.write_bytes(b"the user's")
    with pytest.raises(InputError, match="did not write"):
        storage.write_output(path, b"third")


def test_a_table_that_the_user_added_to_is_kept(tmp_path):
    storage.write_output(path := tmp_path / "table.md", f"<!-- {storage.MARK} -->\n")
    path.write_text(path.read_text() + "My notes")
    with pytest.raises(InputError, match="has changed"):
        storage.write_output(path, "new")


def test_a_link_to_our_file_is_followed_and_a_device_is_written_to(tmp_path):
    storage.write_output(path := tmp_path / "real.csv", "first")
    (link := tmp_path / "link.csv").symlink_to(path)
    storage.write_output(link, "second")
    assert (link.is_symlink(), path.read_text()) == (True, "second")
    storage.write_output(Path(os.devnull), "gone")
    assert not Path(os.devnull).is_file()


def test_a_failed_write_names_its_file_and_leaves_the_old_one(tmp_path):
    def pieces():
        yield "half"
        raise OSError(28, "No space left on device")

    storage.write_output(path := tmp_path / "a.csv", "whole")
    with pytest.raises(OSError, match="No space") as raised:
        storage.write_output(path, pieces())
    assert raised.value.filename == str(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["whole"]
