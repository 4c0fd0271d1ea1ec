"""How fast the HTML page of a million samples opens and redraws, in headless Chromium."""

import importlib.util
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = 1_000_000
STACKS = 30_000
THREADS = 8
RUNS = 5

# Each runs until the frame after the change has been painted, and gives the milliseconds.
AFTER_PAINT = """
const done = arguments[arguments.length - 1], start = %s;
%s;
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
"""
PRESS = "document.querySelector('%s').dispatchEvent(new KeyboardEvent('keydown', %s))"
REDRAWS = {
    "select time": PRESS % (".heat-area", "{key: 'ArrowRight', shiftKey: true}"),
    "search": "const field = document.querySelector('input');"
    "field.value = field.value ? '' : 'function_1'; field.dispatchEvent(new Event('input'))",
    "pick a thread": "const menu = document.querySelector('#thread');"
    "menu.selectedIndex = 1 - menu.selectedIndex; menu.dispatchEvent(new Event('change'))",
}


def write_samples(out):
    """'perf script' text: 8 threads at 1 kHz, in stacks that branch off one another."""
    rng = random.Random(1)
    stacks = [["main"]]
    while len(stacks) < STACKS:
        trunk = rng.choice(stacks)
        branch = [f"function_{rng.randrange(5000)}" for _ in range(rng.randint(1, 4))]
        stacks.append(trunk[: rng.randint(len(trunk) // 2 + 1, 40 + len(trunk))] + branch)
    texts = ["".join(f"\t1 {name} (app)\n" for name in reversed(stack)) for stack in stacks]
    for i in range(SAMPLES):
        time = 1 + i / (1000 * THREADS)
        stack = texts[int(STACKS * rng.random() ** 3)]
        out.write(f"worker {100 + i % THREADS} {time:.6f}: 1000000 cpu-clock:\n{stack}\n")


def make_page(path):
    command = [ROOT / "ptk", "export", "-", "-o", path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as export:
        write_samples(export.stdin)
    if export.returncode:
        sys.exit("ptk export failed")


def measure(driver, page):
    from selenium.webdriver import ActionChains

    times = {"open": []}
    for _ in range(RUNS):
        driver.get("about:blank")
        driver.get(page.as_uri())
        times["open"].append(driver.execute_async_script(AFTER_PAINT % ("0", "")))
    assert "1,000,000 samples" in driver.find_element("id", "picked").text
    # The selection starts as nearly the whole run, which is the most work.
    area = driver.find_element("css selector", ".heat-area")
    half = area.rect["width"] / 2
    actions = ActionChains(driver, duration=0).move_to_element_with_offset(area, 2 - half, 0)
    actions.click_and_hold().move_by_offset(1.8 * half, 0).release().perform()
    for name, action in REDRAWS.items():
        script = AFTER_PAINT % ("performance.now()", action)
        times[name] = [driver.execute_async_script(script) for _ in range(2 * RUNS)]
    return times


def main():
    if not (shutil.which("chromedriver") and importlib.util.find_spec("selenium")):
        print("The HTML page: skipped; it needs chromium-driver and python3-selenium")
        return
    sys.path.insert(0, str(ROOT / "tests" / "browser"))
    from chromium import start_chromium

    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "page.html"
        make_page(page)
        print(f"The page of {SAMPLES:,} samples: {page.stat().st_size / 1e6:.1f} MB")
        with start_chromium() as driver:
            for name, times in measure(driver, page).items():
                print(f"  {name:14}{statistics.median(times):6.0f} ms (worst {max(times):.0f})")


if __name__ == "__main__":
    main()
