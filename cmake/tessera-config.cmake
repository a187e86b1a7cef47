include("${CMAKE_CURRENT_LIST_DIR}/tessera-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/tessera-dll.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/tessera-lab.cmake")
if(TESSERA_STRICT)
    set_property(TARGET tessera::tessera tessera::static APPEND
                 PROPERTY INTERFACE_COMPILE_DEFINITIONS TESSERA_STRICT)
endif()
