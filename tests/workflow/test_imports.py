import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.browser import OWNER
from tests.support.data import exported, file_of, gold, texts
from tests.support.projects import with_picks
from verbicl_core.errors import UserError
from verbicl_core.files import temporary_file
from verbicl_core.formats import ReadOptions
from verbicl_core.records import Row, TaskSpec, Term
from verbicl_core.store import jobs
from verbicl_core.workflow.data.imports import import_file, import_rows, numbered_names
from verbicl_core.workflow.data.removal import remove_import
from verbicl_core.workflow.data.summary import data_summary
from verbicl_core.workflow.export import export_to
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.home import Home, build_project, new_path, project_files, read_overview

REVIEWS = "id,text,label\n" + "".join(
    f"{n},review number {n % 17},{'good' if n % 17 % 2 else 'bad'}\n" for n in range(20)
)


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "p.verbicl", "classify")


def test_a_bad_row_stops_everything_unless_it_is_skipped(project, tmp_path):
    path = file_of(tmp_path, "text,label\nfine meal,good\n,bad\ncold soup,bad\n")
    with pytest.raises(UserError, match="line 3: The text"):
        import_file(project, path)
    assert texts(project, "pool") == []
    done = import_file(project, path, skip_bad_rows=True)
    assert (done.added, done.skipped, project.task.allowed()) == (2, 1, ["bad", "good"])


def test_a_fault_in_the_test_rows_takes_back_the_pool_rows(tmp_path):
    project = Project.create(tmp_path / "p.verbicl", "classify", ["Yes", "No"])
    path = file_of(tmp_path, "text,label,split\none day,Yes,train\ntwo days,1,test\nthree days,0,test\n")
    with pytest.raises(UserError, match='"0", "1" and the project\'s labels are "Yes", "No"'):
        import_file(project, path)
    assert data_summary(project).splits == {} and data_summary(project).imports == ()


WAYS = list(itertools.product([None, ""], [0, 0.3]))


@pytest.mark.parametrize(("first", "second"), list(itertools.product(WAYS, WAYS)))
def test_the_same_file_is_never_doubled(project, tmp_path, first, second):
    path, held = file_of(tmp_path, REVIEWS), []
    for seed, (id_column, share) in enumerate((first, second)):
        import_file(project, path, options=ReadOptions(id_column=id_column), test_share=share, seed=seed)
        held.append(exported(project, "examples", with_gold=True))
    assert held[0] == held[1] and len(held[0]) == 20


@settings(max_examples=20)
@given(st.lists(st.integers(0, 12), min_size=1, max_size=30), st.floats(0.05, 0.9), st.integers(0, 9))
def test_copies_of_a_text_stay_on_one_side_as_a_file_grows(tmp_path_factory, numbers, share, seed):
    project = Project.create(tmp_path_factory.mktemp("split") / "p.verbicl", "classify")
    rows = [Row(f"text {n}") for n in numbers]
    import_rows(project, rows[: len(rows) // 2 + 1], test_share=share, seed=seed)
    import_rows(project, rows)
    pool, test = texts(project, "pool"), texts(project, "test")
    assert pool and not set(pool) & set(test)
    assert sorted(pool + test) == sorted(row.text for row in rows)


def test_the_seed_decides_the_test_set(tmp_path):
    def test_set(name, seed):
        project = Project.create(tmp_path / name, "classify")
        import_rows(project, [Row(f"text {n}") for n in range(50)], test_share=0.2, seed=seed)
        return texts(project, "test")

    first = test_set("a", 1)
    assert len(first) == 10 and first == test_set("b", 1) != test_set("c", 2)


def test_finished_labels_that_are_set_aside_become_gold(project, tmp_path):
    done = import_file(project, file_of(tmp_path, REVIEWS), use="labels", test_share=0.25)
    assert overview(project).labelled == done.added_to["pool"] == 20 - len(gold(project, "test")) < 20


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "xlsx"])
def test_exported_examples_come_back_the_same(project, tmp_path, suffix):
    import_rows(project, [Row("=1+1 stars", "1", "good", {"aspect": "food"}, {"shop": "007"})])
    import_rows(project, [Row("the same id", "1", "good", {"aspect": "room"}, {"shop": "NA"})], "test")
    export_to(project, "examples", tmp_path / f"all.{suffix}", with_gold=True)
    again = Project.create(tmp_path / "again.verbicl", "classify")
    assert import_file(again, tmp_path / f"all.{suffix}").added_to == {"pool": 1, "test": 1}
    assert exported(again, "examples", with_gold=True) == exported(project, "examples", with_gold=True)
    assert import_file(project, tmp_path / f"all.{suffix}").added == 0


@pytest.mark.parametrize(
    ("split", "value", "why"), [("pool", "test", "you chose"), (None, "fold 2", "not every row")]
)
def test_a_split_column_that_is_not_followed_is_explained(project, tmp_path, split, value, why):
    done = import_file(project, file_of(tmp_path, f"text,split\none day,train\ntwo days,{value}\n"), split)
    assert done.added_to == {"pool": 2} and any(why in remark for remark in done.remarks)


def test_an_id_that_names_another_text_is_refused(project):
    import_rows(project, [Row("first", "1")])
    for rows in ([Row("second", "1")], [Row("second", "2"), Row("third", "2")]):
        with pytest.raises(UserError, match="would have the id"):
            import_rows(project, rows)
    assert texts(project, "pool") == ["first"]


def test_gold_is_replaced_only_on_request(project):
    import_rows(project, [Row("a", "a", "good"), Row("b", "b")])
    changed = [Row("a", "a", "bad"), Row("b", "b", "bad"), Row("c", "c", "bad")]
    with pytest.raises(UserError, match=r"gold of 1 text.*--replace-gold"):
        import_rows(project, changed)
    assert (gold(project, "pool"), project.task.allowed()) == ({"a": "good"}, ["good"])
    assert "now have gold: 1" in import_rows(project, changed, replace_gold=True).report
    assert gold(project, "pool") == dict.fromkeys("abc", "bad")


def test_an_import_is_removed_only_while_its_texts_are_unused(project, tmp_path):
    project.configure(spec=TaskSpec("classify", (Term("good"),)))
    import_rows(project, [Row("used", "y")])
    save_label(project, Save("k", "y", "good"))
    import_file(project, file_of(tmp_path, REVIEWS), test_share=0.3)
    import_rows(project, [Row("last", "z", "bad")])
    used, in_pool, set_aside, _ = data_summary(project).imports
    with pytest.raises(UserError, match="must stay"):
        remove_import(project, used)
    remove_import(project, in_pool)
    assert (texts(project, "pool"), gold(project, "pool")) == (["used", "last"], {"z": "bad"})
    assert len(texts(project, "test")) == set_aside.added
    with pytest.raises(UserError, match="removed already"):
        remove_import(project, in_pool)
    remove_import(project, set_aside)
    with project.read() as db:
        assert db.execute("pragma foreign_key_check").fetchall() == []
    assert import_file(project, file_of(tmp_path, REVIEWS)).added_to == {"pool": 20}


def test_a_test_file_that_comes_first_takes_the_pools_spelling(project):
    import_rows(project, [Row("a", "a", "POSITIVE"), Row("b", "b", "Negative")], "test")
    assert project.task.allowed() == []
    import_rows(project, [Row("c", label="positive"), Row("d", label="negative")])
    assert gold(project, "test") == {"a": "positive", "b": "negative"}


def test_the_summary_counts_the_pool_and_keeps_test_gold_out(project):
    import_rows(
        project, [Row("aa", label="x"), Row("aa", label="x"), Row("b😀bb", label="y")], source="p.csv"
    )
    assert data_summary(project).in_both_splits == 0
    import_rows(project, [Row("aa", label="secret")], "test")
    data = data_summary(project)
    pool = data.splits["pool"]
    assert (pool.size.examples, pool.size.distinct, pool.shortest, pool.longest) == (3, 2, 2, 4)
    assert (data.names, data.in_both_splits, data.imports[0].source) == ([("x", 2), ("y", 1)], 1, "p.csv")


def test_numbered_labels_are_named_in_order_or_by_value():
    assert numbered_names("O, B-LOC") == numbered_names("0=O,1 = B-LOC") == {"0": "O", "1": "B-LOC"}
    with pytest.raises(UserError, match="0=negative"):
        numbered_names("0=O, B-LOC")


@pytest.mark.parametrize(
    "name", ["../../up.csv", "/up.csv", "..\\..\\up.csv", "..", "", "nul", "語" * 300 + ".csv"]
)
def test_an_upload_stays_inside_the_home_folder(tmp_path, name):
    home = tmp_path / "a" / "home"
    with temporary_file(home, name, b"x") as path:
        assert path.resolve().parent.parent == home and path.read_bytes() == b"x"
    assert list(tmp_path.rglob("*.*")) == []
    new_path(home, f"{name}x").touch()
    assert len(project_files(home)) == 1


def test_a_project_that_fails_to_build_leaves_nothing(tmp_path):
    with pytest.raises(UserError), build_project(tmp_path / "p.verbicl", TaskSpec("classify")) as project:
        import_rows(project, [])
    assert list(tmp_path.iterdir()) == []


def test_an_uploaded_project_replaces_none_and_starts_no_job(tmp_path):
    sent, home = with_picks(tmp_path), tmp_path / "home"
    with sent.write() as db:
        jobs.add(db, "predict", "long", {}, "someone")
    first, second = (Home(home, OWNER).upload("../team.verbicl", sent.path.read_bytes()) for _ in range(2))
    assert (first.name, second.name, read_overview(second).picked) == ("team.verbicl", "team 2.verbicl", 8)
    with Project(first).read() as db:
        assert jobs.active(db) == []
    for damaged in (b"not a project" * 50, sent.path.read_bytes()[:9000]):
        with pytest.raises(UserError, match="damaged"):
            Home(home, OWNER).upload("bad.verbicl", damaged)
    assert sorted(home.iterdir()) == [second, first]


def test_bad_rows_of_json_on_one_line_are_told_apart(project, tmp_path):
    file = file_of(tmp_path, '[{"text": "Fine"}, {"text": "Good"}, {"text": ""}]\n', "rows.json")
    with pytest.raises(UserError, match=r"has 1 bad row\..*\nrow 3: The text"):
        import_file(project, file)


def test_skipping_is_not_offered_when_no_row_is_good(project, tmp_path):
    file = file_of(tmp_path, [{"text": "Fine", "label": ["a", "b"]}] * 2, "rows.jsonl")
    with pytest.raises(UserError, match=r"has 2 bad rows\. No row can be read\.\nline 1: "):
        import_file(project, file, skip_bad_rows=True)


def test_an_id_may_serve_once_in_each_split_beside_a_true_repeat(project, tmp_path):
    file = file_of(tmp_path, "id,text,split\n1,Fine,train\n1,Good,test\n1,Bad,dev\n2,Poor,train\n")
    done = import_file(project, file, skip_bad_rows=True)
    assert (texts(project, "pool"), texts(project, "test"), done.skipped) == (["Fine", "Poor"], ["Good"], 1)


def test_others_may_write_while_an_import_is_set_out(project, monkeypatch):
    monkeypatch.setattr("verbicl_core.formats.spool._REPORT_EVERY", 1)

    def meanwhile(stage, done, total):
        if not texts(project, "pool"):
            import_rows(project, [Row("second", label="GOOD")])

    done = import_rows(project, [Row("first", label="good"), Row("second")], progress=meanwhile)
    assert (done.added, texts(project, "pool")) == (1, ["second", "first"])
    assert gold(project, "pool") == {"1": "GOOD", "2": "GOOD"}
