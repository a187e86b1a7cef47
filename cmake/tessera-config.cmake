include("${CMAKE_CURRENT_LIST_DIR}/tessera-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/tessera-lab.cmake")
