cmake_minimum_required(VERSION 3.16)
project(gateway C)

# bimap takes each file's include folders and macros from this.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Threads REQUIRED)
add_library(gateway src/sessions.c src/stats.c src/retry.c)
target_include_directories(gateway PUBLIC include)
target_compile_definitions(gateway PRIVATE MAX_SESSIONS=64)
target_link_libraries(gateway PUBLIC Threads::Threads)

find_program(BIMAP bimap)
if(BIMAP)
  add_custom_target(verify
    COMMAND ${BIMAP} verify --compile-commands ${CMAKE_BINARY_DIR}/compile_commands.json --out ${CMAKE_BINARY_DIR}/bimap-out
    WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
    USES_TERMINAL VERBATIM)
endif()
