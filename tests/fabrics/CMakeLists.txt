# The MPI suite on the btls for RDMA networks, over the TCP that their libraries also drive.

if(FARSIDE_OFI_HEADERS)
  find_library(FARSIDE_LIBFABRIC fabric REQUIRED)
  add_library(strict_libfabric MODULE strict_libfabric.cpp)
  target_include_directories(strict_libfabric SYSTEM PRIVATE ${FARSIDE_OFI_HEADERS})
  target_compile_definitions(strict_libfabric PRIVATE FARSIDE_REAL_LIBFABRIC="${FARSIDE_LIBFABRIC}")
  target_link_libraries(strict_libfabric PRIVATE ${CMAKE_DL_LIBS})
  add_library(load_strict SHARED load_strict.c)
  target_compile_definitions(load_strict PRIVATE _GNU_SOURCE FARSIDE_STRICT_LIBFABRIC="$<TARGET_FILE:strict_libfabric>")
  target_link_libraries(load_strict PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(load_strict strict_libfabric)
  add_dependencies(job_programs load_strict)
endif()

if(FARSIDE_OFI_HEADERS AND FARSIDE_UCX_HEADERS AND FARSIDE_HAS_VERBS)
  add_executable(fabric_tests btl_test.cpp choice_test.cpp)
  target_link_libraries(fabric_tests PRIVATE load_strict btl_fixture ${FARSIDE_RDMA_BTLS} farside_core farside_kernels GTest::gtest_main)
  target_link_options(fabric_tests PRIVATE LINKER:--no-as-needed)
  add_dependencies(job_programs fabric_tests)
  add_test(NAME fabrics COMMAND fabric_tests --gtest_brief=1)
  # The libraries leak.
  set_tests_properties(fabrics PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0 TIMEOUT 300
                       LABELS "sanitize;second_host")
endif()

farside_mpi_test(fabrics_ucx ON --ranks 2 btl=ucx ranks_per_host=1 WITH --reduced)
farside_mpi_test(fabrics_ucx_mixed_threads SANITIZE ON --ranks 3 btl=ucx ranks_per_host=2 WITH --reduced --threads)
farside_mpi_test(fabrics_ucx_three_hosts SECOND_HOST ON --ranks 3 --hosts 3 btl=ucx WITH --reduced)

if(NOT FARSIDE_OFI_HEADERS)
  return()
endif()
farside_mpi_test(ofi_two_hosts SECOND_HOST ON --ranks 2 --hosts 2 btl=ofi device=eth0 WITH --reduced)
farside_mpi_test(ofi_mixed_threads SANITIZE ON --ranks 3 btl=ofi device=lo ranks_per_host=2 WITH --reduced --threads)
farside_mpi_test(ofi_whole_suite ON --ranks 2 --hosts 2 btl=ofi device=eth0)
farside_mpi_test(ofi_heavy HEAVY ON --ranks 2 btl=ofi device=lo ranks_per_host=1)
set_property(TEST mpi.ofi_whole_suite mpi.ofi_heavy APPEND PROPERTY LABELS slow)

# A preloaded library would come before a sanitizer's runtime.
if(FARSIDE_SANITIZE)
  return()
endif()
foreach(part cxi efa efa_direct opx)
  farside_mpi_test(ofi_as_${part} SECOND_HOST UNDER env LD_PRELOAD=$<TARGET_FILE:load_strict> FARSIDE_PLAYS=${part}
                   ON --ranks 2 btl=ofi device=played0 ranks_per_host=1 WITH --reduced)
endforeach()

farside_job_test(system.ofi -m unittest discover --verbose --start-directory ../fabrics -k on_ofi)
set_property(TEST system.ofi APPEND PROPERTY ENVIRONMENT FARSIDE_HAS_UCX=$<BOOL:${FARSIDE_UCX_HEADERS}>)
set_tests_properties(system.ofi PROPERTIES LABELS "slow;second_host")
