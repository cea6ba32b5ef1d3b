file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(e2e_tests ${sources})
target_link_libraries(e2e_tests PRIVATE test_support)
add_dependencies(e2e_tests fault_shim safegate)
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS
  "GATEWAY_PATH=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/safegate\";SHIM_PATH=\"$<TARGET_FILE:fault_shim>\";SOURCE_PATH=\"${PROJECT_SOURCE_DIR}\"")

# Most of these tests wait rather than compute, so `ctest -j 8` is much quicker even on two cores.
set(parts 8)
foreach(part RANGE 1 ${parts})
  math(EXPR index "${part} - 1")
  add_test(NAME e2e-${part} COMMAND e2e_tests --gtest_brief=1)
  set_tests_properties(e2e-${part} PROPERTIES
    ENVIRONMENT "GTEST_TOTAL_SHARDS=${parts};GTEST_SHARD_INDEX=${index}" LABELS e2e TIMEOUT 900)
endforeach()
