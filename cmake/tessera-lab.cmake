# tessera_link_lab(<target>)
#
# Links tessera::lab, and refuses a target that would not get Tessera's headers: a header beside a
# source file wins over every include directory, and the program would silently use that one.
function(tessera_link_lab target)
    get_target_property(sources ${target} SOURCES)
    get_target_property(base ${target} SOURCE_DIR)
    foreach(source IN LISTS sources)
        get_filename_component(source "${source}" ABSOLUTE BASE_DIR "${base}")
        get_filename_component(folder "${source}" DIRECTORY)
        file(GLOB own_headers CONFIGURE_DEPENDS
             "${folder}/registry.h" "${folder}/entity_manager.h" "${folder}/pack.h")
        if(own_headers)
            list(JOIN own_headers "\n  " own_headers)
            message(FATAL_ERROR "Tessera: these files would be used in place of Tessera's headers. "
                                "Move or rename them:\n  ${own_headers}")
        endif()
    endforeach()
    target_include_directories(${target} BEFORE PRIVATE
                               "$<TARGET_PROPERTY:tessera::lab,INTERFACE_INCLUDE_DIRECTORIES>")
    # Not target_link_libraries, whose two signatures may not be mixed on one target.
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES tessera::lab)
endfunction()
