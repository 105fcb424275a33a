"""Scorecard bins and weight of evidence."""

import datetime
import itertools
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import entropyjit as ej
from entropyjit.learn.trend_partition import TRENDS, best_edges
from entropyjit.model.information import entropy_of
from tests.commands import run
from tests.databases import DIALECTS, run_query

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def loans(n_rows=6000, seed=0):
    random = np.random.default_rng(seed)
    income, age = random.lognormal(3, 0.5, n_rows).round(2), random.integers(18, 80, n_rows)
    job, day = random.integers(6, size=n_rows), random.integers(1000, size=n_rows)
    is_coded, is_null = random.random((2, n_rows)) < 0.05
    risk = -np.log(income) + ((age - 50) / 20) ** 2 + job % 3 + 2 * is_coded + day / 500 - 2.5
    return pa.table(
        {
            "income": pa.array(np.where(is_coded, -999, income), mask=is_null),
            "age": age,
            "job": pa.array(np.array(list("abcdef"))[job], mask=np.roll(is_null, 1)),
            "day": pa.array(day.astype(np.int32), pa.date32()),
            "wide": 2**60 + age,
            "narrow": income.astype(np.float32),
            "noise": random.normal(size=n_rows),
            "name": [f"secret{row}" for row in range(n_rows)],
            "status": np.where(random.random(n_rows) < expit(risk), "bad", "good"),
        }
    )


LOANS = loans()


def bins_of(model, column):
    return [row for row in ej.bin_table(model).to_pylist() if row["column"] == column]


def follows(rates, trend):
    steps = "".join(
        "+" if step > 1e-12 else "-" if step < -1e-12 else "=" for step in np.diff(rates)
    )
    first, then = {"rising": "++", "falling": "--", "peak": "+-", "valley": "-+"}.get(trend, "  ")
    return trend == "none" or not steps.lstrip(first).lstrip(then)


@given(
    st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)).filter(any), min_size=1, max_size=8),
    st.sampled_from(list(TRENDS)),
    st.integers(1, 9),
    st.integers(0, 40),
    st.sampled_from([0.0, 2.0]),
)
def test_no_partition_within_the_constraints_has_less_entropy(prebins, trend, most, least, penalty):
    prebins = np.array(prebins, float)

    def cost(edges):
        bins = np.add.reduceat(prebins, [0, *edges])
        sizes = bins.sum(axis=1)
        is_allowed = (
            len(bins) <= most and sizes.min() >= least and follows(bins[:, 1] / sizes, trend)
        )
        return (
            sizes @ entropy_of(bins) + penalty * len(bins)
            if is_allowed or not len(edges)
            else np.inf
        )

    inner = range(1, len(prebins))
    lowest = min(cost(e) for n in range(len(prebins)) for e in itertools.combinations(inner, n))
    assert cost(best_edges(prebins, trend, most, least, penalty)) == pytest.approx(lowest, abs=1e-6)


@given(
    st.integers(0, 999),
    st.sampled_from(list(TRENDS)),
    st.integers(1, 8),
    st.floats(0, 0.4),
    st.booleans(),
)
def test_the_trend_and_the_sizes_hold_on_the_transformed_rows(
    seed, trend, most, least, is_weighted
):
    random = np.random.default_rng(seed)
    x = random.normal(size=900).round(seed % 4)
    y = random.random(900) < expit(2 * np.sin(3 * x + seed))
    weights = random.integers(1, 4, 900) if is_weighted else np.ones(900)
    model = ej.WoEDiscretizer(True, trend, most, least, "ordinal").fit({"x": x}, y, weights)
    bins = model.transform({"x": x})[:, 0].astype(int)
    sizes = np.bincount(bins, weights)
    assert sizes.tolist() == ej.bin_table(model)["rows"].to_pylist()
    assert len(sizes) <= most and sizes.min() >= least * weights.sum() - 1e-6
    assert follows(np.bincount(bins, weights * y) / sizes, trend)


def test_what_the_defaults_find():
    model = ej.WoEDiscretizer(special_codes=[-999]).fit(LOANS, "status")
    *plain, special, null = bins_of(model, "income")
    assert (special["interval"], null["interval"]) == ("special -999", "null")
    assert len(plain) > 2 and follows([row["event_rate"] for row in plain], "falling")
    assert special["woe"] < -1 and special["rows"] == LOANS["income"].to_pylist().count(-999)
    ages = [row["event_rate"] for row in bins_of(model, "age")]
    assert follows(ages, "valley") and 0 < np.argmin(ages) < len(ages) - 1
    assert [row["interval"] for row in bins_of(model, "job")] == [
        "{a, d}",
        "{b, e}",
        "{c, f}",
        "null",
    ]
    assert len(bins_of(model, "noise")) <= 2 and bins_of(model, "name")[0]["woe"] == 0
    assert all(round(cut, 2) == cut for cut in model.cut_points_["income"])
    assert null["column_iv"] == pytest.approx(sum(row["iv"] for row in bins_of(model, "income")))
    assert b"secret" not in pickle.dumps(model)


def test_the_evidence_is_the_log_of_shares_and_new_values_are_neutral():
    model = ej.WoEDiscretizer(columns=["job", "age"]).fit(
        LOANS.select(["job", "age", "status"]), "status"
    )
    is_bad = LOANS["status"].to_numpy() == "bad"
    for column in model.transform(LOANS).T:
        for value in set(column):
            shares = (np.mean(column[rows] == value) for rows in (~is_bad, is_bad))
            assert value == pytest.approx(np.log(np.divide(*shares)))
    assert model.transform({"job": ["pilot"], "age": [None]}).tolist() == [[0, 0]]


def test_a_few_nulls_without_a_rare_event_do_not_look_risky():
    x = np.where(np.arange(5000) < 3, np.nan, 1.0)
    model = ej.WoEDiscretizer().fit({"x": x}, np.arange(5000) >= 4900)
    assert 0 < model.transform({"x": [None]})[0, 0] < 0.2


@pytest.mark.parametrize("make", [ej.WoEDiscretizer, ej.MDLPDiscretizer])
def test_the_sign_follows_the_event_and_not_its_spelling(make):
    X, is_bad = LOANS.select(["age"]), LOANS["status"].to_numpy() == "bad"
    first, second, other = (
        make(encode="woe", event=event).fit_transform(X, np.where(is_bad, bad, "good"))
        for bad, event in [("bad", "bad"), ("worse", "worse"), ("bad", "good")]
    )
    assert first[is_bad].mean() < 0
    np.testing.assert_allclose([second, -other], [first, first])


def test_mdlp_without_an_event_weighs_the_evidence_for_the_first_class():
    is_bad = LOANS["status"].to_numpy() == "bad"
    evidence = ej.MDLPDiscretizer(encode="woe").fit_transform(
        LOANS.select(["age"]), LOANS["status"]
    )
    assert evidence[is_bad].mean() > 0


def test_cuts_and_trends_by_hand():
    cuts = {"age": [40, 25], "job": [["a"], ["b", "c"]], "day": [datetime.date(1971, 1, 1)]}
    cuts |= {"wide": [2**60 + 25], "narrow": 20.1}
    model = ej.WoEDiscretizer(monotonic={"income": "rising"}, cuts=cuts, special_codes={"job": "f"})
    model.fit(LOANS, "status").save("m")
    assert ej.export_text(ej.load("m").fit(LOANS, "status")) == ej.export_text(model)
    labels = {name: [row["interval"] for row in bins_of(model, name)] for name in cuts}
    assert labels["age"] == ["(-inf, 25]", "(25, 40]", "(40, inf)"]
    assert labels["job"] == ["{a}", "{b, c}", "{d, e}", "{f}", "null"]
    assert (labels["day"][0], labels["narrow"][0]) == ("(-inf, 1971-01-01]", "(-inf, 20.1]")
    n_young = np.count_nonzero(LOANS["age"].to_numpy() <= 25)
    assert bins_of(model, "age")[0]["rows"] == bins_of(model, "wide")[0]["rows"] == n_young
    assert len(bins_of(model, "income")) == 2


def test_ordered_categories_are_grouped_with_their_neighbours():
    grades = pa.DictionaryArray.from_arrays(
        LOANS["age"].to_numpy() // 10 - 1, list("gfedcba"), ordered=True
    )
    model = ej.WoEDiscretizer().fit({"grade": grades}, LOANS["status"])
    assert (
        "".join(filter(str.isalpha, "".join(ej.bin_table(model)["interval"].to_pylist())))
        == "gfedcba"
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic": "up"}, "monotonic must be one of 'auto', 'rising'"),
        ({"monotonic": {"Agee": "rising"}}, "named in monotonic.*Did you mean 'age'"),
        ({"cuts": [1]}, "cuts must be a dict"),
        ({"cuts": {"age": ["old"]}}, "cuts of 'age' must be finite"),
        ({"cuts": {"job": ["a"]}}, "lists of values"),
        ({"cuts": {"job": [["a"], ["a"]]}}, "two groups"),
        ({"event": "late"}, "event names 'late'"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ej.InputError, match=message):
        ej.WoEDiscretizer(**settings).fit(LOANS, "status")


@pytest.mark.parametrize("make", [ej.WoEDiscretizer, ej.MDLPDiscretizer])
def test_evidence_needs_two_classes(make):
    with pytest.raises(ej.InputError, match="needs two classes, but the target has 3"):
        make(encode="woe").fit(LOANS, np.arange(len(LOANS)) % 3)


@pytest.mark.parametrize("encode", ["woe", "ordinal", "interval"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_sql_gives_the_bins(dialect, encode):
    model = ej.WoEDiscretizer(encode=encode, special_codes=[-999, 30]).fit(LOANS, "status")
    new = loans(300, 1)
    new = new.set_column(2, "job", pa.array(["pilot", *new["job"].to_pylist()[1:]]))
    found = run_query(dialect, new, ej.export_sql(model, dialect=dialect))
    assert found.to_pydict() == model.transform_table(new).to_pydict()


def test_a_limit_and_the_command_give_the_same_bins():
    pq.write_table(LOANS.drop_columns("name"), "t.parquet")
    model = ej.WoEDiscretizer(special_codes=[-999], max_bins=4).fit("t.parquet", "status")
    line = "discretize t.parquet --target status --method woe --event bad --special-code -999"
    text = run(f"{line} --max-bins 4 --memory-limit 300KB --save m -o out.parquet")
    assert text == ej.export_text(model)
    assert pq.read_table("out.parquet").drop_columns("status") == model.transform_table(LOANS)
    run("show m -o bins.parquet")
    assert pq.read_table("bins.parquet") == ej.bin_table(model)
    with pytest.raises(ej.InputError, match="no tree"):
        run("show m --format dot")


def test_the_page_is_about_bins_and_keeps_text_as_text():
    table = LOANS.rename_columns({"job": "<b>job"})
    page = ej.export_html(ej.WoEDiscretizer().fit(table, "status"))
    assert "Weight of evidence" in page and "Rate of bad" in page and "&lt;b&gt;job" in page
    assert "Tree" not in page and "<b>" not in page


def test_a_midpoint_has_no_noise_in_its_last_digit():
    table = {"x": [0.1, 0.7] * 20, "y": [0, 1] * 20}
    assert (
        ej.bin_table(ej.MDLPDiscretizer().fit(table, "y"))["interval"][0].as_py() == "(-inf, 0.4)"
    )
    assert ej.export_text(ej.EntropyTreeClassifier().fit(table, "y")).startswith("x <= 0.4: ")


@pytest.mark.parametrize("limit", [None, "300KB"])
def test_copied_rows_give_the_bins_of_their_originals(limit):
    table = loans(700)
    expected = ej.bin_table(ej.WoEDiscretizer().fit(table, "status"))
    model = ej.WoEDiscretizer(memory_limit=limit).fit(pa.concat_tables([table] * 8), "status")
    assert ej.bin_table(model)["interval"] == expected["interval"]
    assert b"secret" not in pickle.dumps(model)


def test_naming_one_identifier_lists_no_other():
    model = ej.WoEDiscretizer(cuts={"name": [["secret1"]]}).fit(LOANS, "status")
    assert [row["interval"] for row in bins_of(model, "name")] == ["{secret1}", "any other value"]


@pytest.mark.parametrize("spread", [0, 1])
def test_noise_is_seldom_cut_whatever_the_weights(spread):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1000, 100)), random.random(1000) < 0.3
    model = ej.WoEDiscretizer().fit(X, y, random.lognormal(0, spread, 1000))
    assert sum(len(cuts) > 0 for cuts in model.cut_points_.values()) < 20


def test_a_table_of_counts_gives_the_bins_of_its_rows():
    table = LOANS.select(["age", "status"])
    counts = table.group_by(["age", "status"]).aggregate([([], "count_all")])
    models = (
        ej.WoEDiscretizer().fit(table, "status"),
        ej.WoEDiscretizer().fit(counts, "status", "count_all"),
    )
    assert ej.export_text(models[0]) == ej.export_text(models[1])


def test_empty_bins_that_were_set_by_hand_are_shown():
    model = ej.WoEDiscretizer(cuts={"age": [10]}, special_codes={"age": ["30"]}).fit(
        LOANS, "status"
    )
    found = [(row["interval"], row["event_rate"] is None) for row in bins_of(model, "age")]
    assert found == [("(-inf, 10]", True), ("(10, inf)", False), ("special 30", False)]
    assert "(-inf, 10]" in ej.export_html(model) and "(-inf, 10]" in ej.export_text(model)
