# Reads the lines of cannot-apply.txt that hold on this platform.

set(list_file "${PROJECT_SOURCE_DIR}/cannot-apply.txt")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${list_file}")
string(REPLACE " " "|" platform_words "all ${TESSERA_TESTS_PLATFORM}")
file(STRINGS "${list_file}" exclusions REGEX "^([a-z0-9-]+,)*(${platform_words})[, ]")

# Sets `applies` for a program or case.
function(judge name)
    set(applies ON PARENT_SCOPE)
    foreach(line IN LISTS exclusions)
        if(NOT line MATCHES "^[^ ]+ +([^ ]+) +([^ ].*)$")
            message(FATAL_ERROR "cannot-apply.txt gives no reason for: ${line}")
        endif()
        set(reason "${CMAKE_MATCH_2}")
        string(REPLACE "*" ".*" pattern "${CMAKE_MATCH_1}")
        if(name MATCHES "^${pattern}$")
            set(applies OFF PARENT_SCOPE)
            set_property(GLOBAL APPEND PROPERTY used_exclusions "${line}")
            set_property(GLOBAL APPEND_STRING PROPERTY report "cannot apply: ${name}: ${reason}\n")
        endif()
    endforeach()
endfunction()

# Writes not-run.txt into the build tree. A line that names no test is an error.
function(report_what_cannot_apply)
    get_property(report GLOBAL PROPERTY report)
    file(WRITE "${PROJECT_BINARY_DIR}/not-run.txt" "${report}")
    get_property(used GLOBAL PROPERTY used_exclusions)
    list(REMOVE_ITEM exclusions ${used} "")
    if(exclusions)
        message(FATAL_ERROR "cannot-apply.txt names no test in: ${exclusions}")
    endif()
endfunction()
