add_executable(counter-and-halo counter_and_halo.c)
target_link_libraries(counter-and-halo PRIVATE MPI::MPI_C)

add_custom_target(examples DEPENDS counter-and-halo)
