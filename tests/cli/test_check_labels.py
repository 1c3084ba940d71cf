import sys

from tests.support import word_encoder
from verbicl_core.cli.main import main
from verbicl_core.coverage import Encoder


def test_a_files_wrong_label_is_reported_as_json_and_as_text(verbicl, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Encoder, "encode", word_encoder.word_vectors)
    rows = [
        f"{name}{n},{words} {n},{name}"
        for n in range(10)
        for name, words in (("cat", "purr"), ("dog", "bark"))
    ]
    (tmp_path / "pets.csv").write_text("\n".join(["id,text,label", *rows, "odd,bark again,cat"]))
    verbicl("init", "p.db", "--task", "classify")
    assert "no labels or gold" in verbicl("check-labels", "p.db", status=2)
    verbicl("import", "p.db", "pets.csv")
    found = verbicl("check-labels", "p.db")
    score = found["suspects"][0]["score"]
    assert found == {"suspects": [{"id": "odd", "label": "cat", "suggested": "dog", "score": score}]}
    assert "test set has no labels" in verbicl("check-labels", "p.db", "--split", "test", status=2)
    monkeypatch.setattr(sys, "argv", ["verbicl", "check-labels", "p.db"])
    main()
    text = capsys.readouterr().out
    assert "21 labels, and 1 may be wrong." in text and "odd: bark again" in text and "Suggested: dog" in text
    assert "the first" not in text and "export p.db corrected" in text
