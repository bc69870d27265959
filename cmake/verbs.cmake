# btl/verbs. It needs only rdma-core's headers: the libraries are loaded at run time.

find_path(FARSIDE_VERBS_HEADERS infiniband/verbs.h)
find_path(FARSIDE_RDMACM_HEADERS rdma/rdma_cma.h)

if(FARSIDE_VERBS_HEADERS AND FARSIDE_RDMACM_HEADERS)
  set(FARSIDE_HAS_VERBS ON)
  add_library(farside_verbs OBJECT
    btl/verbs/acceptor.cpp btl/verbs/contact.cpp btl/verbs/device.cpp btl/verbs/diagnostics.cpp btl/verbs/dialer.cpp
    btl/verbs/endpoint.cpp btl/verbs/event_channel.cpp btl/verbs/library.cpp btl/verbs/memory.cpp btl/verbs/queues.cpp
    btl/verbs/registration_cache.cpp btl/verbs/verbs_btl.cpp)
  target_include_directories(farside_verbs SYSTEM PUBLIC ${FARSIDE_VERBS_HEADERS} ${FARSIDE_RDMACM_HEADERS})
  target_link_libraries(farside_verbs PUBLIC ${CMAKE_DL_LIBS})
else()
  set(FARSIDE_HAS_VERBS OFF)
  add_library(farside_verbs OBJECT btl/verbs/absent.cpp)
endif()
farside_product(farside_verbs)
