"""The component as a user meets it: listing, selection and error reports."""

from job_case import JobCase, scenario, setting_on_rank
from mpi_launch import OMPI_INFO, component_path, farside

TOO_MUCH = f"cannot create a window: on rank 1: cannot allocate {2**60} bytes"


class Selection(JobCase):
    def test_ompi_info_lists_the_components_and_parameters(self) -> None:
        # ompi_info finds its components before it reads --mca.
        environment = [f"OMPI_MCA_{name}={value}" for name, value in component_path().items()]
        listing = self.output_of(["env", *environment, OMPI_INFO, "--all", "--parsable"])
        for framework in ("osc", "mpool"):
            self.assertTrue(f"mca:{framework}:farside:version:" in listing, framework)
        for name in ("priority", "btl", "progress_thread", "cross_memory", "cpu_atomics", "ranks_per_host", "trace"):
            self.assertTrue(f"mca:osc:farside:param:osc_farside_{name}:help:" in listing, name)

    def test_is_chosen_by_default(self) -> None:
        output = self.run_job(scenario("ring"), {"osc": None, **farside(trace="windows")})
        for flavor in ("allocate", "create", "dynamic"):
            self.assertIn(f"] {flavor} window of 2 ranks", output)

    def test_correct_run_prints_nothing(self) -> None:
        self.assertEqual(self.run_job(scenario("ring", 3), farside(ranks_per_host=2)), "")


class Errors(JobCase):
    def test_fatal_range_error_says_who_and_where(self) -> None:
        output = self.run_job(scenario("out_of_range", 3), {}, fails=True)
        self.assertRegex(output, r"MPI_Put failed on rank 1 .*displacement 4321 .*target 2, whose size is 800\n")

    def test_creation_fails_on_all_ranks_and_the_job_goes_on(self) -> None:
        self.assertIn(TOO_MUCH, self.run_job(scenario("failed_creation", 3), {}))

    def test_fatal_creation_gives_the_reason_on_other_ranks_too(self) -> None:
        # The delay keeps the first rank that aborts from ending the others before they have spoken.
        output = self.run_job(scenario("fatal_creation", 3), {"opal_abort_delay": 2}, fails=True)
        for rank in range(3):
            self.assertIn(f":{rank}] {TOO_MUCH}", output)

    def test_bad_parameters_are_errors(self) -> None:
        for parameters, reason in (
            (farside(btl="pigeon"), 'osc_farside_btl cannot be "pigeon"; the valid values are auto, '),
            (farside(trace="windows,doors"), 'osc_farside_trace cannot be "doors"'),
            (farside(ranks_per_host=-1), "osc_farside_ranks_per_host cannot be negative"),
        ):
            with self.subTest(reason):
                self.assertIn(reason, self.run_job(scenario("ring"), parameters, fails=True))

    def test_parameter_of_one_rank_is_an_error_for_all(self) -> None:
        for setting, reason in (
            ("cpu_atomics=0", "parameters differ: rank 0 has .*cpu_atomics=1.* rank 1 has .*cpu_atomics=0"),
            ("btl=pigeon", "on rank 1: osc_farside_btl cannot be"),
        ):
            with self.subTest(setting):
                odd = setting_on_rank(1, f"OMPI_MCA_osc_farside_{setting}")
                self.assertRegex(self.run_job(scenario("ring", under=odd), {}, fails=True), reason)

    def test_unfreed_windows_end_cleanly(self) -> None:
        for ranks_per_host, btl in ((3, "auto"), (2, "auto"), (2, "pml")):
            parameters = farside(ranks_per_host=ranks_per_host, btl=btl)
            with self.subTest(parameters):
                lines = self.run_job(scenario("unfreed_windows", 3), parameters).splitlines()
                (first,) = (line for line in lines if ":0] " in line)
                self.assertRegex(first, "MPI_Finalize closes .*: dynamic window, create window$")
                # The other two ranks each name the window that is theirs alone.
                self.assertEqual(len(lines), 3)
