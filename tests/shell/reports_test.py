"""--info, --profile and its advice, --trace, NVTX ranges, JSON diagnostics and colour."""

import itertools
import json
import os
import pty
import re
import subprocess
import unittest
from typing import Any

from command import ACCSH, COMPILE_ERROR, FAULT, ROOT, USAGE_ERROR, CommandTest

SEPARATE_MEMORY = ["interp", "gpu"]
EAGER = ("--disable-pass", "residency")

STEPS = """\
double a[256], b[256];
for (int step = 0; step < 20; step++) {
  #pragma acc parallel loop copyin(a) copyout(b)
  for (int i = 0; i < 256; i++) b[i] = a[i] + step;
}
"""

QUEUES = """\
float a[4096], b[4096];
#pragma acc data create(a, b)
{
  for (int step = 0; step < 3; step++) {
    #pragma acc parallel loop async(1)
    for (int i = 0; i < 4096; i++) a[i] = i;
    #pragma acc parallel loop async(2)
    for (int i = 0; i < 4096; i++) b[i] = i;
  }
  #pragma acc update self(b) async(2)
  #pragma acc wait
}
"""


class ReportTest(CommandTest):
    def report(self, text: str, *options: str, device: str = "interp", status: int = 0) -> str:
        return self.accsh("--device", device, *options, self.write("s.acc", text), status=status).stderr


class Info(ReportTest):
    def test_every_loop_has_a_line(self) -> None:
        info = self.report("""\
double a[8][8], t = 1;
#pragma acc parallel loop
for (int i = 0; i < 8; i++)
  for (int j = 1; j < 8; j++) a[i][j] = a[i][j - 1] + t;
#pragma acc parallel loop
for (int i = 0; i < 8; i++) {
  #pragma acc loop seq
  for (int j = 0; j < 8; j++) a[i][j]++;
  while (a[i][0] > 1) a[i][0] /= 2;
}
""", "--info")
        for line, words in [(2, "shared among gangs"), (2, "'a' has no clause"), (2, "'t' is firstprivate"),
                            (4, "in order.*'a"), (7, "marked 'seq'"), (9, "no 'loop' directive")]:
            self.assertRegex(info, rf"s.acc:{line}:\d+: info: .*{words}")

    def test_a_union_elsewhere_in_a_struct_keeps_no_loop_in_order(self) -> None:
        info = self.report("""\
struct Grid { int n; float *x; union { int count; float mean; } tag; };
void fill(struct Grid *grid) {
  #pragma acc kernels
  for (int i = 0; i < grid->n; i++) grid->x[i] = i;
}
""", "--info")
        self.assertRegex(info, r"s.acc:4:\d+: info: loop over 'i' is parallel")

    def test_a_shape_is_given_once(self) -> None:
        shapes = re.findall(r"s.acc:3:\d+: info: launched on gpu .*", self.report(STEPS, "--info", device="gpu"))
        self.assertEqual(len(shapes), 1)
        self.assertRegex(shapes[0], r"grid \d+, block \d+")


class Profile(ReportTest):
    def test_a_region_has_its_visits_launches_and_bytes(self) -> None:
        for device in SEPARATE_MEMORY:
            with self.subTest(device):
                self.assertRegex(self.report(STEPS, "--profile", *EAGER, device=device),
                                 r"s.acc:3: parallel region at top level reached 20 times, .*\n"
                                 rf" +3: 'a' copied in 20 times to {device}, 40,960 bytes.*\n +device time \(us\): total=.*\n"
                                 rf" +3: kernel launched 20 times on {device}, grid \[\d+\], block \[\d+\]\n.*\n"
                                 rf" +3: 'b' copied out 20 times from {device}, 40,960 bytes")

    def test_work_goes_to_the_directive_or_routine_that_asked_for_it(self) -> None:
        profile = self.report("""\
int a[10], b[20];
int f(void) {
  #pragma acc data copy(a)
  {
    acc_copyin(b, sizeof b);
    return 1;
  }
}
f(), f();
""", "--profile")
        self.assertRegex(profile, r"s.acc:3: data region in 'f' reached 2 times.*\n.*in 2 times.*\n.*\n.*out 2 times")
        self.assertRegex(profile, r"s.acc:5: a call of the library\n.*in 1 time .*80 bytes")

    def test_host_functions_have_their_own_time(self) -> None:
        script = """\
void nap(int ms) { usleep(1000 * ms); }
int inner(int n) { for (int i = 0;; i++) { if (i == n) return i; nap(20); } }
void outer(void) { for (int i = 0; i < 2; i++) inner(5), nap(20); exit(0); }
int never(void) { for (;;); }
for (int i = 0; i < 1; i++) nap(5), outer();
"""
        for host in "interp", "native":
            lines = re.findall(r"s.acc:(\d): host code (.*), ([\d.]+) ms", self.report(script, "--profile", "--host", host))
            times = {(line, what): float(time) for line, what, time in lines}
            self.assertEqual(set(times), {("2", "in 'inner' called 2 times"), ("3", "in 'outer' called 1 time"),
                                          ("5", "at top level")})
            self.assertGreaterEqual(times["2", "in 'inner' called 2 times"], 200)
            self.assertTrue(40 <= times["3", "in 'outer' called 1 time"] < times["2", "in 'inner' called 2 times"])

    def test_it_comes_after_a_fault_or_an_exit_inside_a_region(self) -> None:
        for ending, status in [("exit(3);", 3), ("a[10] = 0;", FAULT)]:
            profile = self.report(f"int a[10];\n#pragma acc data copy(a)\n{{ {ending} }}", "--profile", status=status)
            self.assertIn("data region at top level reached 1 time", profile)


class Advice(ReportTest):
    def advice(self, text: str) -> list[str]:
        """Without the times; it is the same wherever memory is separate."""
        reports = [self.report(text, "--profile", *EAGER, device=device) for device in SEPARATE_MEMORY]
        each = [sorted(re.findall(r"advice: (.*) \([\d.]+ ms at stake\)", report)) for report in reports]
        self.assertEqual(each[0], each[1])
        return each[0]

    def test_constant_data_should_stay_on_the_device(self) -> None:
        self.assertEqual(self.advice(STEPS), ["'a' is copied in 20 times and never changed on the host: "
                                              "put a data region around the loop at line 2"])

    def test_copies_that_residency_saves_get_no_advice(self) -> None:
        self.assertNotIn("advice", self.report(STEPS, "--profile"))

    def test_so_should_data_that_only_kernels_change(self) -> None:
        (advice,) = self.advice("""\
double a[256];
void step(void) {
  #pragma acc parallel loop
  for (int i = 0; i < 256; i++) a[i] += 1;
}
for (int k = 0; k < 20; k++) step();
""")
        self.assertIn("around the calls of 'step', and 'update self' where", advice)

    def test_there_is_none_where_each_copy_is_needed(self) -> None:
        for why, text in {
            "the host changes it": STEPS.replace("step++) {", "step++) { a[200] = step;"),
            "the kernel spoils its copy": STEPS.replace("a[i] + step", "a[i] += step"),
            "it is a new array each time": STEPS.replace("a[256], ", "").replace("++) {", "++) { double a[256] = {1};"),
            "it is private": STEPS.replace("copyin", "firstprivate"),
            "it is present": STEPS.replace("\nfor", "\n#pragma acc data copyin(a)\nfor"),
        }.items():
            with self.subTest(why):
                self.assertEqual(self.advice(text), [])

    def test_large_data_is_sampled_and_the_samples_are_tested(self) -> None:
        large = STEPS.replace("a[256]", "a[100000]")
        (advice,) = self.advice(large)
        self.assertRegex(advice, "never changed on the host: .*; this rests on samples")
        for change in "a[100] = step;", "for (int k = 0; k < 100000; k += 50) a[k] = step;":
            with self.subTest(change):
                self.assertEqual(self.advice(large.replace("step++) {", "step++) { " + change)), [])

    def test_what_no_kernel_changes_need_not_come_back(self) -> None:
        text = STEPS.replace("copyin", "copy").replace("step++) {", "step++) { a[0] = step;")
        self.assertEqual(self.advice(text), ["'a' is copied out 20 times and never changed on the device: "
                                             "use 'copyin' for it"])

    def test_an_update_is_needless_only_if_both_sides_agree(self) -> None:
        text = """\
double a[256], b[256];
#pragma acc data copyin(a, b)
for (int step = 0; step < 20; step++) {
  #pragma acc update device(a, b)
  #pragma acc parallel loop
  for (int i = 0; i < 256; i++) b[i] += a[i] + 1;
}
"""
        (advice,) = self.advice(text)
        self.assertIn("'a' is copied in 20 times, and for 20 of them both sides already agreed", advice)

    def test_each_member_of_a_struct_is_judged_alone(self) -> None:
        steps = """\
for (int i = 0; i < 256; i++) g->u[i] = g->v[i] = g->w[i] = i;
#pragma acc data copyin(%s)
for (int step = 0; step < 20; step++) {
  #pragma acc update device(g->v[0:256])
  #pragma acc parallel loop
  for (int i = 8; i < 256; i++) { %s; }
  #pragma acc update self(g->u[8:248], g->w[0:256])
}
"""
        pointers = "struct { double *u, *v, *w; } grid = {malloc(2048), malloc(2048), malloc(2048)}, *g = &grid;\n"
        arrays = "struct { double u[256], v[256], w[256]; } grid, *g = &grid;\n"
        sections = "g[0:1], g->u[8:248], g->v[0:256], g->w[0:256]"
        update = "g->u[i] += g->v[i] * g->w[i]"
        for text, needless in {
            pointers + steps % (sections, update): ["g->v", "g->w"],
            pointers + steps % (sections, "double *u = g->u, *w = g->w; u[i] += w[i]++"): ["g->v"],
            pointers + "g->w = g->u;\n" + steps % ("g[0:1], g->w[0:256], g->u[8:248], g->v[0:256]", update): ["g->v"],
            pointers + steps % (sections, "g->u[i]++; if (i == 8) g->v = g->v"): [],
            arrays + steps % ("g[0:1]", update): ["g->v", "g->w"],
            arrays + steps % ("g[0:1]", "double *v = g->v; v[i]++, g->u[i]++"): [],
        }.items():
            with self.subTest(text):
                self.assertEqual([advice.split("'")[1] for advice in self.advice(text)], needless)

    def test_a_long_kernel_on_one_thread_is_named_unless_it_is_serial(self) -> None:
        text = "double a[2];\n#pragma acc kernels\nfor (int i = 0; i < 3000000; i++) a[i & 1] += a[~i & 1];\n"
        self.assertRegex(self.report(text, "--profile"), r"s.acc:\d: advice: this kernel runs on one thread")
        self.assertNotIn("advice", self.report(text.replace("kernels", "serial"), "--profile"))

    def test_the_manual_shows_what_is_printed(self) -> None:
        page = (ROOT / "docs" / "reports.md").read_text()
        script, shown = re.findall(r"(?s)```c\n(.*?)```.*?```\n(profile:.*?)```", page)[0]
        printed = re.sub(r".*: host code .*\n", "", self.report(script, "--profile", device="gpu"))
        self.assertEqual(re.sub(r"\d+\.\d+", "T", printed), re.sub(r"\d+\.\d+", "T", shown))


class Trace(ReportTest):
    def tracks(self, text: str, device: str, status: int = 0) -> dict[tuple[str, str], list[dict[str, Any]]]:
        self.report(text, "--trace", "t.json", device=device, status=status)
        entries = json.loads((self.folder / "t.json").read_text())["traceEvents"]
        names = {(each["pid"], each["tid"]): each["args"]["name"] for each in entries if each["ph"] == "M"}
        tracks: dict[tuple[str, str], list[dict[str, Any]]] = {}
        for each in entries:
            if each["ph"] == "X":
                tracks.setdefault((names[each["pid"], 0], names[each["pid"], each["tid"]]), []).append(each)
        return tracks

    def test_each_queue_has_a_track_whose_slices_follow_one_another(self) -> None:
        for device in SEPARATE_MEMORY:
            with self.subTest(device):
                tracks = self.tracks(QUEUES, device)
                self.assertEqual([each["cat"] for each in tracks[f"{device} 0", "queue 1"]], ["kernel"] * 3)
                second = tracks[f"{device} 0", "queue 2"]
                self.assertEqual(second[-1]["args"]["bytes"], 4 * 4096)
                for earlier, later in itertools.pairwise(second):
                    self.assertLessEqual(round(earlier["ts"] + earlier["dur"], 3), later["ts"])
                region = tracks["script", "thread 0"][-1]
                self.assertEqual(region["name"], "data:2")
                self.assertLess(region["ts"], second[0]["ts"])
                self.assertLess(second[-1]["ts"], region["ts"] + region["dur"])

    def test_the_file_is_whole_after_an_error(self) -> None:
        self.assertEqual(self.tracks("int x = ;", "cpu", COMPILE_ERROR), {})
        self.assertIn(("cpu 0", "synchronous"), self.tracks(STEPS + "a[256] = 0;", "cpu", FAULT))

    def test_a_file_that_cannot_be_written_is_an_error(self) -> None:
        self.assertIn("absent/t.json", self.report(STEPS, "--trace", "absent/t.json", status=USAGE_ERROR))
        self.assertIn("No space", self.report(STEPS, "--trace", "/dev/full", status=USAGE_ERROR))

    def test_a_script_is_never_overwritten(self) -> None:
        self.accsh("--trace", self.write("s.acc", STEPS), status=USAGE_ERROR)
        self.assertEqual((self.folder / "s.acc").read_text(), STEPS)


class Nvtx(ReportTest):
    @unittest.skipUnless("NVTX_TOOL" in os.environ, "this build has no NVTX")
    def test_a_tool_gets_nested_ranges_that_a_fault_closes(self) -> None:
        self.environment["NVTX_INJECTION64_PATH"] = os.environ["NVTX_TOOL"]
        script = "int a[4];\n#pragma acc data copy(a)\n{\n#pragma acc kernels\na[0] = 9;\nfree(a);\n}"
        result = self.accsh("--device", "gpu", self.write("s.acc", script), status=FAULT)
        self.assertEqual(result.stdout, "push data s.acc:2\npush kernels s.acc:4\npop\npop\n")


class Json(ReportTest):
    def messages(self, *arguments: str, stdin: str = "", status: int = 0) -> list[dict[str, Any]]:
        errors = self.accsh("--diagnostics", "json", *arguments, stdin=stdin, status=status).stderr
        return [json.loads(line) for line in errors.split("\n")[:-1]]

    def test_each_error_and_warning_is_a_line(self) -> None:
        script = self.write("s.acc", "#warning mind\nint f(void) { return x; }\nint g(void) { return y; }\n")
        found = [(each["severity"], each["kind"], each["file"], each["line"])
                 for each in self.messages(script, status=COMPILE_ERROR)]
        self.assertEqual(found, [("warning", "preprocessor", "s.acc", 1), ("error", "undeclared", "s.acc", 2),
                                 ("error", "undeclared", "s.acc", 3)])

    def test_a_fault_has_its_notes_and_its_text(self) -> None:
        script = self.write("s.acc", "int at(int *a) { return a[4]; }\nint a[4];\nat(a);\n")
        (fault,) = self.messages(script, status=FAULT)
        self.assertEqual((fault["kind"], fault["notes"][-1]["line"]), ("bounds", 3))
        self.assertEqual(fault["text"], self.accsh(script, status=FAULT).stderr)

    def test_all_that_accsh_says_is_json(self) -> None:
        reports = self.messages("--device", "interp", "--info", "--notify", "--profile", self.write("s.acc", STEPS))
        self.assertEqual({each["severity"] for each in reports}, {"info"})
        (usage,) = self.messages("--device", "tpu", status=USAGE_ERROR)
        self.assertEqual((usage["kind"], usage["file"]), ("usage", None))
        self.assertEqual(self.messages(stdin="int x = y;\n")[0]["kind"], "undeclared")

    def test_odd_text_stays_text(self) -> None:
        name = os.fsdecode(b'a"\\\n\xff.acc')
        (self.folder / name).write_bytes(b'#warning "\\" \xe9 \xc3\xa9 \x1b"\n' + STEPS.encode())
        (warning,) = self.messages("--device", "interp", "--trace", "t.json", name)
        self.assertEqual(warning["file"], 'a"\\\n\ufffd.acc')
        self.assertIn("\ufffd é", warning["message"])
        last = json.loads((self.folder / "t.json").read_text())["traceEvents"][-1]
        self.assertEqual(last["args"]["file"], warning["file"])


class Colour(ReportTest):
    def on_terminal(self, **variables: str) -> str:
        script = self.write("s.acc", 'puts("error: x"), y;\n')
        reader, writer = pty.openpty()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        environment = self.environment | {"TERM": "xterm", "NO_COLOR": ""} | variables
        subprocess.run([ACCSH, script], cwd=self.folder, env=environment, stderr=writer, timeout=300)
        text = ""
        while "^" not in text or not text.endswith("\n"):
            text += os.read(reader, 4096).decode()
        return text.replace("\r", "")

    def test_a_terminal_has_colour_around_the_same_text(self) -> None:
        coloured = self.on_terminal()
        self.assertIn("\x1b[1;31merror: ", coloured)
        self.assertIn('\nputs("error: x"), y;\n', coloured)
        self.assertEqual(re.sub(r"\x1b\[[\d;]*m", "", coloured), self.accsh("s.acc", status=COMPILE_ERROR).stderr)

    def test_it_can_be_declined(self) -> None:
        self.assertNotIn("\x1b", self.on_terminal(NO_COLOR="1"))
        self.assertNotIn("\x1b", self.on_terminal(TERM="dumb"))


if __name__ == "__main__":
    unittest.main()
