"""Opens bpte's HTML reports in headless Chromium. Usage: browser_test.py BPTE"""

import html
import json
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TESTS = Path(__file__).resolve().parent
SKIPPED = 77
# The page must work with no network, so the browser is given none.
CHROMIUM = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]

PROBE = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent);
const press = (label) => all("button").find((button) => button.textContent.startsWith(label)).click();
const type = (text) => Object.assign(all("input")[0], { value: text }).dispatchEvent(new Event("input"));
const rows = () => all("tbody")[0].childElementCount;
document.title = JSON.stringify((() => { %s })());
</script>"""


class BrowserTest(unittest.TestCase):
    def probe(self, arguments, script):
        """Returns what `script` does, once the page has drawn itself."""
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        page = folder / "report.html"
        subprocess.run([BPTE, *arguments, "--html", page], cwd=TESTS, capture_output=True)
        page.write_text(page.read_text() + PROBE % script)
        command = [*CHROMIUM, f"--user-data-dir={folder}/profile", "--dump-dom", page.as_uri()]
        document = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
        return json.loads(html.unescape(re.search("<title>(.*)</title>", document)[1]))

    def test_a_mismatch_is_drawn_and_names_stay_text(self):
        script = """
            const alpha = all("canvas")[0].getContext("2d").getImageData(0, 0, 8, 6).data.filter((_, i) => i % 4 == 3);
            const bins = all(".histogram > div").filter((bin) => bin.title.endsWith(" 6 beyond it"));
            return {
              heading: texts("h1"), cells: texts("td"), images: all("img").length,
              hot: [...alpha.keys()].filter((i) => alpha[i]),
              bins: bins.map((bin) => bin.textContent),
            };"""
        page = self.probe(["run", "profiling/odd_name.bpte"], script)
        self.assertEqual(page["heading"], ["Failed"])
        self.assertIn("../</script><img src=x>\x1b[31m 0", page["cells"])
        self.assertEqual(page["images"], 0)
        self.assertEqual(page["hot"], [21, 22, 23, 29, 30, 31])
        self.assertEqual(page["bins"], ["e-1"])

    def test_ten_thousand_cases_are_filtered_and_drawn_a_page_at_a_time(self):
        script = """
            const counts = [rows()];
            for (const step of [() => press("Show more"), () => press("mismatch"), () => type("no such case")]) {
              step();
              counts.push(rows());
            }
            return { counts, buttons: texts(".controls button") };"""
        page = self.probe(["run", *["bundles/two_methods.bpte"] * 1666, "bundles/one_wrong_case.bpte"], script)
        self.assertEqual(page, {"counts": [200, 400, 1, 0], "buttons": ["mismatch 1", "pass 10001"]})

    def test_a_profile_has_bars_and_sources(self):
        script = """
            const longest = all(".bar")[0].style.width;
            type("cumsum");
            return { longest, rows: rows(), row: texts("tbody tr")[0] };"""
        page = self.probe(["profile", "profiling/network.bpte", "--repeat", "5"], script)
        self.assertEqual((page["longest"], page["rows"]), ("100%", 1))
        self.assertRegex(page["row"], r"tally \(Tally\)export_profiling_bundles.py:\d+ +return x.cumsum")


if __name__ == "__main__":
    if shutil.which(CHROMIUM[0]) is None:
        print("skipped: chromium is not installed")
        sys.exit(SKIPPED)
    BPTE = Path(sys.argv.pop(1)).resolve()
    unittest.main()
