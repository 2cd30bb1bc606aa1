"""The pytest plugin through which the correctness stage picks and follows tests."""

import builtins
import importlib.util
import json
import re
import types
from collections.abc import Generator
from pathlib import Path
from typing import Any, NoReturn
from unittest import mock

import pytest

# A test that needs one of these is skipped where it is missing.
OPTIONAL = """cf_units cftime compliance_checker matplotlib mpi4py netCDF4 pandas scipy
    tqdm xarray xgcm zarr""".split()
MISSING = [name for name in OPTIONAL if not importlib.util.find_spec(name)]


class Absent(types.ModuleType):
    """Lets a test file import a missing package, and skips the tests that use it."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or name == "pytestmark":
            raise AttributeError(name)
        pytest.skip(f"{self.__name__} is not installed", allow_module_level=True)


def lacking(failure: str) -> str | None:
    """The reason to skip, if a missing package is what a failure's text blames."""
    blamed = re.findall(r"(?:No module named '|this needs )(\w+)", failure)
    return next(
        (f"{name} is not installed" for name in blamed if name in MISSING), None
    )


class Follower:
    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job

    def tell(self, test: str, status: str, detail: str = "") -> None:
        with open(self.job["events"], "a") as file:
            print(json.dumps([test, status, detail]), file=file)

    def tell_trouble(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        if report.skipped:
            is_place = isinstance(report.longrepr, tuple)
            reason = report.longrepr[2] if is_place else "it is expected to fail"
            self.tell(report.nodeid, "skipped", reason.removeprefix("Skipped: "))
        elif report.failed:
            text = f"{report.longreprtext}\n{report.capstderr}"
            reason = lacking(text)
            self.tell(report.nodeid, "skipped" if reason else "failed", reason or text)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, None]:
        real = builtins.__import__

        def lenient(name: str, globals: Any = None, *more: Any, **named: Any) -> Any:
            # A library that probes for a package must find it missing.
            if (package := name.partition(".")[0]) in MISSING:
                if Path((globals or {}).get("__file__", "")).match("test_*.py"):
                    return Absent(package)
            return real(name, globals, *more, **named)

        with mock.patch("builtins.__import__", lenient):
            yield

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.tell_trouble(report)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if "tests" in self.job:
            items[:] = [item for item in items if item.nodeid in self.job["tests"]]
            return
        for item in items:
            values = item.callspec.params.values() if hasattr(item, "callspec") else ()
            if self.job["backend"] in (v for v in values if isinstance(v, str)):
                self.tell(item.nodeid, "found")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.tell(nodeid, "started")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.tell_trouble(report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.tell(nodeid, "passed")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--job", type=Path, help="the tests to run, and where to report")


def pytest_configure(config: pytest.Config) -> None:
    job = json.loads(config.getoption("job").read_text())
    config.pluginmanager.register(Follower(job))
