"""A newcomer's whole path, by pressing only what each screen puts first."""

import csv
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.support.browser import upload_own_file, wait_until_drawn
from tests.support.projects import QUICK_STUDENT
from tests.support.topics import TOPICS
from verbicl_core import Project

NAMES = ["food", "sport", "weather"]
PRIMARY = '[data-testid="stMain"] [data-testid="stBaseButton-primary"]:visible'


def test_three_screens_lead_to_the_first_label_and_two_from_the_last_to_the_file(app, page, tmp_path):
    topic_of = {text: name for name, texts in zip(NAMES, TOPICS.values(), strict=True) for text in texts}
    topic_of |= {f"{text} Honestly.": name for text, name in topic_of.items()}
    own = [
        ["Branch", "Comment", "Opened"],
        *([f"B{n % 3}", text, f"day {n}"] for n, text in enumerate(topic_of)),
    ]
    own.insert(5, ["B0", "", "never"])
    with (tmp_path / "my calls.csv").open("w", newline="") as file:
        csv.writer(file).writerows(own)
    screens = []

    def screen():
        screens.append(urlsplit(page.url).path)

    def press_the_one_primary_button(name):
        expect(page.locator(PRIMARY)).to_contain_text([name])
        wait_until_drawn(page)
        expect(page.locator(PRIMARY)).to_have_count(1)
        expect(page.locator(PRIMARY)).to_be_in_viewport(ratio=1)
        screen()
        page.locator(PRIMARY).click()

    page.goto(app.url())
    screen()
    upload_own_file(page, tmp_path / "my calls.csv")
    page.get_by_role("textbox", name="Classes").fill(", ".join(NAMES))
    press_the_one_primary_button("Create project")
    expect(page.locator(".place b")).to_have_text("Text 1")
    screen()
    assert screens == ["/", "/", "/label"]

    Project(app.home / "my calls.verbicl").configure(student=QUICK_STUDENT)
    typed = {}
    for number in range(1, 33):
        expect(page.locator(".place b")).to_have_text(f"Text {number}")
        text = page.locator(".sheet .text").text_content()
        typed[text] = topic_of[text]
        page.keyboard.press(str(NAMES.index(topic_of[text]) + 1))

    screens.clear()
    press_the_one_primary_button("Predict the rest")
    press_the_one_primary_button("Start predicting")
    with page.expect_download() as download:
        press_the_one_primary_button("Download the labelled file")
    assert list(dict.fromkeys(screens)) == ["/label", "/predict"]

    assert download.value.suggested_filename == "my calls labelled.csv"
    header, *rows = csv.reader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
    assert [row[:3] for row in (header, *rows)] == own and header[3:6] == [
        "label",
        "confidence",
        "labelled_by",
    ]
    assert {row[1]: row[3] for row in rows if row[5] == "person"} == typed
    predicted = [row[3] == topic_of[row[1]] for row in rows if row[5] == "model"]
    assert len(predicted) == len(topic_of) - len(typed) and sum(predicted) > 0.8 * len(predicted)
