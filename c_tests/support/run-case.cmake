# Run with cmake -P. Starts `program` with `arguments` under `emulator`, and judges what it did.
# For a case, `source` is its file. For a whole program, `expected` may hold its output.
cmake_minimum_required(VERSION 3.20)

# The limit is only there to end a program that hangs.
execute_process(COMMAND ${emulator} "${program}" ${arguments} TIMEOUT 300
                RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE errors)

function(fail complaint)
    message("${output}${errors}")
    message(FATAL_ERROR "${complaint} (${status})")
endfunction()

if(source)
    list(GET arguments 0 case)
    file(READ "${source}" text)
endif()
if(source AND text MATCHES "\nDEATH_TEST\\([ \n]*${case},[ \n]*\"(([^\"\\]|\\\\.)+)\"")
    string(REGEX REPLACE "\\\\(.)" "\\1" message "${CMAKE_MATCH_1}")
    # As POSIX, Windows' two C runtimes and Emscripten report it.
    if(NOT status MATCHES "aborted|^3$|0xc0000409" AND NOT errors MATCHES "Aborted\\(")
        fail("it did not abort")
    endif()
    string(REGEX REPLACE "[][().*+?^$|\\]" "\\\\\\0" pattern "${message}")
    string(REPLACE "\\.\\.\\." ".*" pattern "${pattern}")
    if(NOT errors MATCHES "${pattern}")
        fail("it aborted without saying \"${message}\"")
    endif()
elseif(NOT status EQUAL 0)
    fail("it failed")
elseif(EXISTS "${expected}")
    # Both this and execute_process drop the carriage returns of Windows.
    file(READ "${expected}" wanted)
    if(NOT output STREQUAL wanted)
        fail("its output is not that of ${expected}")
    endif()
endif()
