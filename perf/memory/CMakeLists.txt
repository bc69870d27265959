add_executable(farside-alloc-mem EXCLUDE_FROM_ALL alloc_mem.c)
target_compile_definitions(farside-alloc-mem PRIVATE _GNU_SOURCE)
target_link_libraries(farside-alloc-mem PRIVATE MPI::MPI_C Threads::Threads)

add_executable(farside-rings EXCLUDE_FROM_ALL rings.cpp)
target_link_libraries(farside-rings PRIVATE farside_core farside_kernels Threads::Threads)
set_target_properties(farside-rings PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
