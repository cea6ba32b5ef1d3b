find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Optimising the tests' own code would double the time to compile them. The code under test keeps its flags.
add_compile_options(-O0 $<$<CONFIG:Release>:-g0>)

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold HAS_MOLD)
if(HAS_MOLD)
  add_link_options(-fuse-ld=mold)
endif()

if(SAFEGATE_SANITIZE MATCHES "fuzzer-no-link")
  add_subdirectory(fuzz)
  # No fuzzer runs the code below, so its coverage need not be traced.
  add_compile_options(-fno-sanitize=fuzzer-no-link)
endif()

# These folders' tests start no thread, so ThreadSanitizer could find nothing in them.
set(single_threaded cluster cluster_simulation config engine files inputs message simulation store)

# tests/NAME/*.cpp becomes the program NAME_tests.
function(test_folder name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_tests ${sources})
  target_include_directories(${name}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main rapidcheck)
  if(SAFEGATE_SANITIZE STREQUAL "thread" AND name IN_LIST single_threaded)
    set_target_properties(${name}_tests PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
  endif()
  add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" LABELS unit TIMEOUT 900)
  # ctest starts the costliest tests first. A cost is roughly the seconds that a test takes.
  if(name MATCHES "^(bench|cluster_simulation|http|simulation|store)$")
    set_tests_properties(${name} PROPERTIES COST 60)
  endif()
endfunction()

# The *.cpp of the calling folder become a program that tests the binary from outside. It holds no code of the gateway, so
# a sanitized build can use another build's program, and need not compile it again.
function(black_box_program program)
  if(SAFEGATE_BLACK_BOX_FOLDER)
    add_executable(${program} IMPORTED)
    set_target_properties(${program} PROPERTIES IMPORTED_LOCATION ${SAFEGATE_BLACK_BOX_FOLDER}/${program})
    return()
  endif()
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_executable(${program} ${sources})
  target_link_libraries(${program} PRIVATE black_box_main)
  add_dependencies(${program} fault_shim safegate safegate-bench)
endfunction()

# Runs the program's tests that match the filter against this build's gateway. Further arguments are test properties.
function(black_box_test name program filter)
  add_test(NAME ${name} COMMAND $<TARGET_FILE:${program}> --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 ${ARGN})
  set_property(TEST ${name} PROPERTY ENVIRONMENT
    E2E_GATEWAY=$<TARGET_FILE:safegate> E2E_FAULT_SHIM=$<TARGET_FILE:fault_shim> E2E_SANITIZERS=${SAFEGATE_SANITIZE})
endfunction()

# Each *.test.mjs of the calling folder is a test of its own, so that ctest runs them at once.
function(node_tests prefix cost)
  file(GLOB files CONFIGURE_DEPENDS *.test.mjs)
  foreach(file ${files})
    cmake_path(GET file STEM name)
    add_test(NAME ${prefix}-${name} COMMAND node ${file})
    set_tests_properties(${prefix}-${name} PROPERTIES
      ENVIRONMENT "SAFEGATE=$<TARGET_FILE:safegate>;E2E_SANITIZERS=${SAFEGATE_SANITIZE}" COST ${cost} TIMEOUT 900)
  endforeach()
endfunction()

foreach(layer base state config message net engine http script inputs outputs store files shard cluster admin app)
  test_folder(${layer} ${layer})
endforeach()
target_compile_definitions(script_tests PRIVATE SANITIZERS="${SAFEGATE_SANITIZE}" SOURCE_PATH="${PROJECT_SOURCE_DIR}")
target_link_libraries(net_tests PRIVATE test_support)
target_link_libraries(http_tests PRIVATE test_support)
target_link_libraries(store_tests PRIVATE test_support)
target_link_libraries(cluster_tests PRIVATE test_support)
test_folder(bench bench)
add_dependencies(bench_tests safegate)

# It is worth optimising, since its time goes to running thousands of seeds.
test_folder(simulation shard store test_support)
target_compile_options(simulation_tests PRIVATE -O1)
target_link_options(simulation_tests PRIVATE -Wl,--wrap=RAND_bytes)
test_folder(cluster_simulation shard cluster test_support)
target_sources(cluster_simulation_tests PRIVATE simulation/fixed_random.cpp simulation/simulated_disk.cpp)
target_compile_options(cluster_simulation_tests PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
target_link_options(cluster_simulation_tests PRIVATE -Wl,--wrap=RAND_bytes)
# A seed takes several times as long under AddressSanitizer.
if(SAFEGATE_SANITIZE MATCHES "address")
  set_property(TEST cluster_simulation APPEND PROPERTY ENVIRONMENT SIMULATION_SEEDS=8)
endif()

add_test(NAME layers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/check-layers-test
  ${PROJECT_SOURCE_DIR}/tools/check-layers ${PROJECT_BINARY_DIR}/src/layers.txt)
set_tests_properties(layers PROPERTIES LABELS unit)

add_subdirectory(support)
add_subdirectory(e2e)
add_subdirectory(integration)
add_subdirectory(console)
add_subdirectory(webhooks)
add_subdirectory(telemetry)
