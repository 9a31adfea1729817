import pytest
from kaggle_stand_in import zipped

from harness import InputError
from harness.kaggle import unpacking
from harness.reading import limits


@pytest.fixture
def unpack(tmp_path):
    data = tmp_path / "data"

    def unpacked(content):
        (tmp_path / "all.zip").write_bytes(content if isinstance(content, bytes) else zipped(content))
        unpacking.unpack(tmp_path / "all.zip", data)
        return {f.relative_to(data).as_posix(): f.read_bytes() for f in data.rglob("*") if f.is_file()}

    return unpacked


def test_nested_zips_are_unpacked_and_clutter_is_left_out(unpack):
    inner = zipped({"train.csv": "a", "__MACOSX/._train.csv": "x", "more.ZIP": zipped({"side/b.csv": "b"})})
    files = {"cup/": "", "cup/train.csv.zip": inner, "./cup/test.csv": "c", ".DS_Store": "x"}
    assert unpack(files) == {"train.csv": b"a", "side/b.csv": b"b", "test.csv": b"c"}


def test_an_inner_zip_never_overwrites_a_neighbour(unpack):
    inner = zipped({"train.csv": "other"})
    assert unpack({"old.zip": inner, "train.csv": "a"}) == {"train.csv": b"a", "old.zip": inner}


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("name", ["../x.csv", "a/../../x.csv", "..\\x.csv", "{root}/x.csv", "C:/x.csv"])
def test_an_entry_outside_the_folder_is_refused(unpack, tmp_path, name, nested):
    files = {"train.csv": "a", name.format(root=tmp_path): "x"}
    with pytest.raises(InputError, match="would land outside the folder"):
        unpack({"inner.zip": zipped(files)} if nested else files)
    assert [file.name for file in tmp_path.rglob("*") if file.is_file()] == ["all.zip"]


def test_an_entry_is_not_written_through_a_link(unpack, tmp_path):
    for name in ("data", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "data" / "link").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="would land outside the folder"):
        unpack({"train.csv": "a", "link/x.csv": "x"})
    assert not list((tmp_path / "elsewhere").iterdir())


def test_the_limits_cover_all_levels_together(unpack, monkeypatch):
    parts = {f"{part}.zip": zipped({f"{part}.csv": "0" * 4000}) for part in "abc"}
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(InputError, match="unpacks to more than"):
        unpack(parts)
    monkeypatch.setattr(unpacking, "MAX_FILES", 4)
    with pytest.raises(InputError, match="more than 4 files"):
        unpack(parts)


def deeply_nested():
    content = zipped({"train.csv": "a"})
    for level in range(unpacking.MAX_NESTING + 1):
        content = zipped({f"{level}.zip": content})
    return content


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>", "cannot be unpacked"),
        (zipped({"train.csv": "new"})[:-30], "cannot be unpacked"),
        ({}, "holds no files"),
        ({"a": "x", "a/b": "x"}, "both a file and a folder"),
        (deeply_nested(), "nests zips more than 4 deep"),
    ],
    ids=["no zip", "truncated", "empty", "clash", "deep"],
)
def test_a_bad_archive_changes_nothing(unpack, tmp_path, content, message):
    unpack({"train.csv": "good"})
    with pytest.raises(InputError, match=message):
        unpack(content)
    assert [(f.name, f.read_text()) for f in (tmp_path / "data").iterdir()] == [("train.csv", "good")]
