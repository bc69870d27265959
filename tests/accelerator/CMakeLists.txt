add_library(mca_accelerator_unmapped MODULE component.c)
target_include_directories(mca_accelerator_unmapped SYSTEM PRIVATE ${FARSIDE_OMPI_INTERNALS})
set_target_properties(mca_accelerator_unmapped PROPERTIES LIBRARY_OUTPUT_DIRECTORY components PREFIX "")

add_library(move_to_device MODULE move_to_device.c)
target_include_directories(move_to_device PRIVATE ${PROJECT_SOURCE_DIR})
add_executable(device_scenarios device_scenarios.c ../system/ring.c)

foreach(target mca_accelerator_unmapped move_to_device device_scenarios)
  target_link_libraries(${target} PRIVATE MPI::MPI_C)
  add_dependencies(job_programs ${target})
endforeach()
