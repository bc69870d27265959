# The choice of a network, and the MPI suite between hosts on the default btl.

farside_mpi_test(tcp ON --ranks 2 ranks_per_host=1)
farside_mpi_test(tcp_mixed_threads SANITIZE ON --ranks 3 ranks_per_host=2 WITH --reduced --threads)
farside_mpi_test(tcp_two_hosts ON --ranks 4 --hosts 2 WITH --reduced)
farside_mpi_test(tcp_three_hosts SECOND_HOST ON --ranks 3 --hosts 3 WITH --reduced)
farside_mpi_test(tcp_heavy HEAVY ON --ranks 2 ranks_per_host=1)
set_property(TEST mpi.tcp_heavy APPEND PROPERTY LABELS slow)

if(FARSIDE_SANITIZE)
  return()
endif()

add_executable(networks networks.c ../system/ring.c)
target_include_directories(networks PRIVATE ../system)
target_compile_definitions(networks PRIVATE _GNU_SOURCE)
target_link_libraries(networks PRIVATE MPI::MPI_C)
add_dependencies(job_programs networks)

# The classes of test_networks.py.
foreach(subject BadNetworks Ports Outages)
  string(TOLOWER network.${subject} name)
  farside_job_test(${name} -m unittest --verbose test_networks.${subject})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT FARSIDE_HAS_UCX=$<BOOL:${FARSIDE_UCX_HEADERS}>)
endforeach()
set_tests_properties(network.badnetworks PROPERTIES LABELS second_host)
set_tests_properties(network.outages PROPERTIES LABELS slow)
