# The shared heap's allocator. Only headers, so the components need nothing more when they run.
find_path(FARSIDE_BOOST_HEADERS boost/interprocess/mem_algo/rbtree_best_fit.hpp REQUIRED DOC "Boost's headers")
target_include_directories(farside_core SYSTEM PRIVATE ${FARSIDE_BOOST_HEADERS})

add_subdirectory(perf/memory)
