"""Plotly charts in a real browser."""

from playwright.sync_api import expect


def click_point(page, kind, number):
    """Plotly takes clicks on a layer above its "bar" or "scatter" points, and only on one that the pointer is over."""
    point = page.locator(f".{kind}layer .point").nth(number)
    expect(point).to_be_visible()
    for _ in range(100):
        page.mouse.move(0, 0)
        point.hover(force=True)
        if page.locator(".hovertext").count():
            break
    page.mouse.down()
    page.mouse.up()
