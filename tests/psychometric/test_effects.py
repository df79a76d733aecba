"""Main effects and interactions, against pingouin, SciPy and observers whose truth is known."""

import numpy as np
import pandas as pd
import pingouin
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from analysis.psychometric.design import Design
from decision_images import InputError, fit
from tests.factorial_studies import CRITERION, Group, Laboratory, anova, table_of

QUICK = {"criteria": 0.75, "bootstrap": 199, "confidence": 0.95}
TWO_GROUPS = {
    "control": Group([[0.25, 0.3], [0.35, 0.6]]),
    "patient": Group([[0.4, 0.5], [0.4, 0.5]], 0.4, 0.15),
}


def effects_of(table, effects, **options):
    found = fit(table, effects=effects, **QUICK | options)
    return found, found.effects.set_index("effect")


def logs_of(found):
    return found.thresholds.assign(y=np.log(found.thresholds.threshold))


@pytest.fixture(scope="module")
def two_groups():
    return table_of(TWO_GROUPS, (9, 6), np.random.default_rng(0))


def test_within_observers_it_is_pingouins_analysis_of_variance():
    group = Group([[0.3, 0.3], [0.3, 0.36], [0.33, 0.45]], cell_sd=[0.05] * 4 + [0.3] * 2)
    table = table_of({"s": group}, [12], np.random.default_rng(1))
    found, plain = effects_of(table, "a,b", method="paper")
    logs = logs_of(found).groupby("subject").filter(lambda own: own.y.notna().all())
    theirs = pingouin.rm_anova(logs, "y", ["a", "b"], "subject")
    assert plain.f.tolist() == pytest.approx(theirs.F.tolist())
    by_a = logs.groupby(["subject", "a"]).y.mean().unstack()
    epsilon = pingouin.epsilon(by_a, correction="hf")
    assert epsilon < 1
    assert plain.loc["a", ["df1", "df2"]].tolist() == pytest.approx(
        epsilon * theirs.loc[0, ["ddof1", "ddof2"]].to_numpy(float)
    )
    _, pooled = effects_of(table, "a,b")
    assert np.sqrt(pooled.f).tolist() == pytest.approx(np.sqrt(theirs.F).tolist(), abs=0.5)
    assert pooled.ratio["b"] == pytest.approx(plain.ratio["b"], rel=0.03)
    assert pooled.ratio.isna().tolist() == [True, False, True]


def test_between_groups_it_is_welchs_test_of_each_observers_ratio(two_groups):
    found, plain = effects_of(two_groups, "a,b,group", method="paper", equivalence=2.5)
    cells = logs_of(found).pivot_table("y", ["group", "subject"], ["a", "b"]).dropna()
    assert list(plain.index) == ["a", "b", "group", "a:b", "a:group", "b:group", "a:b:group"]
    for name, weights in ("group", [0.25] * 4), ("a:b:group", [1, -1, -1, 1]):
        own = cells @ weights
        test = stats.ttest_ind(own["patient"], own["control"], equal_var=False)
        row = plain.loc[name]
        assert (row.p, row.df2) == pytest.approx((test.pvalue, test.df))
        assert [row.ci_low, row.ci_high] == pytest.approx(np.exp(test.confidence_interval()))
        sides = (
            stats.ttest_ind(
                own["patient"] + shift, own["control"], equal_var=False, alternative=side
            )
            for shift, side in ((np.log(2.5), "greater"), (-np.log(2.5), "less"))
        )
        assert row.p_equivalence == pytest.approx(max(side.pvalue for side in sides))
    _, pooled = effects_of(two_groups, "a,b,group")
    assert pooled.ratio.tolist() == pytest.approx(plain.ratio.tolist(), rel=0.08)


def test_three_groups_are_tested_much_as_by_welchs_analysis_of_variance():
    groups = {"x": Group([0.3]), "y": Group([0.3], 0.4), "z": Group([0.45])}
    found, ours = effects_of(table_of(groups, (12, 10, 14), np.random.default_rng(2)), "group")
    theirs = pingouin.welch_anova(logs_of(found), "y", "group").iloc[0]
    assert ours.f["group"] == pytest.approx(theirs.F, rel=0.35)
    assert ours.p["group"] < 0.05


def test_the_command_writes_the_effects_and_ends_in_sentences(two_groups, cli, tmp_path):
    two_groups.to_csv(tmp_path / "data.csv", index=False)
    out = ["--out", tmp_path / "x.csv", "--bootstrap", 199, "--plots", 1]
    printed = cli("fit", tmp_path / "data.csv", "--effects", "B, a,group", *out)
    table = pd.read_csv(tmp_path / "x_effects.csv")
    assert list(table)[:6] == ["effect", "criterion", "ratio", "ci_low", "ci_high", "p"]
    row = table.query("effect == 'b:a:group' and criterion == 0.75").iloc[0]
    assert row.comparison == "b2 / b1 : a2 / a1 : patient / control"
    assert "Within observers: b and a. Between observers: group." in printed
    assert (
        f"b and a was {row.ratio:#.3g} times as large for patient as for control (68% CI "
        f"{row.ci_low:#.3g} to {row.ci_high:#.3g}, p"
    ) in printed
    assert len(pd.read_csv(tmp_path / "x_means.csv")) == 16
    assert (tmp_path / "x_plots" / "interaction.png").exists()
    cli("fit", tmp_path / "data.csv", "--by", "subject,a,b", *out)
    assert not (tmp_path / "x_effects.csv").exists()


def test_the_reference_is_the_baseline_and_other_factors_are_averaged_over(two_groups):
    _, whole = effects_of(two_groups, "a,b,group")
    found, part = effects_of(two_groups, "a,group", by="subject,b", reference="group=patient")
    assert list(part.index) == ["a", "group", "a:group"]
    assert part.ratio.tolist() == pytest.approx(whole.ratio[part.index] ** [1, -1, -1])
    assert "Averaged over: b." in repr(found)
    spelt_out = two_groups.assign(condition=two_groups.a + two_groups.b)
    pd.testing.assert_frame_equal(effects_of(spelt_out, "a,b,group")[1], whole)


def test_an_observer_who_lacks_a_cell_still_counts(two_groups):
    lacking = two_groups.query("subject != 'patient0' or a == 'a1' or b == 'b1'")
    (_, whole), (found, part) = (effects_of(t, "a,b,group") for t in (two_groups, lacking))
    assert set(part.n_observers) == {15}
    assert part.ratio.tolist() == pytest.approx(whole.ratio.tolist(), rel=0.1)
    assert found.means.n_observers.tolist() == [9, 6] * 3 + [9, 5]


def test_a_missing_combination_costs_only_the_effects_that_need_it(two_groups, capsys):
    table = two_groups.query("group == 'control' and (a == 'a1' or b == 'b1')")
    found, effects = effects_of(table, "a,b")
    assert "Not estimated: a:b" in capsys.readouterr().err
    assert effects.ratio["a"] == pytest.approx(0.35 / 0.25, rel=0.15)
    assert "(for b b1 only)" in found.sentences[1]


def test_a_cell_that_nobody_sees_gives_a_bound_and_never_a_false_estimate():
    table = table_of(
        {"s": Group([[0.3, 0.3], [0.3, 0.3], [0.3, 90]])}, [8], np.random.default_rng(3)
    )
    found, effects = effects_of(table.query("a != 'a2'"), "a,b", equivalence=100)
    assert effects.ratio.isna().all() and effects.p_equivalence.isna().all()
    assert effects.ci_low["a:b"] > 4 and effects.p["a:b"] < 0.01
    assert "was over" in found.sentences[3]
    _, effects = effects_of(table, "a,b")
    assert effects.p["a:b"] < 0.01 and np.isnan(effects.f["a:b"])


def test_one_who_guesses_throughout_is_named_and_moves_no_ratio_within_observers(
    two_groups, capsys
):
    guesser = two_groups.query("subject == 'control0'").assign(subject="lost", n_correct=24)
    _, without = effects_of(two_groups, "a,b,group")
    _, beside = effects_of(pd.concat([two_groups, guesser]), "a,b,group")
    assert "lost (within observers" in capsys.readouterr().err
    assert beside.ratio.drop("group").tolist() == pytest.approx(
        without.ratio.drop("group").tolist()
    )


@pytest.mark.parametrize(
    ("rows", "effects", "words"),
    [
        ("subject == 'control0'", "a,b", "for whom alone the intervals and tests hold"),
        ("group == 'control' or subject == 'patient0'", "a,b,group", "too few observers"),
    ],
)
def test_too_few_observers_get_no_interval_for_a_population(two_groups, rows, effects, words):
    found, table = effects_of(two_groups.query(rows), effects)
    assert table.ratio.notna().all() and table[["ci_low", "p"]].isna().all(axis=None)
    assert words in " ".join(found.sentences)


def test_on_a_linear_scale_effects_are_differences(two_groups):
    logged = two_groups.assign(level=np.log(two_groups.level))
    found, linear = effects_of(logged, "a,b,group", sigmoid="normal")
    _, ratios = effects_of(two_groups, "a,b,group", sigmoid="normal", scale="log")
    assert linear.difference.tolist() == pytest.approx(np.log(ratios.ratio).tolist(), abs=0.01)
    assert "higher by" in found.sentences[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effects": "a,b,gruop"}, "Did you mean 'group'"),
        ({"effects": "a,b,group", "where": "b=b1"}, "leave it out of --effects"),
        ({"effects": "a,b", "equivalence": 1}, "a ratio such as 1.2"),
    ],
)
def test_bad_options_are_refused_by_name(two_groups, options, message):
    with pytest.raises(InputError, match=message):
        fit(two_groups, **options)


def test_a_group_that_varies_within_a_few_observers_is_queried(two_groups, capsys):
    effects_of(two_groups.replace({"patient0": "control0"}), "a,b,group")
    assert "as it does for control0" in capsys.readouterr().err


def test_thresholds_out_of_range_bring_neither_bias_nor_false_interactions():
    laboratory = Laboratory([Group([[0.7, 1.4], [1.4, 2.8]])], 400, np.random.default_rng(4))
    rows = []
    for _ in range(60):
        study = laboratory.study([20])
        found = study.test(effect := study.effects[-1], CRITERION)
        rows.append((found.own.value, found.p_population, anova(study, effect, clip=True)[0]))
    ours, p, clipped = np.transpose(rows)
    assert abs(ours.mean()) < 0.05 < 0.15 < abs(clipped.mean())
    assert np.mean(p < 0.05) < 0.14


@given(st.lists(st.integers(2, 4), min_size=1, max_size=3), st.integers(0, 10**6))
def test_the_effects_contrasts_part_the_cells_variance_among_them(sizes, seed):
    levels = {name: list(range(size)) for name, size in zip("abc", sizes, strict=False)}
    means, total = np.random.default_rng(seed).normal(size=sizes), 0
    for effect in Design(levels, set(np.ndindex(*sizes))).effects(levels).values():
        values, contrasts = np.array([means[cell] for cell in effect.cells]), effect.contrasts
        total += np.sum((contrasts @ values) ** 2) / np.sum(contrasts[0] ** 2)
        assert effect.weights(effect.steps[0]).sum() == pytest.approx(0)
    assert total == pytest.approx(means.var() * means.size)


def test_follow_ups_compare_the_groups_in_each_condition(two_groups):
    found, _ = effects_of(two_groups, "a,b,group")
    rows = found.follow_ups.query("effect == 'group'").set_index("at")
    cells = logs_of(found).pivot_table("y", "group", ["a", "b"])
    assert list(rows.index) == ["a1, b1", "a1, b2", "a2, b1", "a2, b2"]
    plain = np.exp(cells.loc["patient"] - cells.loc["control"])
    assert rows.ratio.tolist() == pytest.approx(plain.tolist(), rel=0.06)
    assert set(rows.comparison) == {"patient / control"}


def test_a_group_that_sees_nothing_is_drawn_as_a_bound():
    groups = {"control": Group([0.3, 0.5]), "patient": Group([70, 70])}
    found, _ = effects_of(table_of(groups, (4, 4), np.random.default_rng(0)), "a,group")
    blind = found.means.query("group == 'patient'")
    assert blind.ci_low.tolist() == pytest.approx([2.5, 2.5]) and set(blind.status) == {
        "above_range"
    }
    heads = [line for line in found.plot_interaction().axes[0].lines if line.get_marker() == "^"]
    assert list(heads[-1].get_ydata()) == pytest.approx([2.5, 2.5])


def test_one_observers_many_levels_are_tested_whatever_the_number_of_resamples():
    table = table_of({"s": Group([0.15, 0.3, 0.6, 1.2])}, [1], np.random.default_rng(0))
    found, effects = effects_of(table, "a")
    assert effects.status["a"] == "ok"
    assert found.sentences[1].startswith(
        "Thresholds depended on a (p ≤ 0.001). They were lowest for a a1"
    )


def test_baselines_do_not_follow_a_shuffled_order_of_trials(two_groups):
    names = {"a1": "upright", "a2": "inverted", "b1": "5", "b2": "20"}
    table = two_groups.replace(names).rename(columns={"a": "orientation"})[::-1]
    _, effects = effects_of(table.query("group == 'control'"), "orientation,b")
    assert effects.comparison["orientation:b"] == "inverted / upright : 20 / 5"
