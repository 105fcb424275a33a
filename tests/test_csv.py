"""CSV files as people save them."""

import gzip

import pandas as pd
import pytest

import entropyjit as ej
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
    ],
    ids=range(6),
)
@pytest.mark.filterwarnings("ignore:Skipped .* all empty")
def test_harmless_differences_give_the_clean_result(saved, content, name):
    assert outcome(saved(content, name)) == outcome(saved(CLEAN, "clean.csv"))


@pytest.mark.parametrize(
    ("content", "option", "value"),
    [
        ("Sales report\n" + CLEAN, "skip_rows", 1),
        ("Sales report,,,\n,,,\n" + CLEAN, "skip_rows", 1),
        (EUROPEAN, "decimal", ","),
        (CLEAN.encode("cp1252"), "encoding", "cp1252"),
        (CLEAN.encode("utf-16"), "encoding", "utf-16"),
    ],
    ids=range(5),
)
@pytest.mark.filterwarnings("ignore:Skipped .* all empty")
def test_other_differences_name_the_option_that_settles_them(saved, content, option, value):
    with pytest.raises(ej.InputError, match=option):
        outcome(saved(content))
    assert outcome(ej.source(saved(content), **{option: value})) == outcome(
        saved(CLEAN, "clean.csv")
    )


def test_other_date_spellings_need_their_format(saved):
    path = saved("day,label\n02/01/2027,a\n01/02/2027,b\n")
    with pytest.raises(ej.InputError, match="date_format"):
        outcome(path)
    assert outcome(ej.source(path, date_format="%d/%m/%Y"))[0].startswith(
        "day <= 2027-01-17 00:00:00: a"
    )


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
    with pytest.warns(UserWarning, match="'Köln', 'köln'"):
        outcome(saved(CLEAN.replace("Köln", "köln", 1)))


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (["$1.50", " $-   ", "$(2.00)"], {}, "holds numbers"),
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
        ([' "10"', ' "12"'], {}, "11"),
        ([f"+{2**53}", f"+{2**53 + 1}"], {}, str(2**53)),
        (["2027-01-02", "2027-03-02"], {"date_format": "%Y-%d-%m"}, "2027-02-02 00:00:00"),
    ],
)
def test_other_spellings_are_read_by_value(saved, cells, options, shown):
    text, predicted = outcome(ej.source(saved("x,label\n{},a\n{},b\n".format(*cells)), **options))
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
