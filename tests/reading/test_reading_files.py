"""Finding files, and reading them as people save them."""

import csv
import gzip
import io
import subprocess
import sys
from contextlib import nullcontext
from datetime import date
from itertools import chain, permutations

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kaggle_stand_in import zipped

from harness.base.errors import InputError
from harness.project.read_settings import ReadSettings
from harness.reading import limits, sources
from harness.reading.formats import open_source
from harness.reading.header import Expected
from harness.reading.ingest import read_dataset
from harness.reading.locate import locate
from harness.reading.text import read_text, require_plain_csv

CLEAN = 'id,name,size,y\n1,"Bö, ""Al""",1.5,a\n2,,20,b\n3,Cy Do,3,a\n'
TABLE = {
    "id": ["1", "2", "3"],
    "name": ['Bö, "Al"', None, "Cy Do"],
    "size": ["1.5", "20", "3"],
    "y": list("aba"),
}
HEADER, ROWS = CLEAN.split("\n", 1)
SETTINGS = ReadSettings(id="id", target="y")


def separated(separator):
    return CLEAN.replace(", ", "\0").replace(",", separator).replace("\0", ", ")


def saved(folder, content, name="train.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


SAVED_AS = {
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "bars": separated("|"),
    "spaces after separators": separated(", "),
    "spaces around values": separated(" , "),
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark and quotes": '\ufeff"id"' + CLEAN[2:],
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no final line end": CLEAN.rstrip(),
    "title": "Report on id and y\n\n" + CLEAN,
    "padded title": "y,,,\n,,,\n" + CLEAN,
    "title of two lines": '"Report\r\non sizes",,,\r\n' + CLEAN,
    "group names": "key,details,details,label\n" + CLEAN,
    "comments": "# Exported: today, at noon\n# Source: here\n" + CLEAN,
    "separator hint": "sep=;\n" + separated(";"),
    "empty rows": f"\n{HEADER}\n\n,,,\n{ROWS}  \n,,,\n\n",
    "short empty rows": f'{HEADER}\n,\n{ROWS}"",\n\t\n , ',
    "long empty row": f"{HEADER}\n , , , , , \n{ROWS}",
    "trailing separator and space": HEADER + "\n" + ROWS.replace("\n", ", \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows": HEADER + "\n" + ROWS.replace("\n", ",\n"),
    "trailing separator on the header": HEADER + ",\n" + ROWS,
    "trailing separator on one row": CLEAN.replace("b\n", "b,\n"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_each_way_of_saving_gives_the_clean_table(tmp_path, content):
    assert read_text(saved(tmp_path, content), ["ID", "Y"]).to_pydict() == TABLE


PLAIN = (
    "byte-order mark",
    "byte-order mark and quotes",
    "CRLF",
    "CR",
    "mixed line ends",
    "no final line end",
)


@pytest.mark.parametrize("way", SAVED_AS)
def test_only_a_plain_file_is_fit_for_a_leaderboard(tmp_path, way):
    with nullcontext() if way in PLAIN else pytest.raises(InputError, match="no plain CSV"):
        require_plain_csv(saved(tmp_path, SAVED_AS[way]), list(TABLE), 3)


def test_the_first_plausible_header_is_used_when_no_line_holds_the_names(tmp_path):
    assert read_text(saved(tmp_path, "Report\n" + separated(";")), ["other"]).to_pydict() == TABLE


def test_a_single_column_and_a_bare_header(tmp_path):
    assert read_text(saved(tmp_path, "y\nNew York\nSan Jose\n"), ["y"])["y"].to_pylist() == [
        "New York",
        "San Jose",
    ]
    assert read_text(saved(tmp_path, "id,y"), ["y"]).to_pydict() == {"id": [], "y": []}


@pytest.mark.parametrize(("inner", "line_end"), list(permutations(["\n", "\r\n", "\r"], 2)))
def test_a_line_break_in_a_name_is_not_taken_for_the_files_line_end(tmp_path, inner, line_end):
    path = saved(tmp_path, f'id,"a{inner}b"{line_end}1,x{line_end}2,y\n')
    assert read_text(path, ["id"]).to_pydict() == {"id": ["1", "2"], f"a{inner}b": ["x", "y"]}


def test_packed_files(tmp_path):
    assert read_text(saved(tmp_path, gzip.compress(CLEAN.encode()), "a.csv.gz")).to_pydict() == TABLE
    archive = zipped({"in/a.csv": CLEAN, "__MACOSX/in/._a.csv": "x"})
    assert read_text(saved(tmp_path, archive, "a.zip")).to_pydict() == TABLE
    pq.write_table(pa.table(TABLE), tmp_path / "a.parquet")
    archive = zipped({"a.parquet": (tmp_path / "a.parquet").read_bytes()})
    assert read_text(saved(tmp_path, archive, "a.parquet.zip")).to_pydict() == TABLE


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    path = saved(tmp_path, CLEAN.encode(encoding))
    with pytest.raises(InputError, match=r"train.csv, line [12] is not utf-8 text.*`encoding`"):
        read_text(path)
    assert read_text(path, encoding=encoding).to_pydict() == TABLE


BROKEN = {
    "short row": (b"7,a\n8,a,0\n", "line 102 has 2 cells where the table has 3"),
    "short row after empty ones": (b",\n \n7,a\n", "line 104 has 2 cells"),
    "long row": (b"7,a,b,0\n", "line 102 has 4 cells"),
    "open quote": (b'7,a,"0\n8,b,1\n', "line 102 opens a quote"),
    "open quote in the last cell": (b'7,a,"0\n', "line 102 opens a quote"),
    "cut inside the last cell": (b'7,a,"0', "line 102 opens a quote"),
    "cut in the last cell's second line": (b'7,a,"one\ntw', "line 102 opens a quote"),
    "cut after an irregular row": (b'6,a,0,\n7,a,"0', "line 103 opens a quote"),
    "open quote in the first cell": (b'"7,a,0\n8,b,1\n', "line 102 opens a quote"),
    "two stray quotes": (b'7,"a,0\n8,"b,1\n', "line 102 opens a quote"),
    "late foreign byte": (b"7,\xe9,0\n", "line 102 is not utf-8"),
    "totals": (b"Total,,50\n", "line 102 is a row of totals"),
    "huge line": (b"7," + b"a" * 20_000_001 + b",0\n", "line 102 is over the limit"),
    "very long row": (b'6,"a\nb",0\n\n7,a,b,c,d,e,f,0\n', "line 105 has . cells"),
}


@pytest.mark.parametrize(("ending", "message"), BROKEN.values(), ids=BROKEN)
def test_a_broken_row_is_named_by_its_line(tmp_path, ending, message):
    path = saved(tmp_path, b"id,x,y\n" + b"".join(b"r%d,a,0\n" % row for row in range(100)) + ending)
    with pytest.raises(InputError, match=message):
        read_dataset(locate(path, SETTINGS, tmp_path), SETTINGS, tmp_path / "dataset")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv.gz", gzip.compress(b"id,y\n" + b"1,2\n" * 9999)[:-20], "cannot be unpacked"),
        ("a.zip", b"id,y\n", "cannot be unpacked"),
        ("a.zip", zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "holds 2 tables"),
        ("a.parquet", b"id,y\n", "not a readable Parquet file"),
        ("a.xlsx", b"PK", "not a readable workbook"),
        ("a.csv", ",".join(f"c{n}" for n in range(20_001)), "the limit is 20,000"),
    ],
    ids=["cut gzip", "false zip", "two tables", "false Parquet", "false workbook", "too wide"],
)
def test_unreadable_files(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_text(saved(tmp_path, content, name))


def test_an_archive_that_unpacks_out_of_proportion_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ANY_RATIO_BELOW_BYTES", 1000)
    text = "id,y\n" + "1,1\n" * 1_000_000
    for name, content in {"a.csv.gz": gzip.compress(text.encode()), "a.zip": zipped({"a.csv": text})}.items():
        with pytest.raises(InputError, match="unpacks to more than"):
            read_text(saved(tmp_path, content, name))


CELLS = st.text('ab1,;\t" \n\ré', max_size=8)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=30),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_cells_are_read_as_written_across_blocks(tmp_path_factory, rows, separator, quoting):
    rows = [(str(number), *row) for number, row in enumerate(rows)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("id", "a", "b"), *rows])
    path = saved(tmp_path_factory.getbasetemp(), text.getvalue(), "cells.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "BATCH_BYTES", 100)
        table = read_text(path, ["id", "a"])
    assert [tuple(row.values()) for row in table.to_pylist()] == [
        tuple(cell.strip() or None for cell in row) for row in rows
    ]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("empty", [",", "  ", ",,,"])
def test_a_late_empty_row_costs_no_other_row_and_no_line_of_a_cell(tmp_path, monkeypatch, empty, line_end):
    monkeypatch.setattr(sources, "BATCH_BYTES", 20_000)
    note = f"one\n{empty}\ntwo"
    lines = [f'{row}.5,{row},"{note}",{row % 2}\n' for row in range(6000)]
    for position, line in {10: ",,,", 20: "", 5000: empty, 5500: empty}.items():
        lines[position] += line + "\n"
    saved(tmp_path, "x,id,note,y\n1,2,3,4\n", "a1.csv")
    path = saved(tmp_path, "".join(["x,id,note,y\n", *lines]).replace("\n", line_end), "a[1]'.csv")
    dataset = read_dataset(locate(path, SETTINGS, tmp_path), SETTINGS, tmp_path / "dataset")
    table = pq.read_table(dataset.paths[0])
    assert table["x"].to_pylist() == [row + 0.5 for row in range(6000)]
    assert table["note"].unique().to_pylist() == [note.replace("\n", line_end)]


def test_line_ends_may_change_late_and_two_readers_may_share_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "BATCH_BYTES", 20_000)
    for ends in permutations(["\n", "\r\n", "\r"], 2):
        rows = "".join(f"{row},{row}{ends[row >= 5000]}" for row in range(6000))
        source = open_source(saved(tmp_path, f"id,y{ends[0]}{rows},,, \n"), "utf-8", Expected(["id"]))
        for reader in [chain([next(each)], each) for each in (source.batches(), source.batches())]:
            assert pa.Table.from_batches(reader)["y"].to_pylist() == list(map(str, range(6000)))


def test_a_workbook_reads_as_its_first_sheet(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["Report"],
        [],
        ["id", "day", "size", "y"],
        ["007", date(2024, 2, 1), 1.5, "NA"],
        [8, None, 20, "b"],
    ]:
        book.active.append(row)
    book.save(tmp_path / "train.xlsx")
    table = read_text(locate(tmp_path, SETTINGS, tmp_path).train, ["id"])
    assert table.to_pydict() == {
        "id": ["007", "8"],
        "day": ["2024-02-01", None],
        "size": ["1.5", "20"],
        "y": ["NA", "b"],
    }


@pytest.mark.parametrize("name", ["train", "train.parquet"])
def test_a_parquet_folder_is_one_table(tmp_path, name):
    for number, shop in enumerate(["a", "b"]):
        shard = tmp_path / name / f"shop={shop}" / f"part-0000{number}-1f0c.c000.snappy.parquet"
        shard.parent.mkdir(parents=True)
        pq.write_table(pa.table({"id": [number], "y": [0.5]}), shard)
        shard.with_name(f".{shard.name}.crc").write_bytes(b"crc")
    (tmp_path / name / "_SUCCESS").touch()
    for location in (tmp_path, tmp_path / name):
        table = read_text(locate(location, SETTINGS, tmp_path).train)
        assert table.to_pydict() == {"id": ["0", "1"], "y": ["0.5", "0.5"], "shop": ["a", "b"]}


def test_a_side_table_split_into_a_train_and_a_test_file_is_one(tmp_path):
    for name, content in {
        "train": CLEAN,
        "visits_train": "id,n\n1,5\n",
        "visits_test": "N;id\n6;2\n",
    }.items():
        saved(tmp_path, content, f"{name}.csv")
    saved(tmp_path, "id\n2\n", "test.csv")
    assert locate(tmp_path, SETTINGS, tmp_path).others == {
        "visits": (tmp_path / "visits_train.csv", tmp_path / "visits_test.csv")
    }
    (tmp_path / "test.csv").write_text("id,size\n4,1\n")
    listed = ReadSettings(
        id="id", target="y", files={"tables": {"visits": ["visits_train.csv", "visits_test.csv"]}}
    )
    dataset = read_dataset(locate(tmp_path, listed, tmp_path), listed, tmp_path / "dataset")
    assert pq.read_table(dataset.directory / dataset.tables["visits"]).to_pydict() == {
        "id": ["1", "2"],
        "n": [5, 6],
    }


def found(folder, names, location=".", **files):
    for name in names:
        saved(folder, zipped({"a.csv": CLEAN}) if name.endswith(".zip") else CLEAN, name)
    located = locate(folder / location, ReadSettings(target="y", files=files), folder)
    return [path.name for path in located.by_role.values()]


@pytest.mark.parametrize(
    ("names", "ignored"),
    [
        (["Train.CSV", "TEST.tsv.gz", "sampleSubmission.csv"], ["data_description.txt", "answers.csv"]),
        (["train.parquet", "test.csv.zip", "gender_submission.csv"], ["train_labels.csv"]),
        (["train.csv", "test.csv"], ["train.csv.zip", "old_test.csv"]),
        (["application_train.csv", "application_test.csv"], ["bureau.csv"]),
        (["heart.dat"], ["README.txt", "heart.answers.csv", ".hidden.csv"]),
    ],
)
def test_files_are_found_by_their_usual_names(tmp_path, names, ignored):
    assert found(tmp_path, names + ignored) == names


def test_named_files_come_first_and_one_file_stands_alone(tmp_path):
    names = ["a.csv", "B.csv", "train.csv", "test.csv"]
    assert found(tmp_path, names, train="a.csv", extra=["b.csv"]) == ["a.csv", "test.csv", "B.csv"]
    assert found(tmp_path, names, "train.csv") == ["train.csv"]


@pytest.mark.parametrize(
    ("names", "keywords", "message"),
    [
        (["train.csv", "train.parquet"], {}, r"\[files\] train = "),
        (["a.csv", "b.csv"], {}, r"\[files\] train = "),
        (["test.csv", "answers.csv"], {}, "no training file"),
        (["train.csv"], {"test": "tset.csv"}, r"no file 'tset.csv', which `test` under \[files\]"),
        ([], {"location": "nowhere"}, "nowhere does not exist"),
    ],
)
def test_what_the_names_leave_open_is_asked(tmp_path, names, keywords, message):
    with pytest.raises(InputError, match=message):
        found(tmp_path, names, **keywords)


def test_a_zip_of_the_competition_is_unpacked_inside_the_cache(tmp_path):
    members = {"../../train.csv": CLEAN, "data/test.csv": "id\n1\n", "answers.csv": "id\n"}
    archive = saved(tmp_path, zipped(members), "download.zip")
    files = locate(archive, SETTINGS, tmp_path / "cache")
    assert (files.train.read_bytes(), files.test.read_text()) == (CLEAN.encode(), "id\n1\n")
    assert sorted(tmp_path.glob("cache/*/*")) == sorted([files.train, files.test])
    assert locate(tmp_path, SETTINGS, tmp_path / "cache") == files


def test_locating_imports_nothing_heavy():
    code = "import sys, harness.reading.locate; print({'numpy', 'pyarrow', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
