# The btls for RDMA networks. Each needs only its library's headers: the libraries are loaded at run time.

# What they share.
farside_sources(sources btl/rdma)
add_library(farside_rdma OBJECT ${sources})
farside_product(farside_rdma)
set(FARSIDE_RDMA_BTLS farside_rdma)

# Without the headers, btl/rdma/absent.cpp stands in for the folder.
function(farside_optional_btl name)
  if(ARGN MATCHES NOTFOUND)
    string(TOUPPER ${name} upper)
    set_property(SOURCE btl/rdma/absent.cpp APPEND PROPERTY COMPILE_DEFINITIONS FARSIDE_LACKS_${upper})
    return()
  endif()
  farside_sources(sources btl/${name})
  add_library(farside_${name} OBJECT ${sources})
  target_include_directories(farside_${name} SYSTEM PUBLIC ${ARGN})
  target_link_libraries(farside_${name} PUBLIC ${CMAKE_DL_LIBS})
  farside_product(farside_${name})
  set(FARSIDE_RDMA_BTLS ${FARSIDE_RDMA_BTLS} farside_${name} PARENT_SCOPE)
endfunction()

find_path(FARSIDE_UCX_HEADERS ucp/api/ucp.h)
farside_optional_btl(ucx ${FARSIDE_UCX_HEADERS})

find_path(FARSIDE_OFI_HEADERS rdma/fabric.h)
farside_optional_btl(ofi ${FARSIDE_OFI_HEADERS})

find_path(FARSIDE_VERBS_HEADERS infiniband/verbs.h)
find_path(FARSIDE_RDMACM_HEADERS rdma/rdma_cma.h)
farside_optional_btl(verbs ${FARSIDE_VERBS_HEADERS} ${FARSIDE_RDMACM_HEADERS})
if(FARSIDE_VERBS_HEADERS AND FARSIDE_RDMACM_HEADERS)
  set(FARSIDE_HAS_VERBS ON)
endif()
