"""Opening the page of a 5,000-file diff in Chromium: `python -m tests.benchmarks.console`.

Each round files a new request, so the first opening finds nothing cached. The time runs from the start of
the navigation to the first frame after the load event. Exits 1 if a median first opening takes over 1 s.
"""

import os
import statistics
import sys
import tempfile

from tests.console.rig import Beside, chromium, sign_in
from tests.support.gate import running_gate

FILES, ROUNDS, TARGET_MS = 5000, 5, 1000
BODY = [f"def step_{number}(value):\n" if number % 2 else "    return value + 1\n" for number in range(1, 7)]
NEXT_FRAME = """
addEventListener("load", () => requestAnimationFrame(() => setTimeout(() => {
    window.opened = [performance.now(), performance.getEntriesByType("navigation")[0].responseStart];
})));
"""


def edit(path, round_number):
    context = "".join(f" {line}" for line in BODY)
    return f"--- a/{path}\n+++ b/{path}\n@@ -2,7 +2,7 @@\n{context}-LIMIT = 0\n+LIMIT = {round_number + 1}\n"


def opening(page, url):
    page.goto("about:blank")
    page.goto(url)
    total, server = page.wait_for_function("window.opened").json_value()
    assert f"{FILES:,} files" in page.locator(".contents h2").inner_text()
    assert page.locator("#file-0 .keyword").count()
    return total, server


def measure(browser, top_folder):
    paths = [f"{top_folder}/part_{number // 50}/module_{number}.py" for number in range(FILES)]
    files = {path: "".join([f"# {path}\n", *BODY, "LIMIT = 0\n"]) for path in paths}
    with (
        tempfile.TemporaryDirectory() as folder,
        running_gate(folder, files) as gate,
        browser.new_page() as page,
    ):
        page.add_init_script(NEXT_FRAME)
        sign_in(page, gate.url, gate.operator_token)
        for number in range(ROUNDS):
            request_id = Beside(gate).file("".join(edit(path, number) for path in paths))
            url = f"{gate.url}/requests/{request_id}"
            yield *opening(page, url), opening(page, url)[0]


def main():
    medians = []
    with chromium() as browser:
        for label, top_folder in {"no flags": "source", "every file flagged": "tests"}.items():
            first, server, again = zip(*measure(browser, top_folder), strict=True)
            medians.append(statistics.median(first))
            print(
                f"{label}: first {medians[-1]:.0f} ms ({min(first):.0f} to {max(first):.0f}), "
                f"of which the server {statistics.median(server):.0f}; again {statistics.median(again):.0f}"
            )
        print(f"Chromium {browser.version}, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
    return int(max(medians) > TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
