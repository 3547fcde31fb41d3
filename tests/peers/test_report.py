"""The flame graph in Chromium, the timeline against Perfetto's schema, and folded stacks against execution logs."""

import json
import os
import re
import shutil
from collections import Counter, defaultdict, namedtuple

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys

from support import tools
from support.recordings import SOURCE_MAP, TIMING_PERIOD_NS, Recording

HOSTILE = "</script>'; --<img src=x>"
# An instant is a slice without length.
Slice = namedtuple("Slice", "thread path start end line")


def export(recording, out, *options):
    tools.output(recording.ptframe("export", "--format", out.suffix[1:], "-o", out, *options))
    return out


def report(recording, *options):
    return json.loads(tools.output(recording.ptframe("report", "--json", *options)))


def folded(recording, folder):
    lines = export(recording, folder / "out.folded").read_text().splitlines()
    return [(path, int(count)) for path, count in (line.rsplit(" ", 1) for line in lines)]


def slices(path):
    """Reads a timeline by Perfetto's rules for interning and nesting."""
    trace = Trace.FromString(path.read_bytes())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size, "a field is not in the schema"
    assert trace.packet[0].sequence_flags == trace.packet[0].SEQ_INCREMENTAL_STATE_CLEARED
    names, categories, threads, stacks, times, found = {}, set(), {}, defaultdict(list), Counter(), []
    lines = {0: None}
    for packet in trace.packet:
        assert packet.trusted_packet_sequence_id == 1
        names.update((name.iid, name.name) for name in packet.interned_data.event_names)
        categories.update(category.iid for category in packet.interned_data.event_categories)
        lines.update((at.iid, f"{at.file_name}:{at.line_number}") for at in packet.interned_data.source_locations)
        if packet.track_descriptor.HasField("thread"):
            threads[packet.track_descriptor.uuid] = packet.track_descriptor.thread.thread_name
        if packet.HasField("track_event"):
            event = packet.track_event
            stack = stacks[event.track_uuid]
            assert packet.timestamp >= times[event.track_uuid]
            times[event.track_uuid] = packet.timestamp
            if event.type == TrackEvent.TYPE_SLICE_BEGIN:
                assert categories.issuperset(event.category_iids)
                stack.append((names[event.name_iid], packet.timestamp, lines[event.source_location_iid]))
                continue
            if event.type == TrackEvent.TYPE_INSTANT:
                stack.append((event.name, packet.timestamp, None))
            else:
                assert event.type == TrackEvent.TYPE_SLICE_END
            frames = tuple(name for name, *_ in stack)
            _, start, line = stack.pop()
            found.append(Slice(threads[event.track_uuid], frames, start, packet.timestamp, line))
    assert not any(stacks.values())
    return found


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in [*flags.split(), "disable-sync", "window-size=1200,800"] + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.add_argument(f"--user-data-dir={tmp_path_factory.mktemp('browser')}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def text(browser, selector):
    return browser.find_element("css selector", selector).text


def frame(browser, name):
    """The row, left edge and width of the widest frame of a function."""
    script = """return frameRows.flat().filter(({ node }) => nameOf(node) === arguments[0])
        .map(({ node, x, width }) => [depths[node], x, width])"""
    return max(browser.execute_script(script, name), key=lambda found: found[2])


def test_the_page_zooms_and_searches(browser, programs, tmp_path):
    recording = programs("pt-cyc", "demo")
    costs = report(recording)
    totals = {row["name"]: row["total_instructions"] / costs["instructions"] for row in costs["functions"]}
    browser.get(export(recording, tmp_path / "page.html").as_uri())
    canvas, whole = browser.find_element("id", "flames"), frame(browser, "all")[2]
    row, left, width = frame(browser, "sort_numbers")
    assert width / whole == pytest.approx(totals["sort_numbers"])

    offset = left + width / 2 - canvas.size["width"] / 2, row * 19 + 9 - canvas.size["height"] / 2
    ActionChains(browser).move_to_element_with_offset(canvas, *map(int, offset)).click().perform()
    assert text(browser, "tr.zoomed .label") == text(browser, "#tip b") == "sort_numbers"
    assert frame(browser, "sort_numbers")[2] == pytest.approx(whole, abs=20)
    browser.find_element("id", "reset").click()
    assert frame(browser, "sort_numbers")[2] == pytest.approx(width)

    browser.find_element("id", "search").send_keys("FIBON", Keys.ENTER)
    assert text(browser, "#matches") == f"Matched {totals['fibonacci']:.2%}"
    assert text(browser, "tr.zoomed .label") == "fibonacci"
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_the_page_opens_on_the_hot_path_and_keeps_its_view_in_the_url(browser, programs, tmp_path):
    browser.get(export(programs("pt-cyc", "slow_path"), tmp_path / "page.html", SOURCE_MAP).as_uri())
    assert text(browser, "tr.selected .label") == text(browser, "#function") == "app::Ring<60>::compact()"
    assert text(browser, "tr.hottest").startswith("892 6,067 30")
    assert "slow_path" in text(browser, "#legend")

    browser.find_element("css selector", "[value=flat]").click()
    rows = browser.find_elements("css selector", "#rows .label")
    assert rows[0].text == "app::Ring<60>::compact()"
    next(row for row in rows if "::push" in row.text).click()
    assert "if (used == size)" in text(browser, "#lines")
    assert "taken 1, not taken 99" in text(browser, "#lines")

    browser.find_element("css selector", "[value=bottom-up]").click()
    url, shown = browser.current_url, text(browser, "main")
    browser.get("about:blank")
    browser.get(url)
    assert text(browser, "main") == shown
    browser.find_element("id", "inline").click()
    assert "compact" not in text(browser, "#rows")
    assert browser.get_log("browser") == []


def test_the_page_of_a_difference_opens_on_what_changed(browser, programs, tmp_path):
    old = programs("pt", "demo")
    old_path = old.path.rename(tmp_path / "old.data")
    new = programs("pt", "demo", "demo")
    page = tmp_path / "page.html"
    tools.output([tools.ptframe(), "diff", old_path, new.path, "--symfs", new.symfs, "--format=html", "-o", page])
    browser.get(page.as_uri())
    assert text(browser, "#summary").startswith("34,648 → 69,296 instructions")
    assert text(browser, "tr.selected td").startswith("+")
    assert browser.get_log("browser") == []


def test_a_name_stays_text_in_the_page_and_the_timeline(browser, programs, tmp_path):
    original = programs("pt", "demo")
    binary = next(path for path in original.symfs.rglob("demo") if path.is_file())
    renamed = tmp_path / "root" / binary.relative_to(original.symfs)
    renamed.parent.mkdir(parents=True)
    tools.output(["objcopy", f"--redefine-sym=main={HOSTILE}", binary, renamed])
    recording = Recording(original.path, tmp_path / "root")
    browser.get(export(recording, tmp_path / "page.html").as_uri())
    assert HOSTILE in [label.text for label in browser.find_elements("css selector", ".label")]
    assert browser.find_elements("tag name", "img") == []
    assert browser.get_log("browser") == []
    assert any(found.path[-1] == HOSTILE for found in slices(export(recording, tmp_path / "out.perfetto")))


def test_the_page_of_a_compiler_draws_only_what_is_visible(browser, workloads, tmp_path):
    browser.get(export(workloads["cc1-pt"], tmp_path / "page.html").as_uri())
    assert text(browser, "#summary").startswith(f"{workloads['cc1-pt'].count('instructions'):,} instructions")
    nodes, drawn = browser.execute_script("return [nodeCount, frameRows.flat().length]")
    assert drawn * 4 < nodes
    assert browser.get_log("browser") == []


@pytest.mark.parametrize("encoding", ["pt", "etm", "pt-cyc"])
def test_the_timeline_holds_every_call_and_inlined_frames(programs, tmp_path, encoding):
    recording = programs(encoding, "demo")
    found = slices(export(recording, tmp_path / "out.perfetto"))
    calls = Counter(one.path[-1] for one in found)
    assert (calls["fibonacci"], calls["is_prime"], calls["next_random"]) == (287, 198, 48)
    assert {one.path[-2] for one in found if one.path[-1] == "scramble [inlined]"} == {"next_random"}
    main = next(one for one in found if one.path[-1] == "main")
    call = report(recording, "--function", "main")["slowest"][0]
    assert main.end - main.start == pytest.approx(call["latency_ns"] or call["instructions"], rel=0.002)


@pytest.mark.parametrize(("source", "suffix"), [("slow_path.cc", "::compact()"), ("slow_path.rs", "::compact")])
def test_an_inlined_call_is_one_slice_with_its_line(hosted_program, tmp_path, source, suffix):
    recording = hosted_program(source, "pt-cyc", "-O2")
    found = slices(export(recording, tmp_path / "out.perfetto", "--function=handle"))
    compactions = [one for one in found if one.path[-1].endswith(f"{suffix} [inlined]")]
    assert len(compactions) == 3
    assert all(f"{source}:" in one.line for one in compactions)
    slowest = slices(export(recording, tmp_path / "out.perfetto", "--function=handle", "--call=slowest"))
    assert sum(one.path[-1].endswith(f"{suffix} [inlined]") for one in slowest) == 1


def test_payloads_are_instants_on_the_timeline(tmp_path):
    tools.output([tools.builder(), "scenarios", tmp_path])
    recording = Recording(tmp_path / "ptwrite/perf.data", tmp_path / "ptwrite")
    samples = tools.output(recording.ptframe("decode", "--itrace=w", "-F", "synth"))
    payloads = re.findall(r"payload: (0x\w+)", samples)
    names = [one.path[-1] for one in slices(export(recording, tmp_path / "out.perfetto"))]
    assert payloads
    assert [name for name in names if name.startswith("ptwrite")] == [f"ptwrite {payload}" for payload in payloads]


def test_trimming_only_leaves_slices_out(programs, tmp_path):
    recording, out = programs("pt-cpu", "demo", "recursion"), tmp_path / "out.perfetto"
    whole = slices(export(recording, out))
    assert {one.thread for one in whole} == {"demo", "recursion"}
    trimmed = slices(export(recording, out, "--max-depth=4", "--min-duration=0.1us"))
    assert trimmed == [one for one in whole if len(one.path) <= 4 and one.end - one.start >= 100]

    call = report(recording, "--function", "count_primes")["slowest"][0]
    part = slices(export(recording, out, "--time", call["time"]))
    # What has the range's last timestamp runs until the next, one MTC period later.
    assert min(one.start for one in part) == call["start_ns"]
    assert call["end_ns"] <= max(one.end for one in part) <= call["end_ns"] + TIMING_PERIOD_NS
    assert {one.path for one in part} <= {one.path for one in whole}


def test_folded_stacks_of_migrating_threads_equal_those_of_the_programs_alone(workloads, tmp_path):
    mixed = folded(workloads["mixed-pt"], tmp_path)
    assert sum(count for _, count in mixed) == workloads["mixed-pt"].count("instructions")
    alone = [line for name in ["python-pt", "gzip-pt", "cc1-pt"] for line in folded(workloads[name], tmp_path)]
    assert sorted(mixed) == sorted(alone)
