# The choice of a network, and the MPI suite between hosts.

farside_mpi_test(ucx ON --ranks 2 btl=ucx ranks_per_host=1)
farside_mpi_test(ucx_no_tcp_lanes ON --ranks 2 btl=ucx ranks_per_host=1 tcp_lanes=0)
farside_mpi_test(ucx_mixed_threads SANITIZE ON --ranks 3 btl=ucx ranks_per_host=2 WITH --reduced --threads)
farside_mpi_test(ucx_two_hosts ON --ranks 4 --hosts 2 btl=ucx WITH --reduced)
farside_mpi_test(ucx_three_hosts SECOND_HOST ON --ranks 3 --hosts 3 btl=ucx WITH --reduced)
farside_mpi_test(ucx_heavy HEAVY ON --ranks 2 btl=ucx ranks_per_host=1)
