"""One schema over all rows of all files: ids, kinds, targets, and new rows under that schema."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.base.errors import InputError
from harness.project.read_settings import ReadSettings
from harness.reading import sources
from harness.reading.dataset import ID, ROW, Dataset
from harness.reading.ingest import read_dataset, read_rows
from harness.reading.locate import locate

SHARED_DATA = Path(__file__).parents[3] / "shared" / "data"


@dataclass
class Read:
    dataset: Dataset
    settings: ReadSettings

    def __getitem__(self, name):
        return pa.concat_tables(map(pq.read_table, self.dataset.paths))[name].to_pylist()

    def new_rows(self, text):
        path = self.dataset.directory.parent / "new.csv"
        path.write_text(text)
        return read_rows(path, self.dataset, self.settings).to_pydict()


def read(folder, train, test=None, others=None, **settings):
    """Files are given as text, bytes or Arrow tables."""
    data = folder / f"data{len(list(folder.iterdir()))}"
    data.mkdir()
    for stem, content in {"train": train, "test": test, **(others or {})}.items():
        if isinstance(content, pa.Table):
            pq.write_table(content, data / f"{stem}.parquet")
        elif content is not None:
            (data / f"{stem}.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    settings = ReadSettings(**{"id": "id", "target": "y"} | settings)
    return Read(read_dataset(locate(data, settings, folder), settings, data / "dataset"), settings)


def column(*values, separator=","):
    """A file whose column x holds `values`."""
    rows = [("id", "x", "y"), *((row, f'"{value}"', row % 2) for row, value in enumerate(values))]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(sources, "BATCH_BYTES", 4096)


def test_ids_come_back_byte_for_byte(tmp_path):
    ids = ["007", "07", "7", "7.0", "NA", "1234567890123456789", "1234567890123456788"]
    result = read(tmp_path, "id,x,y\n" + "".join(f"{each},1,0\n" for each in ids), "id,x\n7,2\n")
    assert result[ID] == result["id"] == [*ids, "7"]
    assert result[ROW] == list(range(8))
    assert result.dataset.kinds == {"id": "id", "x": "number"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,1,0\n\n2,1,0\n1,1,1\n", "repeats: '1' on line 2, '1' on line 5"),
        ("a,1,0\n1,1,0\na,1,1\n", "repeats: 'a' on line 2, 'a' on line 4"),
        ("1,1,0\n ,1,0\n", "is blank on line 3"),
    ],
)
def test_repeated_or_blank_ids_are_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=f"train.csv: the id 'id' {message}"):
        read(tmp_path, "id,x,y\n" + rows)


def test_an_id_repeated_in_a_later_batch_is_found(tmp_path, small_batches):
    with pytest.raises(InputError, match="'5' on line 7, '5' on line 3003"):
        read(tmp_path, column(*range(3000)) + "word,1,0\n5,1,0\n")


def test_a_timestamp_id_is_also_a_date(tmp_path):
    result = read(tmp_path, "id,x,y\n2011-01-01 05:00:00,1,0\n", "id,x\n2011-01-20 00:00:00,1\n")
    assert result[ID] == ["2011-01-01 05:00:00", "2011-01-20 00:00:00"]
    assert result["id"] == [datetime(2011, 1, 1, 5), datetime(2011, 1, 20)]


def test_rows_are_numbered_without_an_id(tmp_path):
    result = read(tmp_path, "x,y\n5,0\n6,1\n", "x\n7\n", id=None)
    assert result[ID] == result["id"] == ["1", "2", "1"]
    assert result.new_rows("x\n8\n") == {ID: ["1"], "id": ["1"], "x": [8]}


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (["1", "NA", "", "2.5", "nan", "?", "None"], "number", [1, None, None, 2.5, None, None, None]),
        (["NA", "None", "", "Gd"], "category", ["NA", "None", None, "Gd"]),
        (["True", "false", "", "TRUE"], "number", [1, 0, None, 1]),
        (["inf", "1e300", "+3", ".5"], "number", [float("inf"), 1e300, 3, 0.5]),
        (["1,234.5", "\u22122", "(3.5)", "4.5-"], "number", [1234.5, -2, -3.5, -4.5]),
        (["1,234", "12"], "number", [1234, 12]),
        (["0", "0.5", "10"], "number", [0, 0.5, 10]),
        (["1234567890123456789", "", "5"], "category", ["1234567890123456789", None, "5"]),
        (["01234", "NA", "98765"], "category", ["01234", "NA", "98765"]),
        (["0", "1", "2", "3+"] * 10, "category", ["0", "1", "2", "3+"] * 10),
        (["1.2.10", "1.3.11"], "category", ["1.2.10", "1.3.11"]),
        (["", ""], "number", [None, None]),
        (["the first few words", "and some more"], "text", ["the first few words", "and some more"]),
        (["the same few words"] * 3, "category", ["the same few words"] * 3),
    ],
)
def test_kinds(tmp_path, values, kind, expected):
    result = read(tmp_path, column(*values))
    assert (result.dataset.kinds["x"], result["x"]) == (kind, expected)


@pytest.mark.parametrize(
    ("train", "test", "expected"),
    [
        (["", ""], ["a", "b"], [None, None, "a", "b"]),
        (["1", "2"], ["2.5"], [1, 2, 2.5]),
        (["1", "2"], ["a", "1"], ["1", "2", "a", "1"]),
        (["1", "2"], ["02"], ["1", "2", "02"]),
        (["True", "False"], ["1", "0"], [1, 0, 1, 0]),
    ],
)
def test_one_schema_covers_train_and_test(tmp_path, train, test, expected):
    assert read(tmp_path, column(*train), column(*test))["x"] == expected


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("1", "a", ("1", "a")),
        ("", "a", (None, "a")),
        ("1", "01", ("1", "01")),
        ("1.234", "1,5", (1234, 1.5)),
        ("02/03/2022", "03/25/2022", (datetime(2022, 2, 3), datetime(2022, 3, 25))),
    ],
)
def test_late_rows_overturn_the_first_guess(tmp_path, small_batches, early, late, expected):
    result = read(tmp_path, column(*[early] * 1500, *[late] * 500), column(late))
    assert result["x"] == [expected[0]] * 1500 + [expected[1]] * 501
    assert result[ROW] == list(range(2001))


@pytest.mark.parametrize("late", ["", "nan", "NA", " 2.5 ", "1,234.5"])
def test_a_late_cell_among_decimals_reads_as_an_early_one(tmp_path, small_batches, late):
    values = [f"{row}.25" for row in range(1500)]
    (expected, *_) = read(tmp_path, column(late, *values[:9]))["x"]
    result = read(tmp_path, column(*values, late, *values))
    assert result["x"] == [*map(float, values), expected, *map(float, values)]


def test_decimals_that_turn_out_to_be_a_category_keep_their_spelling(tmp_path, small_batches):
    words = [f"{letter}{row}" for row in range(500) for letter in "ab"]
    assert read(tmp_path, column(*["1.50"] * 1500), column(*words))["x"] == ["1.50"] * 1500 + words
    with pytest.raises(InputError, match="'oops' on line 1502"):
        read(tmp_path, column(*["1.50"] * 1500, "oops"))


def test_stray_words_among_numbers_are_reported_with_their_lines(tmp_path, small_batches):
    text = column(*range(3000), "oops", "NA", "12 kg")
    with pytest.raises(InputError, match=r"'oops' on line 3002, '12 kg' on line 3004\. .*x = \"number\""):
        read(tmp_path, text)
    assert not list(tmp_path.glob("*/dataset/*"))
    allowed = read(tmp_path, text, types={"x": "number"})
    assert allowed["x"][-4:] == [2999, None, None, None]
    assert "2 such values are read as missing" in allowed.dataset.notes[0]
    assert read(tmp_path, text, types={"x": "category"})["x"][-4:] == ["2999", "oops", "NA", "12 kg"]


def test_a_frequent_word_does_not_turn_measurements_into_a_category(tmp_path):
    with pytest.raises(InputError, match="'unknown' on line 52"):
        read(tmp_path, column(*range(50), *["unknown"] * 20))


def test_a_declared_number_never_loses_a_whole_column(tmp_path):
    prices = column(*(f"${price}" for price in range(30)))
    assert read(tmp_path, prices).dataset.kinds["x"] == "category"
    with pytest.raises(InputError, match=r"'\$0' on line 2"):
        read(tmp_path, prices, types={"x": "number"})


def test_decimal_marks(tmp_path):
    assert read(tmp_path, "id;x;z;y\n1;1.234;0,5;1.200,5\n")["x"] == [1234]
    assert read(tmp_path, "id;x;z;y\n1;1,234;0,5;1.200,5\n")["y"] == ["1200.5"]
    assert read(tmp_path, "id;x;y\n1;1,5;0\n", "id,x\n2,1.234\n")["x"] == [1.5, 1.234]
    assert read(tmp_path, "id;x;y\n1;1,5;0\n", "id;x\n2;1,234\n")["x"] == [1.5, 1.234]
    with pytest.raises(InputError, match=r"'1,234' on line 3.*decimal = "):
        read(tmp_path, column("5", "1,234", separator=";"))
    assert read(tmp_path, column("5", "1,234", separator=";"), decimal=",")["x"] == [5, 1.234]
    assert read(tmp_path, column("5", "1,234", separator=";"), decimal=".")["x"] == [5, 1234]


@pytest.mark.parametrize(
    "values",
    [
        ("2022-03-02", "2022-03-25 14:30"),
        ("2022-03-02T01:00:00+01:00", "2022-03-25T09:30:00-0500"),
        ("2022-03-02 00:00:00 UTC", "2022-03-25 14:30:00.000 GMT"),
        ("02/03/2022", "25/03/2022 14:30"),
        ("3/2/2022 12:00 AM", "3/25/2022 2:30 PM"),
        ("3/2/22", "3/25/22 14:30:00"),
        ("02.03.2022", "25.03.2022, 14:30"),
        ("2022/03/02", "2022/3/25 15:30:00 +0100"),
        ("2 Mar 2022", "25 March 2022 14:30"),
        ("02-Mar-22", "25-MAR-22 14:30"),
        ("March 2, 2022", "Mar 25, 2022 2:30 pm"),
    ],
)
def test_date_spellings(tmp_path, values):
    result = read(tmp_path, column(*values, "", "NA"))
    assert result["x"] == [datetime(2022, 3, 2), datetime(2022, 3, 25, 14, 30), None, None]


def test_ambiguous_dates_are_settled_by_other_rows_or_by_the_user(tmp_path):
    ambiguous = column("01/01/2022", "02/03/2022")
    assert read(tmp_path, ambiguous, column("25/03/2022"))["x"][1] == datetime(2022, 3, 2)
    assert read(tmp_path, ambiguous, date_formats={"x": "%m/%d/%Y"})["x"][1] == datetime(2022, 2, 3)
    assert read(tmp_path, column("01/01/2022"))["x"] == [datetime(2022, 1, 1)]
    assert read(tmp_path, column("20220302"), date_formats={"X": "%Y%m%d"})["X"] == [datetime(2022, 3, 2)]
    with pytest.raises(InputError, match=r"'02/03/2022' on line 3.*\[date_formats\]"):
        read(tmp_path, ambiguous, column("2022-03-25"))


@pytest.mark.parametrize(
    ("train", "test", "message"),
    [
        (["25/03/2022", "26/03/2022", "03/27/2022"], [""], "'03/27/2022' on line 4"),
        (["2022-03-01"] * 9 + ["2022-02-30"], [""], "'2022-02-30' on line 11"),
        (["44621", "44622"], ["2022-03-01"], "'44621' on line 2"),
    ],
)
def test_dates_that_break_the_format_are_reported(tmp_path, train, test, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, column(*train), column(*test))


def test_columns_match_by_name(tmp_path):
    result = read(tmp_path, "ID,a,w[kg],only,Y\n1,2,3,4,NA\n2,2,3,4,\n", "W[KG],y,A,Id,new\n5,1,6,7,8\n")
    assert result.dataset.kinds == {"id": "id", "a": "number", "w[kg]": "number"}
    assert result.dataset.aside == {"only": "number"}
    assert (result["a"], result["w[kg]"], result["only"]) == ([2, 2, 6], [3, 3, 5], [4, 4, None])
    assert result["y"] == ["NA", None, None]
    assert result.dataset.notes == ["test.csv: left out, as the training file lacks them: new."]


def test_names_that_differ_only_in_case_stay_apart(tmp_path):
    result = read(tmp_path, "id,Y,y\n1,2,3\n", "Y,id\n4,5\n")
    assert (result["Y"], result["y"]) == ([2, 4], ["3", None])


def test_a_saved_index_is_not_a_feature(tmp_path):
    assert read(tmp_path, ",id,x,y\n0,1,2,3\n").dataset.kinds == {"id": "id", "x": "number"}


@pytest.mark.parametrize(
    ("train", "test", "settings", "message"),
    [
        ("id,x,label\n1,2,3\n", None, {"target": "lable"}, "no column 'lable'.*Did you mean 'label'"),
        ("x,y\n2,3\n", None, {}, "train.csv has no column 'id'"),
        ("id,x,y\n1,2,3\n", "x,z\n1,2\n", {}, "test.csv has no column 'id'"),
        ("id,x,y\n1,2,3\n", "id,y\n1,2\n", {}, "none of the training file's columns"),
        ("id,x,x,y\n1,2,3,4\n", None, {}, "more than one column named 'x'"),
        ("id,size,y\n1,2,3\n", None, {"types": {"sise": "text"}}, "Did you mean 'size'"),
        ("id,x,y\n1,2,3\n", None, {"target": "id"}, "different columns"),
        ("id,x,y\n1,2,3\n", None, {"date_formats": {"x": "%Q"}}, "not a date format"),
        ("id,x,y\n", None, {}, "no rows below its header"),
        ("\n", None, {}, "is empty"),
        ("1,2,3\n4,5,6\n", None, {}, "list its `columns`"),
        ("1,2,3\n", None, {"columns": ["x", "y"]}, "line 1 has 3 cells where `columns`"),
    ],
)
def test_bad_input(tmp_path, train, test, settings, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, train, test, **settings)


def test_columns_name_a_headerless_file_and_yield_to_a_header(tmp_path):
    bare = read(tmp_path, "1.0  4.5 2\n 2.0 5.5 1 \n", "3.0 6.5\n", columns=["a", "b", "y"])
    assert (bare[ID], bare["b"], bare["y"]) == (["1", "2", "1"], [4.5, 5.5, 6.5], ["2", "1", None])
    assert bare.new_rows("id,b,a\n9,1,2\n") == {ID: ["9"], "id": ["9"], "a": [2], "b": [1]}
    headed = read(tmp_path, "id,b,a,y\n7,1,2,Presence\n", "id,b,a\n8,3,4\n", columns=["a", "b", "y"])
    assert (headed[ID], headed["b"]) == (["7", "8"], [1, 3])
    assert headed.new_rows("5 6\n") == {ID: ["1"], "id": ["1"], "b": [6], "a": [5]}


def test_extra_files_come_between_train_and_test(tmp_path):
    files = {"extra": ["more.csv"]}
    result = read(tmp_path, "id,a,b,y\n1,1,u,0\n", "id,a,b\n2,3,v\n", {"more": "Y,A\n1,2.5\n"}, files=files)
    assert (result.dataset.train_rows, result.dataset.extra_rows, result.dataset.test_rows) == (1, 1, 1)
    assert (result[ROW], result["a"], result["b"]) == ([0, 1, 2], [1, 2.5, 3], ["u", None, "v"])
    assert (result["id"], result["y"]) == (["1", None, "2"], ["0", "1", None])


def test_side_tables_take_the_types_of_shared_columns(tmp_path):
    others = {"visits": "ID;Shop;spent\n1;7;2,5\n1;8;3\n"}
    files = {"tables": {"visits": "visits.csv"}}
    dataset = read(tmp_path, "id,shop,y\n1,07,0\n", None, others, files=files).dataset
    visits = pq.read_table(dataset.directory / dataset.tables["visits"])
    assert visits.to_pydict() == {"id": ["1", "1"], "shop": ["7", "8"], "spent": [2.5, 3]}


def test_parquet_keeps_its_values(tmp_path):
    columns = {
        "id": ([1.0, 12345678901.0], ["1", "12345678901"]),
        "y": ([1.0, 2.5], ["1", "2.5"]),
        "small": (pa.array([1, None], pa.int8()), [1, None]),
        "key": ([2**62 + 1, None], [str(2**62 + 1), None]),
        "ratio": ([float("nan"), 0.1], [None, 0.1]),
        "flag": ([True, None], [1, None]),
        "money": ([Decimal("1.50"), Decimal("2.25")], [1.5, 2.25]),
        "level": (pa.array([" a", ""]).dictionary_encode(), ["a", None]),
        "nothing": (pa.nulls(2), [None, None]),
        "day": ([datetime(2022, 3, 2).date(), None], [datetime(2022, 3, 2), None]),
        "moment": (pa.array([0, None], pa.timestamp("ns", "Asia/Tokyo")), [datetime(1970, 1, 1), None]),
    }
    result = read(tmp_path, pa.table({name: stored for name, (stored, _) in columns.items()}))
    assert {name: result[name] for name in columns} == {name: wanted for name, (_, wanted) in columns.items()}


def test_parquet_and_text_share_a_schema(tmp_path):
    result = read(tmp_path, pa.table({"id": [1, 2], "x": [1.0, 2.0], "y": [True, False]}), column("1", "a"))
    assert (result["x"], result["y"]) == (["1", "2", "1", "a"], ["True", "False", None, None])


def test_one_new_row_is_read_as_the_dataset_was(tmp_path):
    result = read(tmp_path, "id;code;day;x;void;y\n1;a;25/03/2022;0,5;;0\n")
    assert result.new_rows("X;void;day;code;id\n1,234;word;02/03/2022;1;007\n") == {
        ID: ["007"],
        "id": ["007"],
        "code": ["1"],
        "day": [datetime(2022, 3, 2)],
        "x": [1.234],
        "void": [None],
    }
    with pytest.raises(InputError, match="'many' on line 2"):
        result.new_rows("id,code,day,x,void\n1,a,,many,\n")
    with pytest.raises(InputError, match="no column 'day'"):
        result.new_rows("id,code,x,void\n1,a,1,\n")


def test_two_readers_may_share_a_directory(tmp_path, small_batches):
    first = read(tmp_path, column(*["1"] * 1500, *["a"] * 500))
    directory = first.dataset.directory
    files = locate(directory.parent, first.settings, tmp_path)
    expected = (directory / "train.parquet").read_bytes()
    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(read_dataset, files, first.settings, directory) for _ in range(2)]
        while not all(reader.done() for reader in readers):
            assert (directory / "train.parquet").read_bytes() == expected
            time.sleep(0.001)
    assert [reader.result() for reader in readers] == [Dataset.load(directory)] * 2
    assert sorted(path.name for path in directory.iterdir()) == ["dataset.json", "train.parquet"]


@pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="Kaggle's files are not beside the checkout")
@pytest.mark.parametrize(
    ("name", "id_name", "target", "rows", "kinds"),
    [
        ("titanic", "PassengerId", "Survived", 891, {"Name": "text", "Ticket": "category"}),
        ("house_prices", "Id", "SalePrice", 1460, {"LotFrontage": "number", "Alley": "category"}),
        ("spaceship-titanic", "PassengerId", "Transported", 8693, {"VIP": "number", "PassengerId": "id"}),
        ("bike-sharing-demand", "datetime", "count", 10886, {"datetime": "date"}),
        ("nlp-getting-started", "id", "target", 7613, {"text": "text", "keyword": "category"}),
    ],
)
def test_real_competitions(tmp_path, name, id_name, target, rows, kinds):
    settings = ReadSettings(id=id_name, target=target)
    dataset = read_dataset(locate(SHARED_DATA / name, settings, tmp_path), settings, tmp_path)
    assert (dataset.train_rows, dataset.notes) == (rows, [])
    assert kinds.items() <= dataset.kinds.items()


def test_levels_that_differ_only_in_case_or_spaces_between_files_are_one(tmp_path):
    result = read(tmp_path, column("yes", "not sure", "A", "a"), column("YES", "Not  Sure", "a", "new"))
    assert result["x"][4:] == ["yes", "not sure", "a", "new"]
    assert "test.csv: levels that differ" in result.dataset.notes[0]
    assert result.new_rows("id,x\n1,Yes\n")["x"] == ["yes"]
    codes = [first + second for first in "abAB" for second in "xyXY"]
    assert read(tmp_path, column(*codes[1:]), column(codes[0]))["x"][-1] == codes[0]


@pytest.mark.parametrize(
    ("train", "test", "missing"),
    [
        (range(40, 90), [50, 60, *[-999] * 5], 5),
        (range(400), [50, *[999] * 5], 5),
        (range(1500, 1900), [1600, *[0] * 6], 6),
        (range(40, 90), [*range(40, 90), -999], 0),
        (range(201901, 201913), [201912, *[202001] * 9], 0),
        (range(30), [*[199] * 9, *[200] * 9], 0),
    ],
)
def test_a_value_that_many_test_rows_share_far_from_train_is_missing(tmp_path, train, test, missing):
    result = read(tmp_path, column(*train), column(*test))
    assert (result["x"].count(None), len(result.dataset.notes)) == (missing, bool(missing))
    assert result.new_rows(f"id,x\n1,{test[-1]}\n")["x"] == [None if missing else test[-1]]
    assert None not in read(tmp_path, column(*train), column(*test), types={"x": "number"})["x"]


@pytest.mark.parametrize(
    "offsets", [[-75, -60, -40, -20], [-3, 0, 2, 4], [-95, -70, -50, -25, -1], [-90, -85]]
)
def test_two_digit_years_stay_in_one_run(tmp_path, offsets):
    years = [datetime.now().year + offset for offset in offsets]
    dates = [f"25.03.{year % 100:02}" for year in years]
    result = read(tmp_path, column(*dates[1:]), column(dates[0]))
    assert [date.year for date in result["x"]] == [*years[1:], years[0]]
    assert result.dataset.notes == [f"'x' has two-digit years, read as {years[0]} to {years[-1]}."]
    assert result.new_rows(column(dates[0]))["x"] == result["x"][-1:]
