"""A site file: its assets, their options, and where each keeps its files."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pumacli.commands.config import Config
from pumacli.commands.options import AssetOptions, RunCommand, SiteOptions
from pumacli.core.errors import PuadError, UsageError, closest
from pumacli.core.options import build
from pumacli.io.files.sources import files_in
from pumacli.io.options import Logs

PAGE, TROUBLES = "index.html", "site.notices"
_SAFE_NAME = re.compile(r"\w([\w .+-]{0,78}[\w+-])?")


@dataclass(frozen=True)
class Asset:
    """One asset of the `site` file. Its `options` hold no receivers, so it can go to a worker or into a page.

    Its limits include the `site_limits`, from the top of that file. `url` is where the site's folder is served.
    """

    name: str
    site: Path
    folder: Path
    options: AssetOptions
    site_limits: tuple[str, ...] = ()
    url: str | None = None

    @property
    def base(self) -> Path:
        """The folder from which its patterns start."""
        return self.site.parent

    @property
    def model(self) -> Path:
        return self.folder / "model.puad"

    @property
    def state(self) -> Path:
        return self.folder / "score.state"

    @property
    def alerts(self) -> Path:
        return self.folder / "alerts.csv"

    @property
    def marks(self) -> Path:
        return self.folder / "marks.csv"

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def report_url(self) -> str | None:
        return self.url and f"{self.url.removesuffix(PAGE).rstrip('/')}/{quote(self.name)}/{self.report.name}"

    @property
    def scores(self) -> Path:
        return self.folder / "scores"

    @property
    def scorecard(self) -> Path:
        return self.folder / "scorecard.json"

    def matches(self, pattern: str) -> list[Path]:
        """Returns the files that match, with a folder's exports in its place, and none that the site has written."""
        pattern = os.path.expanduser(pattern)  # noqa: PTH111, as a pattern is no path
        is_plain = (self.base / pattern).exists()  # a name may hold brackets
        names = [pattern] if is_plain else glob.glob(pattern, root_dir=self.base, recursive=True)  # noqa: PTH207
        paths = (self.base / name for name in sorted(names) if not Path(name).name.startswith("~$"))
        files = (file for path in paths for file in (files_in(path) if path.is_dir() else [path]))
        return [file for file in dict.fromkeys(files) if self.folder.parent not in file.parents]

    def files(self, key: str, patterns: Sequence[str]) -> list[Path]:
        """Returns the files that match the patterns of the option `key`. Raises if a pattern matches none."""
        found = {pattern: self.matches(pattern) for pattern in patterns}
        for pattern, files in found.items():
            if not files:
                raise PuadError(f'{key} "{pattern}" matches no file. Check it: paths start from {self.base}.')
        return list(dict.fromkeys(file for files in found.values() for file in files))

    def log_files(self) -> list[Path]:
        """Returns the files of all its logs. A pattern may match none."""
        return [file for pattern in self.options.logs.inputs for file in self.matches(pattern)]

    def logs(self, with_marks: bool = True) -> Logs:
        logs = self.options.logs
        events, exclude, healthy = (self.files(key, getattr(logs, key)) for key in ("events", "exclude", "healthy"))
        marks = [self.marks] if with_marks and self.marks.exists() else []
        return replace(logs, events=[*events, *marks], exclude=exclude, healthy=healthy)


@dataclass
class Site:
    """An asset whose table is at fault has its error in `refused`, and no options. Without a safe name it has no folder
    either, and is not among `assets`. `urls` are each asset's receivers, as they were written.
    """

    path: Path
    folder: Path
    names: list[str]
    url: str | None = None
    assets: dict[str, Asset] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    urls: dict[str, Sequence[str]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, config: Config, given: Mapping[str, Any] | None = None) -> "Site":
        """Returns the site that `config` describes. What was `given` on the command line wins over the file."""
        if config.path is None:
            raise UsageError("no site. Name its file with --config.")
        if not config.assets:
            raise UsageError(
                f'{config.path} has no asset. Add a table like [assets.pump1], with input = "pump1/*.csv".'
            )
        path, shared = config.path.absolute(), Config(config.for_assets).under(given or {})
        options = build(SiteOptions, shared)
        folder = Path(options.folder or f"{path.stem}-assets").expanduser()
        site = cls(path, path.parent / folder, list(config.assets), options.url)
        if site.folder.resolve() in path.resolve().parents:
            raise UsageError(f'{config.path}: folder "{folder}" holds other files too. Name one for puad alone.')
        for name, table in config.assets.items():
            # Apart from its other keys, so that a slip among those still reaches them.
            own = {"notify": table["notify"]} if isinstance(table, dict) and "notify" in table else {}
            site.urls[name] = build(RunCommand, Config(shared, own).under(given or {})).notify
            try:
                site._add(name, config, given or {})
            except PuadError as error:
                site.refused[name] = str(error)
        return site

    def _add(self, name: str, config: Config, given: Mapping[str, Any]) -> None:
        self._check_name(name)
        blank = self.assets[name] = Asset(name, self.path, self.folder / name, AssetOptions(), url=self.url)
        options = build(AssetOptions, config.of_asset(name).under(given))
        if not options.input:
            raise UsageError(f'it names no exports. Give its table a line like input = "{name}/*.csv".')
        site_limits = tuple(config.for_assets.get("limit", ()))
        training = replace(options.training, limit=tuple(dict.fromkeys([*site_limits, *options.training.limit])))
        self.assets[name] = replace(
            blank, options=replace(options, notify=(), training=training), site_limits=site_limits
        )

    def _check_name(self, name: str) -> None:
        if not _SAFE_NAME.fullmatch(name) or name.lower() in (PAGE, TROUBLES, "run.lock"):
            raise UsageError("its name is no safe folder name. Use up to 80 letters, digits, - and _.")
        if name.casefold() in map(str.casefold, self.assets):
            raise UsageError("its name differs from another's only in case, as two folders may not. Rename it.")

    def chosen(self, names: Sequence[str]) -> list[str]:
        """Returns these assets' names, or all if none is given. Raises if one is unknown."""
        for name in names:
            if name not in self.names:
                raise UsageError(f'{self.path.name} has no asset "{name}".{closest(name, self.names)}')
        return list(dict.fromkeys(names or self.names))
