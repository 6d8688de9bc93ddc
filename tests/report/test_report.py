import numpy as np
import pandas as pd

import ebops
from tests.support.browser import chromium_page
from tests.support.tables import faulty_batch, shuffled, sides, two_clusters, unlabeled

MARKUP = "<img src=x onerror=\"document.title='ran'\">"


def test_the_page_in_a_browser(or_skip, tmp_path):
    _, given, options = faulty_batch()
    given = given.assign(id=MARKUP + given["id"].astype(str)).rename(columns={"low": MARKUP})
    history = pd.DataFrame({"unlabeled_share": [0, 0.1], "shuffled_share": [None, 0.2], "scrambled_share": None})
    ebops.repair(given, **options | {"swap_columns": [MARKUP, "high"]}).report(
        tmp_path / "report.html", title=MARKUP, history=history
    )
    with or_skip(), chromium_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.locator("body > :first-child").inner_text().startswith("Of 300 rows: 15 unscrambled")
        captions = set(page.locator("figcaption").all_inner_texts())
        assert {
            "v0, as read",
            "v0, after",
            "Swapped rows",
            "Links: how sure",
            "Error of the pseudo-labels",
            "Faults in past runs",
        } <= captions
        assert page.locator("path.dots").first.bounding_box()["width"] > 100
        assert page.locator("td").first.inner_text().startswith(MARKUP)
        assert (page.locator("img, script").count(), len(requests)) == (0, 1)


def test_the_size_does_not_grow_with_the_batch():
    table = unlabeled(shuffled(two_clusters(20_000), 0.1), np.arange(0, 20_000, 7))
    page = ebops.link(table, **sides(table)).report()
    assert "runner-up" in page
    assert len(page.encode()) < 300_000
    assert "Rows that look shuffled" in ebops.check(table, **sides(table)).report()
