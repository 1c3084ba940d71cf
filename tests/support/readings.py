"""Short views of a file's reading, for tests to compare."""


def pairs(reading):
    assert reading.problems == []
    return [(row.text, row.label) for row in reading.rows]


def mentions(reading):
    """Each row's (text, type) pairs, or None where it has no label."""
    return [label and [(span["text"], span["type"]) for span in label] for _, label in pairs(reading)]


def remarked(result, words):
    return any(words in remark for remark in result.remarks)
