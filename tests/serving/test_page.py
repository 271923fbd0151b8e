import shutil

import pytest

from jaxrec.serving.live import LiveModel

sync_api = pytest.importorskip("playwright.sync_api")
BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)


@pytest.mark.slow
@pytest.mark.skipif(not BROWSER, reason="no Chromium is on the PATH")
def test_the_page_shows_lists_and_reasons_with_titles_as_text(folder, serving):
    live, expect, asked = LiveModel(folder), sync_api.expect, []
    with serving(live, "secret") as address, sync_api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        page.on("request", lambda request: asked.append(request.url))
        page.goto(address)
        page.get_by_label("Token").fill("secret")
        page.get_by_label("Or a visitor who likes").fill("last HEIST")
        expect(page.locator("#matches button")).to_have_count(1)
        page.locator("#matches button").click()
        ((first, _),) = live.current.recommend_one(items=["The Last Heist (crime)"], k=1)
        markup = "<img src=x onerror=alert(1)>"
        expected = f"{markup}{first}Because of {markup}The Last Heist (crime)"
        expect(page.locator("#list li").first).to_have_text(expected)
        page.get_by_label("A known user").fill("u17")
        expect(page.locator("#list li").first).to_contain_text(
            live.current.recommend_one("u17")[0][0]
        )
        page.get_by_label("A known user").fill("nobody")
        expect(page.get_by_role("alert")).to_contain_text("Unknown user 'nobody'")
        assert page.locator("img").count() == 0
        assert all(url.startswith(address) for url in asked)
