from tests.support.outcomes import classified, classify_task
from verbicl_core.metrics import breakdown
from verbicl_core.reporting.figures import bars_figure, matrix_figure, shade


def test_a_name_stays_text_in_figures():
    name = '<a href="x">b</a>'
    rows = [row for [row] in classified([name], ["c"])]
    [matrix] = breakdown.confusion(classify_task(), [rows])
    for figure in (matrix_figure(matrix), bars_figure(breakdown.confusions(classify_task(), rows))):
        shown = [
            *figure.layout.yaxis.ticktext,
            *(figure.layout.xaxis.ticktext or ()),
            *figure.data[0].hovertext,
        ]
        assert "&lt;a" in "".join(shown) and "<a" not in "".join(shown)


def test_runs_side_by_side_shade_the_same_count_alike():
    task = classify_task("abc")
    runs = [[row for rows in classified(gold, gold) for row in rows] for gold in ("ab", "aaaab")]
    first, second = (shade(matrix, False) for matrix in breakdown.confusion(task, runs))
    assert first[1, 1] == second[1, 1] and first[0, 0] != second[0, 0]
