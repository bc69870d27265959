# The library that `farside-run --strict` preloads. It is loaded into programs without a sanitizer, or without MPI.

include(GNUInstallDirs)

add_library(farside_order SHARED osc/tools/order/order.c)
farside_product(farside_order)
target_compile_definitions(farside_order PRIVATE _GNU_SOURCE)
target_link_libraries(farside_order PRIVATE ${CMAKE_DL_LIBS})
if(FARSIDE_SANITIZE)
  target_compile_options(farside_order PRIVATE -fno-sanitize=all)
  target_link_options(farside_order PRIVATE -fno-sanitize=all)
endif()
set_target_properties(farside_order PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(components farside_order)
install(TARGETS farside_order DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT launcher)
