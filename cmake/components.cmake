# The core, and the two MCA components.

include(cmake/openmpi.cmake)

# All C and C++ files of the folders.
function(farside_sources variable)
  list(TRANSFORM ARGN APPEND /*.c OUTPUT_VARIABLE c_files)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE cpp_files)
  file(GLOB ${variable} RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS ${c_files} ${cpp_files})
  set(${variable} ${${variable}} PARENT_SCOPE)
endfunction()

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
  add_library(${target} MODULE osc/ompi/version_check.c ${ARGN})
  farside_product(${target})
  target_include_directories(${target} SYSTEM PRIVATE ${FARSIDE_OMPI_INTERNALS} ${FARSIDE_PMIX_HEADERS} osc/ompi/missing)
  target_link_libraries(${target} PRIVATE MPI::MPI_C ${CMAKE_DL_LIBS})
  # Open MPI loads components globally, and unloads them while callbacks into them can still fire.
  file(GENERATE OUTPUT ${target}.map CONTENT "{ global: ${target}_component; local: *; };\n")
  target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:--version-script=${target}.map)
  set_target_properties(${target} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/components)
endfunction()

# Needs no MPI, so that the unit tests and the fuzzer can link it.
farside_sources(sources common common/data common/memory btl btl/pml btl/shm btl/tcp osc/message osc/state)
list(REMOVE_ITEM sources common/data/copy.cpp common/data/reduce.cpp)
add_library(farside_core OBJECT ${sources})
farside_product(farside_core)
include(cmake/memory.cmake)

# Called through pointers, so link-time optimisation would only slow the build. Their vector loops are written out, and
# the compiler must not rewrite them.
add_library(farside_kernels OBJECT common/data/copy.cpp common/data/reduce.cpp)
farside_product(farside_kernels)
target_compile_options(farside_kernels PRIVATE -fno-tree-vectorize -falign-loops=32
                       $<$<CXX_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>)

include(cmake/rdma.cmake)

# Needs Open MPI only through osc/engine/ompi.hpp.
farside_sources(sources osc/engine osc/setup osc/epoch osc/access osc/sync osc/tools osc/window)
add_library(farside_windows STATIC ${sources})
farside_product(farside_windows)

farside_sources(sources osc/ompi)
list(REMOVE_ITEM sources osc/ompi/mpool.c osc/ompi/version_check.c)
farside_component(osc ${sources})
target_link_libraries(mca_osc_farside PRIVATE farside_windows farside_core farside_kernels ${FARSIDE_RDMA_BTLS} Threads::Threads)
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

farside_component(mpool osc/ompi/mpool.c)

# It enters programs of all kinds, so it has no sanitizer and needs only the C library.
add_library(farside_preload SHARED preload/preload.c)
farside_product(farside_preload)
target_compile_definitions(farside_preload PRIVATE _GNU_SOURCE)
target_compile_options(farside_preload PRIVATE -O2 -fno-sanitize=all)
target_link_options(farside_preload PRIVATE -fno-sanitize=all LINKER:-Bsymbolic-functions)
target_link_libraries(farside_preload PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(farside_preload PROPERTIES OUTPUT_NAME farside)
include(GNUInstallDirs)
install(TARGETS farside_preload COMPONENT launcher)

add_custom_target(components DEPENDS mca_osc_farside mca_mpool_farside farside_preload)
include(cmake/tools.cmake)
