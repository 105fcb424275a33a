"""CSV files as people save them."""

import gzip
import itertools
import re

import pandas as pd
import pytest

import entropyjit as ej
from entropyjit.io import csv_rows
from tests.inputs import CLEAN, EUROPEAN
from tests.trees import exact_tree


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def outcome(data):
    model = exact_tree().fit(data, "label")
    return ej.export_text(model), list(model.predict(data))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (CLEAN.replace(",", ";"), "t.csv"),
        (CLEAN.replace(",", "\t"), "t.tsv"),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), "T.CSV"),
        ("\n" + CLEAN.replace("no\n", "no\n\n,,,\n  \n"), "t.csv"),
        (CLEAN.replace(",", " , "), "t.csv"),
        (gzip.compress(CLEAN.encode(), mtime=0), "t.csv.gz"),
        ("Sales report\n" + CLEAN, "t.csv"),
        ("Sales report,,,\n,,,\n" + CLEAN, "t.csv"),
        ("Sales, by city, 2027\nExported by: me\n\n" + CLEAN, "t.csv"),
        ("# one, two, three, four\n# five\n" + CLEAN, "t.csv"),
        ("Sales, 2027\n" + EUROPEAN, "t.csv"),
        ("Sale,,Result,\n" + CLEAN, "t.csv"),
        ("sep=;\n" + EUROPEAN, "t.csv"),
        (CLEAN.replace(",", " "), "t.txt"),
        ("A title of some words\n" + CLEAN.replace(",", "   ").replace("\n", " \n  "), "t.txt"),
        (CLEAN.replace(",", ", ").replace("Köln", '"Köln"'), "t.csv"),
        (CLEAN.replace("yes\n", "yes,\n").replace("no\n", "no,\n"), "t.csv"),
        (re.sub(r"\n(\d+)", r'\n"\1",\1', CLEAN), "t.csv"),
        (re.sub(r"\n(\d+\.5)", r"\n$\g<1>0", CLEAN), "t.csv"),
        (re.sub(r"\n(\d+,5)", r"\n\1 €", EUROPEAN), "t.csv"),
        (re.sub(r"\n(\d+\.5)", r"\n\1%", CLEAN), "t.csv"),
        *(
            (re.sub(r"2027-01-(\d\d)", spelling, CLEAN), "t.csv")
            for spelling in (r"\1/01/2027", r"1/\1/2027", r"\1.01.2027", r"2027/01/\1")
        ),
        (re.sub(r"2027-01-(\d\d)", r"\1 Jan 2027", CLEAN), "t.csv"),
        (re.sub(r"2027-01-(\d\d)", r'"January \1, 2027"', CLEAN), "t.csv"),
    ],
    ids=itertools.count(),
)
@pytest.mark.filterwarnings("ignore:Skipped .* all empty")
def test_harmless_differences_give_the_clean_result(saved, content, name):
    assert outcome(saved(content, name)) == outcome(saved(CLEAN, "clean.csv"))


@pytest.mark.parametrize(
    ("content", "option", "value"),
    [
        ("Sales,of,May,2027\n" + CLEAN, "skip_rows", 1),
        (CLEAN.encode("cp1252"), "encoding", "cp1252"),
        (CLEAN.encode("utf-16"), "encoding", "utf-16"),
    ],
    ids=range(3),
)
@pytest.mark.filterwarnings("ignore:Skipped .* all empty")
def test_other_differences_name_the_option_that_settles_them(saved, content, option, value):
    with pytest.raises(ej.InputError, match=option):
        outcome(saved(content))
    assert outcome(ej.source(saved(content), **{option: value})) == outcome(
        saved(CLEAN, "clean.csv")
    )


def test_ambiguous_dates_need_their_format(saved):
    path = saved("day,label\n02/01/2027,a\n01/02/2027,b\n")
    with pytest.raises(ej.InputError, match="date_format"):
        outcome(path)
    assert outcome(ej.source(path, date_format="%d/%m/%Y"))[0].startswith("day <= 2027-01-17: a")


def test_codes_stay_text_and_the_model_decides_when_scoring(saved):
    model = exact_tree().fit(saved("code,label\n001,a\n010,b\n100,c\n"), "label")
    assert ej.export_text(model).startswith("code = 001: a")
    assert list(model.predict(saved("code\n100\n"))) == ["c"]


def test_letter_case_is_forgiven_when_scoring(saved):
    model = exact_tree().fit(saved(CLEAN), "label")
    assert list(model.predict(saved(CLEAN.upper(), "upper.csv"))) == outcome(saved(CLEAN))[1]


@pytest.mark.parametrize("marker", ["?", "n/a", "NA", ""])
def test_null_words_in_a_number_column_are_missing(saved, marker):
    assert outcome(saved(f"x,label\n1,a\n{marker},b\n1,a\n"))[0].startswith("x is not null")


@pytest.mark.parametrize("cell", ["#DIV/0!", "about 7", "0x10"])
def test_a_stray_cell_in_a_number_column_is_an_error(saved, cell):
    dirty = saved(CLEAN.replace("\n7.5,", f"\n{cell},"))
    model = exact_tree().fit(saved(CLEAN, "clean.csv"), "label")
    for call in (outcome, model.predict):
        with pytest.raises(
            ej.InputError, match=f"'price' holds numbers, but data row 8 of .* has '{cell}'"
        ):
            call(dirty)
    assert exact_tree(categorical="price").fit(dirty, "label").get_n_leaves() == 40


def test_large_integers_stay_exact(saved):
    assert outcome(saved(f"id,label\n{2**53},a\n{2**53 + 1},b\n"))[1] == ["a", "b"]


def test_values_that_differ_only_in_case_are_named(saved):
    with pytest.raises(ej.InputError, match="'Yes', 'yes'"):
        outcome(saved(CLEAN.replace("yes", "Yes", 1)))
    with pytest.warns(UserWarning, match="'Köln', 'Köln.'"):
        outcome(saved(CLEAN.replace("Köln", "Köln.", 1)))
    with pytest.warns(UserWarning, match="'Köln', 'köln'"):
        outcome(saved(CLEAN.replace("Köln", "köln", 1)))


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (["$1.50", "€2.50"], {}, "mixes units"),
        (["0.089", "8.9%"], {}, "mixes units"),
        (["1,234", "5,678"], {}, "decimals or thousands"),
        (["30/01/2027", "31/02/2027"], {}, "31/02/2027"),
        (["01/06/55", "01/06/90"], {"date_format": "%d/%m/%y"}, "'01/06/55', whose two-digit"),
        ([*(f"{i}.5" for i in range(90)), *["<0.5"] * 10], {}, "'x' .* row 91 .* '<0.5'"),
        (["970", "1.029"], {}, "decimals or thousands"),
        (["5-Jan", "6-Feb"], {}, "date_format"),
        (["1:05 PM", "9:30 AM"], {}, "date_format"),
        (["15/01/20"], {"date_format": "%d/%m/%Y"}, "date_format"),
    ],
)
def test_spreadsheet_formats_are_never_taken_for_categories(saved, cells, options, cause):
    with pytest.raises(ej.InputError, match=cause):
        outcome(ej.source(saved("x;label\n" + "".join(f"{cell};a\n" for cell in cells)), **options))


@pytest.mark.parametrize(
    ("cells", "options", "shown"),
    [
        (["9:00", "10:00"], {}, "09:30:00"),
        (["$(2.00)", " $-   "], {}, "-1"),
        (["$67,349", "$67,351"], {}, "67350"),
        (["2,405.25", "2,405.75"], {}, "2405.5"),
        (["2.405,25", "2405,75"], {}, "2405.5"),
        (["1,234", "1,236"], {"decimal": "."}, "1235"),
        (["13/01/2027 09:00", "13/01/2027 11:00"], {}, "2027-01-13 10:00:00"),
        ([' "10"', ' "12"'], {}, "11"),
        ([f"+{2**53}", f"+{2**53 + 1}"], {}, str(2**53)),
        (["2027-01-02", "2027-03-02"], {"date_format": "%Y-%d-%m"}, "2027-02-02"),
    ],
)
def test_other_spellings_are_read_by_value(saved, cells, options, shown):
    text, predicted = outcome(ej.source(saved("x;label\n{};a\n{};b\n".format(*cells)), **options))
    assert text.startswith(f"x <= {shown}: a")
    assert predicted == ["a", "b"]


def test_no_row_is_lost_in_silence(saved):
    model = exact_tree().fit(saved("x,label\n1,a\n2,b\n"), "label")
    for call in (outcome, model.predict):
        with pytest.raises(ej.InputError, match="never closed"):
            call(saved('x,label\n1,a\n2,"b\n3,c\n'))
    with pytest.warns(UserWarning, match="Skipped 1 row"):
        assert len(model.predict(saved('x,label\n1,a\n,\n2,"two\nlines"\n'))) == 2
    assert len(model.predict(saved("x,label"))) == 0


def test_likely_leaks_and_missing_labels_are_named(saved):
    path = saved(",x,label\n0,1,a\n1,2,NA\n")
    with pytest.warns(UserWarning, match="class 'NA'"):
        assert exact_tree().fit(ej.source(path, ignore="Unnamed: 0"), "label").n_features_in_ == 1
    frame = pd.read_csv(path, keep_default_na=False)
    with pytest.warns(UserWarning, match="row number"):
        exact_tree().fit(frame, "label")
    with pytest.warns(UserWarning, match="name of y"):
        exact_tree().fit(frame[["x", "label"]], frame["label"])


def test_all_ambiguous_columns_are_named_at_once(saved):
    path = saved('n,day,label\n"1,234",03/04/2026,a\n"5,678",05/06/2026,b\n')
    with pytest.raises(ej.InputError, match=r"'n'.*--decimal.*'day'.*--date-format"):
        outcome(path)


def test_another_column_settles_the_decimal_mark(saved):
    assert outcome(saved("n;m;label\n1.234;0,5;a\n1.236;0,5;b\n"))[0].startswith("n <= 1235")
    assert outcome(saved("n;m;label\n1,234;0,5;a\n1,236;0,5;b\n"))[0].startswith("n <= 1.235")


def test_the_whole_file_settles_the_order_of_day_and_month(saved, monkeypatch):
    model = exact_tree().fit(saved("day,label\n2027-01-20,a\n2027-01-22,b\n"), "label")
    monkeypatch.setattr("entropyjit.io.csv_rows._CHUNK_BYTES", 64)
    assert set(model.predict(saved("day\n" + "01/02/2027\n" * 50 + "25/02/2027\n"))) == {"b"}
    assert set(model.predict(saved("day\n" + "01/02/2027\n" * 50 + "01/13/2027\n"))) == {"a"}


def test_awkward_headers_and_quotes_after_spaces(saved):
    text, _ = outcome(saved('"Weight\n(kg)";z;label\n1;1;a\n2;1;b\n'))
    assert text.startswith('"Weight\\n(kg)" <= 1:')
    text, _ = outcome(saved('n, item, label\n1, "Nails, small", "a"\n1, "Bolts", "b"\n'))
    assert 'item = "Nails, small": a' in text
    assert outcome(saved("label,2026,2027\na,1,1\nb,2,1\n"))[0].startswith("2026 <= 1:")
    model = exact_tree().fit({"full name": ["Ann Lee", "Bo Ray"]}, [0, 1])
    assert list(model.predict(saved("full name\nAnn Lee\nBo Ray\n"))) == [0, 1]


def test_a_file_without_a_header(saved):
    path = saved("a,5.1,3\nb,4.9,7\na,5.2,3\nb,4.8,7\n")
    with pytest.raises(ej.InputError, match=r"header=False \(--no-header\)"):
        exact_tree().fit(path, "x0")
    model = exact_tree().fit(ej.source(path, header=False), "x0")
    assert model.score(ej.source(path, header=False), "x0") == 1
    unlabelled = ej.source(saved("5.1,3\n4.9,7\n", "new.csv"), header=False)
    assert list(model.predict(unlabelled)) == ["a", "b"]


@pytest.mark.parametrize("pair", [("4.1", "4.10"), ("2E3", "20E2"), ("9" * 20, "9" * 19 + "8")])
def test_codes_that_are_one_number_stay_two(saved, pair):
    path = saved("code,label\n" + "".join(f"{code},{code}\n" for code in pair))
    model = exact_tree(categorical="code").fit(path, "label")
    assert tuple(model.predict(path)) == pair
    if "." not in pair[0]:
        assert outcome(path)[1] == list(pair)


def test_a_whole_number_may_have_a_point(saved):
    model = exact_tree(categorical="code").fit(saved("code,label\n1,0\n2,1\n"), "label")
    assert model.score(saved("code,label\n1.0,0.0\n2.0,1.0\n"), "label") == 1


def test_a_question_mark_is_missing_unless_the_markers_say_otherwise(saved):
    path = saved("x,label\n?,a\nk,b\nk,?\n")
    with pytest.warns(UserWarning, match="1 row.* label is missing"):
        assert "x is null" in outcome(path)[0]
    model = exact_tree().fit(ej.source(path, null_markers=[]), "label")
    assert list(model.classes_) == ["?", "a", "b"]
    assert "x = ?" in ej.export_text(model)
    assert model.predict(path)[0] == "a"


def test_bare_commas_in_numbers_are_not_taken_for_an_index(saved):
    with pytest.raises(ej.InputError, match="3 cells in data row 1"):
        outcome(saved("x,label\n$67,349,a\n"))
    with pytest.raises(ej.InputError):
        outcome(saved("x,label\n67,349,a\n68,351,b\n"))


@pytest.mark.parametrize("odd", ["", "NA", "-", "$1", "0x10", "1e1", " 7 ", '"7"', "nan"])
@pytest.mark.parametrize("place", [0, 1500])
def test_numbers_that_the_parser_converts_are_those_of_the_text(tmp_path, monkeypatch, odd, place):
    monkeypatch.setattr(csv_rows, "_CHUNK_BYTES", 4096)
    model = exact_tree().fit({"x": [1, 7, 10, 16, None], "z": ["a"] * 5}, list("abcde"))
    fields = ["16", "1"] * 1000
    fields[place] = odd
    outcomes = []
    # A file with tabs is always parsed as text.
    for name, separator in (("t.csv", ","), ("t.tsv", "\t")):
        lines = [f"{field}{separator}a\n" for field in ["x", *fields]]
        (tmp_path / name).write_text("".join(lines))
        try:
            outcomes.append(list(model.predict(tmp_path / name)))
        except ej.InputError as error:
            outcomes.append(str(error).replace(name, ""))
    assert outcomes[0] == outcomes[1]
    assert isinstance(outcomes[0], str) == (odd == "0x10")


def test_a_models_marker_that_is_also_a_number_means_missing_in_a_plain_path(tmp_path):
    (path := tmp_path / "t.csv").write_text("x,y\n" + "1,low\n9,high\ninf,none\n" * 3)
    model = exact_tree().fit(ej.source(path, null_markers=["inf"]), "y")
    assert list(model.predict(path)[:3]) == ["low", "high", "none"]
