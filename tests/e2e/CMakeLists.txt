# The main() of every program that tests the binary from outside.
add_library(black_box_main OBJECT main.cpp)
target_link_libraries(black_box_main PUBLIC test_support)
target_compile_definitions(black_box_main PRIVATE GATEWAY_PATH="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/safegate"
  SHIM_PATH="$<TARGET_FILE:fault_shim>" SOURCE_PATH="${PROJECT_SOURCE_DIR}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_executable(e2e_tests ${sources})
target_link_libraries(e2e_tests PRIVATE black_box_main)
add_dependencies(e2e_tests fault_shim safegate safegate-bench)

# Most of these tests wait rather than compute, so `ctest -j 8` is much quicker even on two cores.
set(parts 8)
foreach(part RANGE 1 ${parts})
  math(EXPR index "${part} - 1")
  add_test(NAME e2e-${part} COMMAND e2e_tests --gtest_brief=1)
  set_tests_properties(e2e-${part} PROPERTIES
    ENVIRONMENT "GTEST_TOTAL_SHARDS=${parts};GTEST_SHARD_INDEX=${index}" LABELS e2e TIMEOUT 900)
endforeach()
