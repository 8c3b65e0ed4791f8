"""Does what `python -m unittest` does, and writes a JUnit report."""

from __future__ import annotations

import json
import os
import re
import sys
import time
import unittest
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).parent


class Result(unittest.TextTestResult):
    started: list[unittest.TestCase]

    def startTestRun(self) -> None:
        super().startTestRun()
        self.started = []

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.started.append(test)

    def stopTestRun(self) -> None:
        super().stopTestRun()
        suite = ElementTree.Element("testsuite")
        cases = {id(test): add_case(suite, test) for test in self.started}
        skips = [*self.skipped, *self.expectedFailures]
        surprises = [(test, "it was expected to fail, and passes") for test in self.unexpectedSuccesses]
        for tag, results in [("skipped", skips), ("failure", [*self.errors, *self.failures, *surprises])]:
            for test, text in results:
                # A subtest counts for its test. A failed `setUpClass` is reported as a test that never started.
                owner = getattr(test, "test_case", test)
                if id(owner) not in cases:
                    cases[id(owner)] = add_case(suite, owner)
                if tag == "failure" or owner is test:
                    ElementTree.SubElement(cases[id(owner)], tag).text = re.sub(r"[\x00-\x08\x0b-\x1f]", "", text)
        ElementTree.ElementTree(suite).write(HERE / "reports" / f"{time.time_ns()}.xml", encoding="utf-8")


def add_case(suite: ElementTree.Element, test: unittest.TestCase) -> ElementTree.Element:
    if type(test).__name__ == "_FailedTest":
        # A module that does not load, named as pytest would.
        case = ElementTree.SubElement(suite, "testcase", name=test._testMethodName)
        ElementTree.SubElement(case, "error", message="collection failure")
        return case
    owner, _, name = test.id().rpartition(".") if " " not in test.id() else ("", "", test.id())
    return ElementTree.SubElement(suite, "testcase", classname=owner, name=name)


class Runner(unittest.TextTestRunner):
    def _makeResult(self) -> Result:
        return Result(self.stream, self.descriptions, self.verbosity)


if __name__ == "__main__":
    sys.path[0] = os.getcwd()
    only = json.loads((HERE / "run.json").read_text())["only"]
    filters = [word for name in only for word in ("-k", name)]
    unittest.main(module=None, argv=["python -m unittest", *sys.argv[1:], *filters], testRunner=Runner)
