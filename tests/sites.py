"""A site of two unlike assets, and a receiver of notices."""

import json
import shutil
import threading
from base64 import b64decode
from contextlib import chdir
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pandas as pd
from plants import GRID, TRAINING_DAYS, plant, with_fault
from sharing import shared_files
from support import puad, write

PUMP, FAN = Path("site-assets/pump"), Path("site-assets/fan")


def pump(days, first=TRAINING_DAYS, seed=1):
    return plant(days, first, seed)[["timestamp", "load", "bearing", "vibration"]]


def fan(days, first=TRAINING_DAYS, seed=2):
    return plant(days, first, seed)[["timestamp", "flow", "vibration"]].rename(columns={"vibration": "shake"})


def shaking_fan(days=1, first=TRAINING_DAYS, hours=100):
    return with_fault(fan(days, first), "shake", first + 0.5, hours, 3)


def write_site(top="", pump="", fan="", more=""):
    tables = f'[assets.pump]\ninput = "pump/*.csv"\n{pump}\n[assets.fan]\ninput = "fan"\n{fan}\n'
    write("site.toml", f'window = "{GRID[0]}"\nbag = "{GRID[1]}"\n{top}\n{tables}{more}')


def run(*words, status=0):
    return puad("run", "site.toml", *words, status=status)


def standing(*words, status=0):
    return puad("status", "--config", "site.toml", *words, status=status).frame


def kept(folder):
    return pd.concat(map(pd.read_parquet, sorted(Path(folder).iterdir())), ignore_index=True)


class Hook(HTTPServer):
    """Takes Apprise's JSON on this machine, unless it `is_down`, or the next of its `refusals` is true."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.is_down, self.refusals, self.messages, self.paths, self.logins = False, iter(()), [], [], []
        self.url = f"json://user:hunter2@127.0.0.1:{self.server_port}/t0ken"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def count(self, words):
        return sum(message["message"].count(words) for message in self.messages)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        refuses = self.server.is_down or next(self.server.refusals, False)
        self.server.messages += [] if refuses else [message]
        self.server.logins.append(
            b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode("latin-1")
        )
        self.server.paths.append(self.path)
        self.send_response(503 if refuses else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


@shared_files
def _trained_site(folder):
    with chdir(folder):
        write("pump/1.csv", pump(TRAINING_DAYS, first=0, seed=0))
        write("fan/1.csv", fan(TRAINING_DAYS, first=0, seed=3))
        write_site()
        run()


def copy_trained_site():
    """Into the current folder. Both assets have had their first run, on two weeks."""
    shutil.copytree(_trained_site(), Path.cwd(), dirs_exist_ok=True)
