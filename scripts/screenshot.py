"""Remake the README's picture of the MLflow page: python scripts/screenshot.py SWEEP_FOLDER docs/images/mlflow.png"""

import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from browser import chromium

server = subprocess.Popen([sys.executable, "-m", "islands", "ui", sys.argv[1]], stdout=subprocess.PIPE, text=True)
try:
    link = server.stdout.readline().strip()
    with chromium("1500,960") as browser:
        browser.get(link)
        time.sleep(5)
        browser.execute_script("localStorage.setItem('mlflow.assistant.panelOpen_v1', 'false')")
        browser.get("about:blank")
        browser.get(link)
        time.sleep(8)
        browser.save_screenshot(sys.argv[2])
finally:
    server.terminate()
    server.wait()
