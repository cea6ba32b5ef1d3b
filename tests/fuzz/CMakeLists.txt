# tests/fuzz/NAME.cpp becomes the libFuzzer program fuzz_NAME, which tools/fuzz starts from tests/fuzz/seeds/NAME.
add_custom_target(fuzzers)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} ${source})
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(fuzz_${name} PRIVATE cli)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_${name} PROPERTIES UNITY_BUILD OFF)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
