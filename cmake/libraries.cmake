# Makes tessera::tessera, tessera::static and tessera::lab out of cargo's archive.

set(c_header "${PROJECT_SOURCE_DIR}/include/tessera.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${c_header}")
file(READ "${c_header}" declarations)
string(REGEX MATCHALL "\nTSR_API[^(]*" exports "${declarations}")
list(TRANSFORM exports REPLACE "^.*[ *\n]" "")
if(APPLE)
    list(TRANSFORM exports PREPEND _)
endif()
list(JOIN exports "\n" export_lines)

if(WIN32 OR EMSCRIPTEN)
    # A library needs a source. This one is renewed with the archive, so that both are made again.
    set(stub "${PROJECT_BINARY_DIR}/stub.c")
    file(GENERATE OUTPUT "${stub}.in" CONTENT "typedef int tessera_stub;\n")
    add_custom_command(OUTPUT "${stub}" DEPENDS "${core_archive}" VERBATIM
                       COMMAND "${CMAKE_COMMAND}" -E copy "${stub}.in" "${stub}")
    add_custom_target(tessera_core DEPENDS "${stub}")

    # There is no partial link here, so the static library is cargo's archive as it stands.
    add_library(tessera_static STATIC "${stub}")
    add_custom_command(TARGET tessera_static POST_BUILD VERBATIM
        COMMAND "${CMAKE_COMMAND}" -E copy "${core_archive}" "$<TARGET_FILE:tessera_static>")
    if(WIN32)
        target_compile_definitions(tessera_static INTERFACE TSR_STATIC)
        set(definitions "${PROJECT_BINARY_DIR}/tessera.def")
        file(GENERATE OUTPUT "${definitions}" CONTENT "EXPORTS\n${export_lines}\n")
        add_library(tessera_shared SHARED "${stub}" "${definitions}")
        target_link_libraries(tessera_shared PRIVATE "${core_archive}")
    endif()
    if(MINGW)
        # So that the DLL needs none of MinGW's.
        target_link_options(tessera_shared PRIVATE -static LINKER:--gc-sections)
    endif()
else()
    # A Rust archive has global symbols that clash with any other Rust archive's, and maths
    # functions that would replace libm's. So link it into one object in which only the exports
    # stay global, and make both libraries from that.
    set(object "${PROJECT_BINARY_DIR}/tessera.o")
    set(export_list "${PROJECT_BINARY_DIR}/exports.txt")
    file(GENERATE OUTPUT "${export_list}" CONTENT "${export_lines}\n")
    list(TRANSFORM exports PREPEND "-u;" OUTPUT_VARIABLE roots)
    # Only the flags that choose the machine and the linker: a sanitizer's would link its runtime in.
    string(REPLACE " " ";" flags "${CMAKE_C_FLAGS} ${CMAKE_EXE_LINKER_FLAGS}")
    list(FILTER flags INCLUDE REGEX "^(-m(32|64|abi=.*)|--target=.*|-fuse-ld=lld)$")
    if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILE_OPTIONS_TARGET)
        list(APPEND flags "${CMAKE_C_COMPILE_OPTIONS_TARGET}${CMAKE_C_COMPILER_TARGET}")
    endif()
    separate_arguments(compiler_arguments NATIVE_COMMAND "${CMAKE_C_COMPILER_ARG1}")
    set(link "${CMAKE_C_COMPILER}" ${compiler_arguments} ${flags} -r -nostdlib ${roots}
             "${core_archive}")
    if(APPLE)
        set(seal COMMAND ${link} -exported_symbols_list "${export_list}" -o "${object}")
    else()
        # Without its section groups, the linker cannot swap a part of it for another library's.
        set(seal COMMAND ${link} -Wl,--build-id=none -o "${object}.whole"
                 COMMAND "${CMAKE_OBJCOPY}" "--keep-global-symbols=${export_list}" --strip-debug
                         -R .group -R .llvmbc -R .llvmcmd "${object}.whole" "${object}")
    endif()
    add_custom_command(OUTPUT "${object}" ${seal} DEPENDS "${core_archive}" "${export_list}"
                       COMMENT "Hiding the Rust runtime's symbols" VERBATIM)
    add_custom_target(tessera_core DEPENDS "${object}")

    add_library(tessera_shared SHARED "${object}")
    add_library(tessera_static STATIC "${object}")
    if(NOT APPLE)
        target_link_options(tessera_shared PRIVATE LINKER:--gc-sections,--as-needed,-z,relro,-z,now)
    endif()
endif()
add_dependencies(tessera_core tessera_cargo)

set(libraries tessera_static)
if(EMSCRIPTEN)
    # There is no shared library, so tessera::tessera stands for the static one.
    add_library(tessera_shared INTERFACE)
    target_link_libraries(tessera_shared INTERFACE tessera_static)
else()
    list(APPEND libraries tessera_shared)
    set_target_properties(tessera_shared PROPERTIES OUTPUT_NAME tessera
                          VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
    target_link_libraries(tessera_shared PRIVATE ${core_system_libs})
endif()
set_target_properties(tessera_shared PROPERTIES EXPORT_NAME tessera)
# With MSVC, tessera.lib is the import library.
set(static_name tessera)
if(MSVC)
    set(static_name tessera_static)
endif()
set_target_properties(tessera_static PROPERTIES EXPORT_NAME static OUTPUT_NAME ${static_name})
target_link_libraries(tessera_static INTERFACE ${core_system_libs})

foreach(library IN LISTS libraries)
    add_dependencies(${library} tessera_core)
    set_target_properties(${library} PROPERTIES LINKER_LANGUAGE C)
    target_include_directories(${library} INTERFACE
                               "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
    # An installed package leaves the choice to each user: see tessera-config.cmake.
    if(TESSERA_STRICT)
        target_compile_definitions(${library} INTERFACE "$<BUILD_INTERFACE:TESSERA_STRICT>")
    endif()
    # Before CMake 3.22, a C++ feature is an error in a project that has only C.
    target_compile_features(${library} INTERFACE "$<$<NOT:$<CXX_COMPILER_ID:>>:cxx_std_17>")
endforeach()

add_library(tessera_lab INTERFACE)
set_target_properties(tessera_lab PROPERTIES EXPORT_NAME lab)
target_link_libraries(tessera_lab INTERFACE tessera_shared)
target_include_directories(tessera_lab INTERFACE
                           "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/lab>")

add_library(tessera::tessera ALIAS tessera_shared)
add_library(tessera::static ALIAS tessera_static)
add_library(tessera::lab ALIAS tessera_lab)
