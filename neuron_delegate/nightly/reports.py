"""A night as text, JSON, JUnit XML, Markdown and a page."""

import itertools
import re
import shlex
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import msgspec
from tabulate import tabulate

from neuron_delegate.nightly import trends
from neuron_delegate.nightly.history import History, Night, Point
from neuron_delegate.nightly.records import METRICS, Baseline, Metric, Result
from neuron_delegate.nightly.verdict import Verdict, exit_status
from neuron_delegate.paths import write_atomically
from neuron_delegate.report import page

FORMAT = 1
_FILES = ("report.json", "junit.xml", "summary.md", "report.html")
_VIRTUAL = "Virtual phones: the timings come from a model, and say nothing about real hardware."


def remove_reports(folder: Path) -> None:
    for name in _FILES:
        (folder / name).unlink(missing_ok=True)


@dataclass(frozen=True)
class Row:
    """A result, with what its reader needs in order to act on it."""

    result: Result
    baseline: Baseline | None
    trend: Sequence[Point]
    commands: dict[str, str]  # For a shell, by purpose: check, bisect, accept.

    def figure(self, metric: Metric) -> str:
        median = self.result.evidence and self.result.evidence.median(metric)
        return metric.format(median) if median else ""

    def change(self, metric: Metric) -> str:
        ratio = self.result.ratios.get(metric.key)
        return page.change(ratio) if ratio else ""

    @property
    def summary(self) -> list[str]:
        """Under the headings of `_HEADINGS`."""
        figures = (f"{self.figure(metric)} {self.change(metric)}".strip() for metric in METRICS)
        return [self.result.cell.name, self.result.verdict, *figures]

    @property
    def blame(self) -> str:
        if not (blame := self.result.blame):
            return ""
        good, bad = (short(each) for each in (blame.last_good, blame.first_bad))
        return f"Last good {good}, first bad {bad}, since night {blame.since_night}."

    @property
    def advice(self) -> dict[str, str]:
        """The commands to show: a bisection holds the check."""
        hidden = "check" if "bisect" in self.commands else None
        return {purpose: line for purpose, line in self.commands.items() if purpose != hidden}

    @property
    def charted(self) -> list[Metric]:
        """The latency, and whatever else has moved."""
        ratios, thresholds = self.result.ratios, vars(self.result.cell.thresholds)
        return [
            metric
            for metric in METRICS
            if metric.key in ratios
            and (metric is METRICS[0] or abs(ratios[metric.key] - 1) > thresholds[metric.key] / 100)
        ]

    @property
    def details(self) -> str:
        lines = [self.result.reason, self.blame, *map(": ".join, self.advice.items())]
        return "\n".join(filter(None, lines))


_HEADINGS = ["cell", "verdict", *(metric.title for metric in METRICS)]


def short(revision: str) -> str:
    return re.sub(r"^([0-9a-f]{12})[0-9a-f]+", r"\1", revision) or "(unknown revision)"


def _commands(result: Result, night: Night, folder: Path) -> dict[str, str]:
    # From the top of a checkout, -m runs that checkout as it then is, with nothing to install.
    program = [sys.executable, "-m", "neuron_delegate", "nightly", "--out", str(folder)]
    cell, commands = f"--cell={result.cell.name}", {}
    if blame := result.blame:
        commands["check"] = check = shlex.join([*program, "--bisect", str(night.id), cell])
        ends = short(blame.first_bad), short(blame.last_good)
        if ends[0] != ends[1] and all(re.fullmatch("[0-9a-f]+", end) for end in ends):
            commands["bisect"] = f"git bisect start {' '.join(ends)} && git bisect run {check}"
    if result.acceptable:
        commands["accept"] = shlex.join([*program, "--accept", str(night.id), cell, "--why", ""])
    return commands


def _findings(rows: Sequence[Row]) -> list[tuple[str, Row]]:
    """What there is to say, most urgent first, under the names of the cells that it is about.

    An unplugged phone or a failed build is said once, not once for every cell.
    """
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: -row.result.verdict.urgency):
        if row.result.reason:
            alone = row.result.cell.name if row.result.ratios else None
            groups[row.result.verdict, row.details, alone].append(row)
    return [(_names(rows), rows[0]) for rows in groups.values()]


def _names(rows: Sequence[Row]) -> str:
    return rows[0].result.cell.name + (f" and {len(rows) - 1} more" if rows[1:] else "")


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", " ".join(text.split()))


def _xml_text(text: str) -> str:
    """XML cannot hold control characters, and a runner's log may."""
    return re.sub("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]", "\ufffd", text)


class Report:
    def __init__(self, history: History, night: Night, results: Sequence[Result]) -> None:
        self.night, self.folder = night, history.folder
        self.rows = [
            Row(
                result,
                history.baseline_of(result),
                history.trend(result.cell.name, trends.NIGHTS),
                _commands(result, night, history.folder),
            )
            for result in results
        ]
        self.status = exit_status(result.verdict for result in results)
        counts = Counter(result.verdict for result in results)
        self.counts = {verdict: counts[verdict] for verdict in Verdict if counts[verdict]}
        tally = ", ".join(f"{count} {verdict}" for verdict, count in self.counts.items())
        self.title = f"Night {night.id}: {tally}"
        self.findings = _findings(self.rows)
        self.phones = {
            phone: list(rows)
            for phone, rows in itertools.groupby(self.rows, lambda row: row.result.cell.phone.label)
        }

    def write(self) -> None:
        contents = (
            msgspec.json.format(msgspec.json.encode(self.data(), enc_hook=str)),
            self._junit(),
            self._markdown().encode(),
            self._page().encode(),
        )
        for name, content in zip(_FILES, contents, strict=True):
            write_atomically(self.folder / name, content)

    def data(self) -> dict[str, object]:
        cells = [
            {
                "name": row.result.cell.name,
                **vars(row.result),
                "baseline": row.baseline,
                "commands": row.commands,
            }
            for row in self.rows
        ]
        return {
            "format": FORMAT,
            "night": self.night.id,
            "started": self.night.started,
            "virtual": self.night.virtual,
            "status": self.status,
            "counts": self.counts,
            "cells": cells,
        }

    def text(self) -> str:
        parts = [tabulate([row.summary for row in self.rows], _HEADINGS, disable_numparse=True)]
        parts += [
            f"{names}: {row.result.verdict}: {row.details}".replace("\n", "\n  ")
            for names, row in self.findings
        ]
        parts += [_VIRTUAL] * self.night.virtual
        return "\n\n".join([*parts, f"{self.title}. See {self.folder / 'report.html'}"])

    def _junit(self) -> bytes:
        """What was not shown to be fine is an error or is skipped, and never a pass."""
        root = ElementTree.Element("testsuites", name="nightly")
        for phone, rows in self.phones.items():
            name = f"{phone} (virtual)" if self.night.virtual else phone
            suite = ElementTree.SubElement(
                root, "testsuite", name=name, timestamp=self.night.started
            )
            for row in rows:
                result, verdict = row.result, row.result.verdict
                case = ElementTree.SubElement(
                    suite, "testcase", classname=name, name=result.cell.name
                )
                if not verdict.passed:
                    kind = "error" if verdict is Verdict.LAB_FAULT else "skipped"
                    message = _xml_text(f"{verdict}: {result.reason}")
                    tag = ElementTree.SubElement(case, "failure" if verdict.alarm else kind)
                    tag.attrib, tag.text = {"message": message}, _xml_text(row.details)
                ElementTree.SubElement(case, "system-out").text = "  ".join(row.summary[1:])
        tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        for element in (root, *root):
            element.attrib |= {key: str(len(list(element.iter(tag)))) for key, tag in tags.items()}
        ElementTree.indent(root)
        return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))

    def _markdown(self) -> str:
        parts = [f"# {self.title}", f"Started {self.night.started}."]
        parts += [f"**{_VIRTUAL}**"] * self.night.virtual
        for names, row in self.findings:
            result = row.result
            parts.append(f"### {result.verdict.capitalize()}: {_markdown_text(names)}")
            parts += filter(None, [_markdown_text(result.reason), _markdown_text(row.blame)])
            for purpose, command in row.advice.items():
                # Indented code ends only with its indentation, whatever a name holds.
                parts += [f"To {purpose}:", "    " + command.replace("\n", "\n    ")]
        cells = [list(map(_markdown_text, row.summary)) for row in self.rows]
        parts += ["## Every cell", tabulate(cells, _HEADINGS, "github", disable_numparse=True)]
        return "\n\n".join(parts) + "\n"

    def _page(self) -> str:
        baselines = defaultdict(list)
        for row in self.rows:
            if each := row.baseline:
                key = each.night, each.accepted[:10], each.by, each.why, short(each.revision)
                baselines[key].append(row)
        return page.render(
            "nightly.html",
            virtual=self.night.virtual,
            report=self,
            baselines=[(*key, _names(baselines[key])) for key in sorted(baselines, reverse=True)],
            metrics=METRICS,
            trends=trends,
            short=short,
        )
