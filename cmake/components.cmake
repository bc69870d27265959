# The core, and the two MCA components.

find_path(FARSIDE_OMPI_INTERNALS ompi_config.h HINTS ${MPI_C_INCLUDE_DIRS} PATH_SUFFIXES openmpi REQUIRED
          DOC "Open MPI's development headers (configure it --with-devel-headers)")
find_file(FARSIDE_MPI_HEADER mpi.h HINTS ${MPI_C_INCLUDE_DIRS} REQUIRED)
file(STRINGS ${FARSIDE_MPI_HEADER} version_lines REGEX "^#define OMPI_M(AJ|IN)OR_VERSION ")
string(REGEX REPLACE "[^0-9]*([0-9]+)[^0-9]*([0-9]+).*" "\\1.\\2" FARSIDE_HOST_VERSION "${version_lines}")
message(STATUS "Building for Open MPI ${FARSIDE_HOST_VERSION}")
if(FARSIDE_HOST_VERSION GREATER_EQUAL 5)
  find_path(FARSIDE_PMIX_HEADERS pmix.h HINTS ${MPI_C_INCLUDE_DIRS}
            PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/pmix2/include REQUIRED
            DOC "The headers of the PMIx that Open MPI is built with")
endif()
# Only the headers: the library is loaded at run time.
find_path(FARSIDE_UCX_HEADERS ucp/api/ucp.h)

function(farside_product target)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${target} PRIVATE OMPI_SKIP_MPICXX FARSIDE_MAJOR=${PROJECT_VERSION_MAJOR}
                             FARSIDE_MINOR=${PROJECT_VERSION_MINOR} FARSIDE_PATCH=${PROJECT_VERSION_PATCH})
  target_compile_options(${target} PRIVATE -fno-plt)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden
                        CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

function(farside_component name)
  set(target mca_${name}_farside)
  add_library(${target} MODULE osc/host/version_check.c ${ARGN})
  farside_product(${target})
  target_include_directories(${target} SYSTEM PRIVATE ${FARSIDE_OMPI_INTERNALS} ${FARSIDE_PMIX_HEADERS} osc/host/missing)
  target_link_libraries(${target} PRIVATE MPI::MPI_C ${CMAKE_DL_LIBS})
  # Open MPI loads components globally, and unloads them while callbacks into them can still fire.
  file(GENERATE OUTPUT ${target}.map CONTENT "{ global: ${target}_component; local: *; };\n")
  target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:--version-script=${target}.map)
  set_target_properties(${target} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/components)
endfunction()

# Needs no MPI, so that the unit tests and the fuzzer can link it.
add_library(farside_core OBJECT
  common/layout.cpp common/ledger.cpp common/shape.cpp common/trace.cpp common/type_compiler.cpp
  btl/message.cpp btl/pml/pml_btl.cpp
  btl/shm/arena.cpp btl/shm/heap.cpp btl/shm/neighbour.cpp btl/shm/shm_btl.cpp
  btl/tcp/frame_socket.cpp btl/tcp/lanes.cpp
  osc/channel.cpp osc/counters.cpp osc/direct.cpp osc/executor.cpp osc/hints.cpp osc/outbox.cpp osc/region_table.cpp osc/route.cpp
  osc/device.cpp osc/record_table.cpp osc/settings.cpp)
farside_product(farside_core)

# Called through pointers, so link-time optimisation would only slow the build. Their vector loops are written out, and
# the compiler must not rewrite them.
add_library(farside_kernels OBJECT common/copy.cpp common/reduce.cpp)
farside_product(farside_kernels)
target_compile_options(farside_kernels PRIVATE -fno-tree-vectorize -falign-loops=32
                       $<$<CXX_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>)

include(cmake/verbs.cmake)

# Needs Open MPI only through osc/host.hpp.
add_library(farside_windows OBJECT
  osc/fabric.cpp osc/guard.cpp osc/progress_thread.cpp osc/team.cpp
  osc/window_access.cpp osc/window_active.cpp osc/window_device.cpp osc/window_dynamic.cpp osc/window_life.cpp
  osc/window_passive.cpp osc/window_peers.cpp osc/window_rdma.cpp osc/window_report.cpp osc/window_watch.cpp)
farside_product(farside_windows)

farside_component(osc
  osc/host/component.c osc/host/datatype.c osc/host/module.c osc/host/request.c osc/host/services.c
  osc/host/accelerator.c osc/host/variables.c osc/host/batched_calls.cpp osc/host/device_calls.cpp
  osc/host/data_calls.cpp osc/host/errors.cpp osc/host/general_calls.cpp osc/host/host.cpp osc/host/lifecycle.cpp osc/host/types.cpp
  osc/host/window_calls.cpp)
target_link_libraries(mca_osc_farside PRIVATE farside_windows farside_core farside_kernels farside_verbs Threads::Threads)
if(FARSIDE_UCX_HEADERS)
  target_sources(mca_osc_farside PRIVATE btl/ucx/endpoint.cpp btl/ucx/library.cpp btl/ucx/rdma.cpp btl/ucx/ucx_btl.cpp btl/ucx/worker.cpp)
  target_include_directories(mca_osc_farside SYSTEM PRIVATE ${FARSIDE_UCX_HEADERS})
else()
  target_sources(mca_osc_farside PRIVATE btl/ucx/absent.cpp)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # GCC clears and copies small objects with `rep` instructions, whose start-up costs as much as a small put, and by
  # default inlines too little of the way from a call to its batch.
  foreach(target farside_core farside_windows mca_osc_farside)
    target_compile_options(${target} PRIVATE -mstringop-strategy=libcall --param=max-inline-insns-auto=120
                           --param=inline-unit-growth=100)
  endforeach()
endif()
if(NOT FARSIDE_SANITIZE)
  set_target_properties(farside_core farside_windows mca_osc_farside PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
endif()

farside_component(mpool osc/host/mpool.c)

add_custom_target(components DEPENDS mca_osc_farside mca_mpool_farside)
