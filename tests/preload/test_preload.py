"""libfarside.so takes the hot calls past Open MPI's bindings, and nobody else notices it."""

import ctypes
import sys

from job_case import JobCase
from mpi_launch import BUILD, Words

HERE = BUILD / "tests" / "preload"
LIBRARY = BUILD / "libfarside.so"
TOOL = HERE / "libcounting_tool.so"
RUN = BUILD / "farside-run"


class Preload(JobCase):
    def alone(self, command: Words, osc: str = "farside") -> str:
        return self.run_job(["-n", "1", *command], {"osc": osc})

    def test_calls_skip_the_binding_unless_that_is_turned_off(self) -> None:
        self.assertEqual(self.alone([RUN, HERE / "hot_calls"]), "value 100, past the binding\n")
        self.assertEqual(self.alone([RUN, "--no-preload", HERE / "hot_calls"]), "value 100, through the binding\n")

    def test_a_program_may_link_the_library(self) -> None:
        self.assertEqual(self.alone([HERE / "hot_calls_with_farside"]), "value 100, past the binding\n")

    def test_bad_calls_get_the_errors_that_they_get_from_the_binding(self) -> None:
        past = self.alone([RUN, HERE / "hot_calls", "bad"]).splitlines()[1].split()
        through = self.alone([HERE / "hot_calls", "bad"]).splitlines()[1].split()
        self.assertGreater(len(set(through)), 5)
        self.assertEqual(past, through)

    def test_a_window_of_another_component_stays_with_it(self) -> None:
        self.assertEqual(self.alone([RUN, HERE / "hot_calls"], osc="sm"), "value 100, no range error\n")

    def test_a_profiling_tool_sees_every_call(self) -> None:
        commands: list[Words] = [
            [RUN, HERE / "hot_calls_with_linked_tool"],
            [RUN, HERE / "hot_calls_with_static_tool"],
            ["env", f"LD_PRELOAD={TOOL}:{LIBRARY}", HERE / "hot_calls"],
            ["env", f"LD_PRELOAD={LIBRARY}:{TOOL}", HERE / "hot_calls"],
        ]
        for command in commands:
            with self.subTest(command):
                expected = "value 100, past the binding\nthe tool saw 101 puts and 100 flushes\n"
                self.assertEqual(self.alone(command), expected)

    def test_another_mpi_gets_its_arguments_in_the_global_scope_and_in_a_plugin(self) -> None:
        script = "import ctypes, sys; assert ctypes.CDLL(sys.argv[1], int(sys.argv[2])).call_other_mpi() == 13"
        for scope in (ctypes.RTLD_GLOBAL, ctypes.RTLD_LOCAL):
            with self.subTest(scope):
                output = self.output_of([RUN, sys.executable, "-c", script, HERE / "libother_mpi_user.so", str(scope)])
                self.assertEqual(output, f"one 2 3 four 5 6 -7 {8 << 40} 9 10 11 -12\n")
