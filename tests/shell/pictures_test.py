"""The pixels of images and plots, plots as text, and the progress bar on a terminal."""

import re
import unittest

from command import CommandTest
from png import Pixel, read_png
from terminal import Terminal

GREY, FIRST_LINE, SECOND_LINE = (190, 190, 190), (24, 100, 190), (232, 120, 20)
SMALL = '"width=300", "height=200"'


def luminance(pixel: Pixel) -> float:
    return float(sum(weight * (value / 255) ** 2.2 for weight, value in zip((0.2126, 0.7152, 0.0722), pixel)))


def places_of(colour: Pixel, rows: list[list[Pixel]]) -> list[tuple[int, int]]:
    return sorted((x, y) for y, row in enumerate(rows) for x, pixel in enumerate(row) if pixel == colour)


class Pictures(CommandTest):
    def draw(self, code: str) -> list[list[Pixel]]:
        self.accsh("--device", "interp", "-e", code)
        return read_png(self.folder / "a.png")

    def test_an_image_has_the_colours_given(self) -> None:
        self.assertEqual(self.draw('int a[2][1][3] = {1, 2, 3, 255, 0, 9}; accsh_save_image("a.png", a);'),
                         [[(1, 2, 3)], [(255, 0, 9)]])
        self.assertEqual(self.draw('float a[] = {0, 0.2, 1, 0.6}; accsh_save_image("a.png", a, 1, 1, 4);'),
                         [[(0, 51, 255, 153)]])

    def test_the_colours_grow_lighter_evenly(self) -> None:
        [row] = self.draw('int a[1][9] = {0, 1, 2, 3, 4, 5, 6, 7, 8}; accsh_save_image("a.png", a);')
        lightness = [luminance(pixel) ** (1 / 3) for pixel in row]
        for darker, lighter in zip(lightness, lightness[1:]):
            self.assertAlmostEqual(lighter - darker, 0.087, delta=0.02)

    def test_values_that_have_no_place_on_the_scale(self) -> None:
        [row] = self.draw("""double a[1][5] = {NAN, -INFINITY, -DBL_MAX, DBL_MAX, INFINITY};
                             accsh_save_image("a.png", a);""")
        self.assertEqual((row[0], row[1], row[3]), (GREY, row[2], row[4]))
        self.assertLess(luminance(row[2]), 0.05)
        self.assertGreater(luminance(row[3]), 0.8)

    def test_a_heat_map_has_row_0_at_the_top(self) -> None:
        grey = places_of(GREY, self.draw(f'float a[2][2] = {{0, NAN, 1, 2}}; accsh_plot("a.png", a, {SMALL});'))
        x, y = (sorted(each)[len(grey) // 2] for each in zip(*grey))
        self.assertTrue(len(grey) > 70 * 70 and x > 140 and y < 70, (len(grey), x, y))

    def test_a_heat_map_with_physical_axes_has_row_0_at_the_bottom(self) -> None:
        edges = '"xmin=10", "xmax=10.3", "ymin=-0.1", "ymax=0.1"'
        rows = self.draw(f'double a[2][2] = {{NAN, 1, 2, 3}}; accsh_plot("a.png", a, {edges});')
        cell = [(x, y) for x, y in places_of(GREY, rows) if rows[y][x + 9] == rows[y - 9][x] == GREY]
        (left, top), (right, bottom) = cell[0], cell[-1]
        self.assertTrue(right < 350 and top > 250, cell[0])
        self.assertAlmostEqual((right - left + 9) / (bottom - top + 9), 1.5, delta=0.05)
        text = self.accsh("-e", f"int a[2][2] = {{0}}; accsh_plot(0, a, {edges});").stdout
        self.assertRegex(text, r"(?s)^ 0.10 ┤.*\n-0.10 ┤.*10.00 .* 10.30\n")
        for arguments in 'a, "xmin=0"', 'a, "ymin=1", "ymax=1"', 'a[0], "xmin=0", "xmax=1"':
            self.assertIn("[usage]", self.accsh("-e", f"int a[2][2]; accsh_plot(0, {arguments});", status=70).stderr)

    def test_an_axis_has_at_least_two_labels(self) -> None:
        for low, high in (0.1, 4.9), (11, 59), (-0.9, 4.5), (1001, 1009.5):
            text = self.accsh("-e", f'int a[2][12]; accsh_plot(0, a, "ymin={low}", "ymax={high}");').stdout
            self.assertGreater(text.count("┤"), 1, text)

    def test_lines_rise_fall_and_break(self) -> None:
        rows = self.draw(f"""double x[] = {{0, 1, 2, 3, 4}}, down[] = {{4, 3, NAN, 1, 0}};
                             accsh_plot("a.png", x, x, down, {SMALL});""")
        self.assertEqual((len(rows[0]), len(rows)), (300, 200))
        up, down = places_of(FIRST_LINE, rows), places_of(SECOND_LINE, rows)
        self.assertGreater(up[0][1], up[-1][1] + 120)
        self.assertLess(down[0][1], down[-1][1] - 120)
        self.assertEqual([x for x, _ in down if 110 < x < 200], [])

    def test_ticks_are_round(self) -> None:
        for values, options, ticks in [
            ("0, 0.93", "", "0.8 0.6 0.4 0.2 0"), ("-7, 31", "", "30 20 10 0"), ("5, 5", "", "5.4 5.2 5.0 4.8 4.6"),
            ("0, 0", "", "1.0 0.5 0 -0.5 -1.0"), ("NAN, INFINITY", "", "1.0 0.5 0 -0.5 -1.0"),
            ("0, 2.4e-7", "", "2.0e-7 1.5e-7 1.0e-7 5e-8 0"), ("-DBL_MAX, DBL_MAX", "", "1e308 0 -1e308"),
            ("1e-3, 10", ', "scale=log"', "1e1 1e0 1e-1 1e-2 1e-3"),
            ("-1e300, 1e300", ', "min=0", "max=3"', "3.0 2.5 2.0 1.5 1.0 0.5 0"),
        ]:
            with self.subTest(values):
                text = self.accsh("-e", f"double a[] = {{{values}}}; accsh_plot(NULL, a{options});").stdout
                self.assertEqual(" ".join(re.findall(r"(\S+) ┤", text)), ticks)

    def test_the_plot_command(self) -> None:
        entries = ':plot\nint a[2][2] = {0, 0, 0, 9};\n:plot a\n:plot a[1], 2, "title=b.png"\n:plot a "my a.png"\n'
        result = self.accsh(stdin=entries)
        self.assertIn(":plot needs an array", result.stderr)
        self.assertRegex(result.stdout, r"(?s)1 ┤ {20}█{20}\n.* b\.png\n.*[⠁-⣿].*saved my a\.png\n$")
        self.assertEqual([path.name for path in self.folder.glob("*.png")], ["my a.png"])

    def test_the_plot_command_says_how_to_name_a_file(self) -> None:
        for ending, advice in [(" out.pdf", "end its name in .png"), (' "my out.svg"', "end its name in .png"),
                               (" out", "a blank and a .png file"), (', "out.png"', "a blank and a .png file")]:
            with self.subTest(ending):
                result = self.accsh(stdin=f"double x[3];\n:plot x{ending}\n")
                self.assertIn(advice, result.stderr)
                self.assertEqual((result.stdout, list(self.folder.iterdir())), ("", []))

    def test_the_plot_command_takes_no_member_for_a_file(self) -> None:
        result = self.accsh(stdin="struct { int pdf[3], eps; } s;\n:plot s.pdf\n:plot s.pdf, s.pdf\n:plot s.pdf, 2 + s.eps\n")
        self.assertEqual((result.stdout.count("└"), result.stderr), (3, ""))


def screen_of(stream: str) -> list[str]:
    """The lines that a terminal is left with."""
    lines, column = [""], 0
    for token in re.findall(r"\x1b\[K|.", stream, re.DOTALL):
        if token == "\n":
            lines.append("")
        elif token == "\r":
            column = 0
        elif token == "\x1b[K":
            lines[-1] = lines[-1][:column]
        else:
            lines[-1] = lines[-1][:column] + token + lines[-1][column + 1:]
            column += 1
    return lines


class Progress(CommandTest):
    LOOP = "for (int i = 1; i <= 6; i++) {{ accsh_progress(i, 6); {}; usleep(160000); }}"

    def screen_after(self, step: str, *options: str) -> list[str]:
        terminal = Terminal(self.folder, "--device", "interp", *options, "-e", self.LOOP.format(step))
        self.addCleanup(terminal.close)
        stream = terminal.read_to_end()
        self.assertRegex(stream, r"\r \d\d% \[#+\.+\] \d/6  0:\d\d, 0:\d\d left")
        screen = screen_of(stream)
        self.assertEqual([line for line in screen if "[#" in line], [])
        return screen

    def test_it_makes_way_for_output_and_leaves_nothing(self) -> None:
        self.assertEqual(self.screen_after('fprintf(i % 2 ? stdout : stderr, "%d\\n", i)'), [*"123456", ""])

    def test_it_spares_half_a_line(self) -> None:
        self.assertEqual(self.screen_after('if (i >= 4) printf("%d", i), fflush(stdout)'), ["456"])

    def test_it_makes_way_for_messages(self) -> None:
        self.assertRegex(self.screen_after("if (i == 5) i /= i - 5")[0], r"^<command line>\S+ error: .*\[division\]$")
        unset = 'int u; if (i == 5) printf("%d\\n", u)'
        self.assertRegex(self.screen_after(unset, "--check")[0], r"\[uninitialized\]$")
        self.assertNotEqual(self.screen_after('\n#pragma acc serial\ni = i', "--notify"), [""])

    def test_it_shows_only_on_a_terminal(self) -> None:
        self.assertEqual(self.accsh("-e", self.LOOP.format("")).stderr, "")


if __name__ == "__main__":
    unittest.main()
