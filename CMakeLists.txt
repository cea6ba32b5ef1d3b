cmake_minimum_required(VERSION 3.25)
project(safegate VERSION 0.2.0 LANGUAGES C CXX)

option(SAFEGATE_TESTS "Build the tests" ON)
option(SAFEGATE_WERROR "Treat compiler warnings as errors" OFF)
set(SAFEGATE_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")
set(SAFEGATE_BLACK_BOX_FOLDER "" CACHE PATH "Another build folder whose e2e_tests and integration_tests are to be used")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -fno-plt")
set(CMAKE_CXX_FLAGS_DEBUG "-g1 -D_GLIBCXX_ASSERTIONS")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(SAFEGATE_SANITIZE)
  add_compile_options(-fsanitize=${SAFEGATE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SAFEGATE_SANITIZE})
endif()

add_subdirectory(third_party)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${SAFEGATE_WERROR}>:-Werror>)
# GCC 12 reports overlaps that cannot happen in std::string's operator+ (GCC bug 105329).
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
# In a unity build GCC takes each source file for a header, and then objects to its anonymous namespace.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)

add_subdirectory(src)
add_subdirectory(bench)
# The tests spend little time in these folders, and optimising them would nearly double the time of a sanitized build.
if(SAFEGATE_SANITIZE)
  foreach(cold admin app bench cli cluster config outputs)
    target_compile_options(${cold} PRIVATE -O0)
  endforeach()
endif()
# No fuzzer runs these folders, and tracing their coverage would slow every test.
if(SAFEGATE_SANITIZE MATCHES "fuzzer-no-link")
  foreach(unfuzzed app bench cli engine shard)
    target_compile_options(${unfuzzed} PRIVATE -fno-sanitize=fuzzer-no-link)
  endforeach()
endif()
add_subdirectory(tools/packaging)
if(SAFEGATE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
