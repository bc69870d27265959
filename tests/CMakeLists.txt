if(FARSIDE_FUZZ)
  add_subdirectory(fuzz)
  return()
endif()

find_package(GTest REQUIRED)
find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

# A test that runs a Python script of tests/system, which starts MPI jobs. The rest of the arguments go to Python.
function(farside_job_test name)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/system)
  # Open MPI leaks. The scripts end their jobs sooner than the timeout, so that no rank is left behind.
  set(environment FARSIDE_BUILD=${PROJECT_BINARY_DIR} FARSIDE_MPIRUN=${MPIEXEC_EXECUTABLE} FARSIDE_CMAKE=${CMAKE_COMMAND}
                  FARSIDE_COMPONENT_DIR=${FARSIDE_COMPONENT_DIR} ASAN_OPTIONS=detect_leaks=0)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 360 PROCESSORS 2 SKIP_RETURN_CODE 77)
endfunction()

# Writes NAME_mutant.cpp: a source file of the product with each FROM replaced by the TO that follows it.
function(farside_mutate source)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${source})
  file(READ ${PROJECT_SOURCE_DIR}/${source} mutant)
  foreach(to RANGE 2 ${ARGC} 2)
    math(EXPR from "${to} - 1")
    string(FIND "${mutant}" "${ARGV${from}}" place)
    if(place LESS 0)
      message(FATAL_ERROR "Cannot mutate ${source}: it no longer holds `${ARGV${from}}`")
    endif()
    string(REPLACE "${ARGV${from}}" "${ARGV${to}}" mutant "${mutant}")
  endforeach()
  cmake_path(GET source STEM name)
  file(CONFIGURE OUTPUT ${name}_mutant.cpp CONTENT "@mutant@" @ONLY)
endfunction()

# All that the tests under mpirun need.
add_custom_target(job_programs DEPENDS components mpi_tests refuse_cross_memory)

add_subdirectory(unit)
add_subdirectory(job)
add_subdirectory(mpi)
add_subdirectory(system)
add_subdirectory(rdma)
# A preloaded library would come before a sanitizer's runtime.
if(FARSIDE_HOST_VERSION GREATER_EQUAL 5 AND NOT FARSIDE_SANITIZE)
  add_subdirectory(accelerator)
endif()

# Runs the MPI suite, with a seed of its own. ON takes the options of mpi_launch.py, and WITH those of mpi_tests.
# SANITIZE and SECOND_HOST are labels, for the runs that CI repeats under sanitizers and on Open MPI 5.
# It has libfarside.so preloaded, unless UNDER or BINDINGS is given.
function(farside_mpi_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "BINDINGS;DEVICE;HEAVY;NO_PROGRESS;SANITIZE;SECOND_HOST" "" "UNDER;ON;WITH")
  if(name MATCHES ucx AND NOT FARSIDE_UCX_HEADERS)
    set(lack "built without UCX's headers")
  elseif(arg_DEVICE AND NOT TARGET move_to_device)
    set(lack "needs Open MPI 5 and no sanitizer")
  endif()
  if(lack)
    add_test(NAME mpi.${name} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: ${lack}")
    set_tests_properties(mpi.${name} PROPERTIES SKIP_REGULAR_EXPRESSION Skipped TIMEOUT 10)
    return()
  endif()
  if(arg_HEAVY)
    set(filter Heavy*)
  elseif(arg_NO_PROGRESS)
    set(filter -Heavy*:Progress*)
  else()
    set(filter -Heavy*)
  endif()
  if(arg_DEVICE)
    list(APPEND arg_ON --accelerator)
    set(arg_UNDER env LD_PRELOAD=$<TARGET_FILE:move_to_device>)
    # MPI_Win_shared_query gives no pointer to device memory.
    string(APPEND filter :SharedQuery.PointersAliasThePeersMemory/create_*)
  endif()
  if(NOT arg_UNDER AND NOT arg_BINDINGS)
    set(arg_UNDER env LD_PRELOAD=$<TARGET_FILE:farside_preload> ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0)
  endif()
  string(MD5 digest ${name})
  string(SUBSTRING ${digest} 0 6 digest)
  math(EXPR seed 0x${digest})
  farside_job_test(mpi.${name} mpi_launch.py ${arg_ON} -- ${arg_UNDER} $<TARGET_FILE:mpi_tests> --gtest_brief=1
                   --gtest_filter=${filter} --seed=${seed} ${arg_WITH})
  if(arg_SANITIZE)
    set_property(TEST mpi.${name} APPEND PROPERTY LABELS sanitize)
  endif()
  if(arg_SECOND_HOST)
    set_property(TEST mpi.${name} APPEND PROPERTY LABELS second_host)
  endif()
endfunction()

if(FARSIDE_SANITIZE STREQUAL thread)
  # A library that a suppression names must never be unloaded.
  find_file(FARSIDE_OB1 mca_pml_ob1.so HINTS ${FARSIDE_OMPI_INTERNALS}/../../lib PATH_SUFFIXES openmpi openmpi3 REQUIRED)
  # Open MPI's and UCX's hooks on mmap would replace ThreadSanitizer's.
  set(under env OMPI_MCA_memory=^patcher UCX_MEM_EVENTS=n LD_PRELOAD=$<TARGET_FILE:farside_preload>:${FARSIDE_OB1}
      TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/tsan.supp)
  set(threaded --reduced --threads --gtest_filter=Thread*:Progress*)
  farside_mpi_test(races_on_one_host UNDER ${under} ON --ranks 3 WITH ${threaded})
  farside_mpi_test(races_in_one_thread UNDER ${under} ON --ranks 2 WITH --reduced --gtest_filter=*Burst*)
  farside_mpi_test(races_between_hosts UNDER ${under} ON --ranks 3 ranks_per_host=2 WITH ${threaded})
  return()
endif()

add_subdirectory(memory)
add_subdirectory(network)
add_subdirectory(fabrics)
add_subdirectory(preload)
add_subdirectory(tools)
add_subdirectory(install)

farside_mpi_test(one_rank ON --ranks 1)
farside_mpi_test(two_ranks SECOND_HOST ON --ranks 2)
farside_mpi_test(four_ranks BINDINGS ON --ranks 4)
# More ranks than one round of a fence reaches.
farside_mpi_test(fences_ten_ranks ON --ranks 10 WITH --reduced --gtest_filter=Fence*)
farside_mpi_test(tcp_fences_mixed ON --ranks 7 ranks_per_host=5 WITH --reduced --gtest_filter=Fence*)
farside_mpi_test(threads ON --ranks 3 WITH --threads)
# Allocated windows take the mapped route here, and those over private memory the cross-memory route.
farside_mpi_test(mapped_and_cross_memory SANITIZE SECOND_HOST ON --ranks 3 WITH --reduced --threads)
farside_mpi_test(no_cross_memory ON --ranks 2 cross_memory=0)
farside_mpi_test(cross_memory_refused UNDER $<TARGET_FILE:refuse_cross_memory> ON --ranks 2)
farside_mpi_test(no_cpu_atomics BINDINGS ON --ranks 2 cpu_atomics=0)
farside_mpi_test(no_progress_thread NO_PROGRESS ON --ranks 2 progress_thread=0)
farside_mpi_test(heavy HEAVY ON --ranks 2)

farside_mpi_test(pml BINDINGS NO_PROGRESS ON --ranks 2 btl=pml ranks_per_host=1)
farside_mpi_test(pml_mixed SANITIZE SECOND_HOST NO_PROGRESS ON --ranks 3 btl=pml ranks_per_host=2 WITH --reduced)
farside_mpi_test(pml_six_ranks NO_PROGRESS ON --ranks 6 btl=pml ranks_per_host=1 WITH --reduced)
farside_mpi_test(pml_two_hosts NO_PROGRESS ON --ranks 2 --hosts 2 btl=pml WITH --reduced)

# With buffers and windows in the test accelerator's memory, which only the target's own calls serve.
farside_mpi_test(device_one_rank DEVICE NO_PROGRESS SECOND_HOST ON --ranks 1 WITH --reduced)
farside_mpi_test(device DEVICE NO_PROGRESS SECOND_HOST ON --ranks 2)
farside_mpi_test(device_no_cpu_atomics DEVICE NO_PROGRESS ON --ranks 2 cpu_atomics=0 WITH --reduced)
farside_mpi_test(device_pml_threads DEVICE NO_PROGRESS ON --ranks 3 btl=pml ranks_per_host=2 WITH --reduced --threads)
farside_mpi_test(device_two_hosts DEVICE NO_PROGRESS SECOND_HOST ON --ranks 4 --hosts 2 WITH --reduced)
